/* Writes an index of a binary's DWARF a few units at a time, so that only those are in memory. */
#pragma once

#include "elf/debug_info.h"

/*
 * Goes on from what `fd` holds of an earlier try with the same DWARF, and calls `rest` after each
 * block. FALSE if the DWARF is split, or the index cannot be written or would outgrow `room`.
 */
gboolean debug_index_build(DebugInfo *info, int fd, guint64 room, void (*rest)(void));
