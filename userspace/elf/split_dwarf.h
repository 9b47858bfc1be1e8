/*
 * A unit of split DWARF, from a .dwo file or a .dwp package. libdw would open the first by its
 * path, which a worker may not, and Debian 12's cannot read the second. So the unit's parts are
 * shown to libdw as the sections of a file of their own.
 */
#pragma once

#include <elfutils/libdw.h>

#include "elf/spans.h"

typedef struct SplitUnit SplitUnit;

/* Where the rest of a skeleton unit was written, or NULL if the unit is whole. */
char *split_unit_path(Dwarf_Die *unit);
gboolean split_is_package(const Image *image);

/*
 * NULL unless `file` holds the rest of the skeleton, which is in `holder`. The sections of both
 * have been prepared, and both outlive the result.
 */
SplitUnit *split_unit_new(Dwarf_Die *skeleton, const Image *holder, const Image *file);
void split_unit_free(SplitUnit *split);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SplitUnit, split_unit_free)

Dwarf_Die split_unit_die(const SplitUnit *split);
/* Adds a copy of `like` for each range in an entry's DW_AT_ranges, which libdw cannot resolve here.
 */
void split_unit_ranges(const SplitUnit *split, Dwarf_Attribute *list, NestedSpan like,
		       GArray *spans);
