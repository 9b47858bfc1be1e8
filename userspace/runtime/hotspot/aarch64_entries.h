/* Finds where arm64's interpreter builds its frames. */
#pragma once

#include "bpf/runtime/hotspot_types.h"
#include "runtime/memory.h"

/* Adds the entry between two addresses to the walker's `framed`, if it builds a frame. */
void jvm_aarch64_note_entry(struct hotspot_layout *walker, const Memory *memory, guint64 start,
			    guint64 end);
