/* Source lines and inlined functions, from DWARF. Only the units that are asked about are read. */
#pragma once

#include "elf/dwarf_unit.h"

typedef struct DebugInfo DebugInfo;

/*
 * `shared` is dwz's file, or NULL. Both must outlive the result, and their section headers are
 * changed. Compressed sections are inflated into the empty file `scratch`, or with -1 into memory;
 * `room` is how many bytes that may take. On failure, `cause` says why.
 */
DebugInfo *debug_info_new(Image *image, Image *shared, int scratch, guint64 room, Cause *cause);
void debug_info_free(DebugInfo *info);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DebugInfo, debug_info_free)

/* As dwarf_unit_frames(), but 0 if no unit has the address. */
guint debug_info_frames(DebugInfo *info, guint64 address, SourceFrame frames[FRAMES_MAX]);

/* The path of a .dwo file that debug_info_frames() should have first, or NULL. */
char *debug_info_split_path(DebugInfo *info, guint64 address);
/*
 * Takes over what was found there, or a package. If it is not the right one, returns FALSE; NULL
 * says that there is nothing else.
 */
gboolean debug_info_supply_split(DebugInfo *info, guint64 address, Image *file);

/* For going through all of it. An array of SpanStep, whose values are units' offsets. */
const GArray *debug_info_all_units(DebugInfo *info);
/* A unit of the caller's own. NULL if it is damaged or split. */
DwarfUnit *debug_info_read_unit(DebugInfo *info, guint32 offset, gboolean *is_split);
/* Gives back the pages that were read, and with `afresh` all that libdw has made of them. */
void debug_info_trim(DebugInfo *info, gboolean afresh);
