/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* Steps the frames of HotSpot's code cache: the interpreter, compiled methods and stubs. */
#pragma once

#include "bpf/runtime/hotspot_code.h"

WALK_UNUSED_HOOK(hotspot_walk)
WALK_UNUSED_HOOK(hotspot_note_rest)

#if REGISTER_LR != 32 /* all but ppc64le */
#include "bpf/runtime/hotspot_virtual.h"

WALK_FUNCTION int hotspot_step(walk_handle handle)
{
	struct walk *walk = walk_for(RUNTIME_HOTSPOT, handle);
	int stop;

	if (!walk)
		return WALK_BAD_FRAME;

	struct hotspot_state *state = HOTSPOT_STATE(walk);

	if (state->chunk) {
		stop = hotspot_step_frozen(handle, walk);
	} else if (hotspot_is_interpreter(walk, step_address(walk))) {
		stop = hotspot_step_interpreted(handle);
	} else if (walk->frame.pc == HOTSPOT_LAYOUT(walk)->call_stub_return) {
		return hotspot_step_call_stub(handle, walk);
	} else if ((stop = hotspot_find_blob(handle, step_address(walk))) != WALK_GOING) {
		return stop;
	} else if (state->is_nmethod) {
		stop = hotspot_step_compiled(handle, walk);
	} else if (hotspot_is_barrier(walk)) {
		stop = hotspot_step_barrier(handle, walk);
	} else {
		stop = hotspot_step_stub(handle, walk);
		state->stub_caller_sp = walk->frame.sp;
		return stop;
	}
	state->caller_sp = walk->frame.sp;
	return stop;
}
#else
/* The reader does not attach there. */
WALK_FUNCTION int hotspot_step(walk_handle handle)
{
	return step_frame_pointer(handle, 1);
}
#endif
