/* The two tables of split DWARF that libdw does not read for us. */
#pragma once

#include "elf/spans.h"

/*
 * Narrows a package's section to what one unit has put in it, or to nothing. `column` is the
 * section's number in the package's `index`.
 */
Cursor package_part(Cursor index, guint64 unit_id, guint32 column, Cursor section);

/* One unit's lists of ranges. */
typedef struct {
	Cursor bytes, addresses;
	guint64 base; /* that ranges count from */
	guint16 version;
	guint8 address_size;
} RangeLists;

/* Adds a copy of `like` for each range in the list that has this offset, or this index. */
void range_list_read(const RangeLists *lists, guint32 place, gboolean is_index, NestedSpan like,
		     GArray *spans);
