/* Reads an index of a binary's debug information, in place. Each block is checked when first used.
 */
#pragma once

#include "elf/facts.h"

typedef struct DebugIndex DebugIndex;

/* Maps a file, and needs the descriptor no longer. NULL unless it is a finished index. */
DebugIndex *debug_index_map(int fd);
void debug_index_free(DebugIndex *index);

/* Gives the mapped pages back; they return when they are next read. */
void debug_index_trim(DebugIndex *index);
/* Checks every block. */
gboolean debug_index_is_sound(DebugIndex *index);

/* What debug_info_frames() would say, or -1 if that part of the index is damaged. */
int debug_index_frames(DebugIndex *index, guint64 address, SourceFrame frames[FRAMES_MAX]);
