/* Source lines and inlined functions, from DWARF. Only the units that are asked about are read. */
#pragma once

#include "elf/facts.h"
#include "elf/image.h"

typedef struct DebugInfo DebugInfo;

/*
 * `shared` is dwz's file, or NULL. Both must outlive the result, and their section headers are
 * changed. On failure, `cause` says why.
 */
DebugInfo *debug_info_new(Image *image, Image *shared, Cause *cause);
void debug_info_free(DebugInfo *info);

/*
 * What is at a linked address, innermost first; 0 if nothing is. `known` is the physical function's
 * name, or "", which it stays if DWARF has none either. The strings last until the next call.
 */
guint debug_info_frames(DebugInfo *info, guint64 address, const char *known,
			SourceFrame frames[FRAMES_MAX]);
