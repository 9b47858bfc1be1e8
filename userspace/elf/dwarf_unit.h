/* The functions, inlined calls and lines of one DWARF unit. */
#pragma once

#include "elf/facts.h"
#include "elf/split_dwarf.h"

typedef struct DwarfUnit DwarfUnit;

/* Takes over `split`, which is the rest of a skeleton unit or NULL. */
DwarfUnit *dwarf_unit_new(Dwarf_Die *die, SplitUnit *split);
void dwarf_unit_free(DwarfUnit *unit);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DwarfUnit, dwarf_unit_free)

/*
 * What is at a linked address, innermost first. There is at least one frame, and only the last can
 * have "" for a name. The strings are the unit's.
 */
guint dwarf_unit_frames(DwarfUnit *unit, guint64 address, SourceFrame frames[FRAMES_MAX]);
/* A sorted array of the addresses at which that may change. */
GArray *dwarf_unit_edges(DwarfUnit *unit);

/* Adds a copy of `like` for each of an entry's ranges. */
void dwarf_add_spans(Dwarf_Die *die, NestedSpan like, GArray *spans);
