/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
#pragma once

#include "bpf/step.h"

WALK_FUNCTION int hotspot_step(walk_handle handle)
{
	return step_frame_pointer(handle, 1);
}
