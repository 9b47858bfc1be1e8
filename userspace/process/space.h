/*
 * An address space's executable mappings over time. A mapping that is replaced is remembered for
 * a while, so a sample can be looked up after later changes have come in.
 */
#pragma once

#include <glib.h>

#include "object/object.h"

typedef struct {
	guint64 start, end, offset;
	Object *object; /* NULL for generated code */
	guint64 born, died;
	gboolean in_memory;	 /* a memfd or .NET assembly: its JIT names it, unless it is ELF */
	gboolean is_shared;	 /* generated code in memory that forked processes share */
	gboolean is_replacement; /* it took the place of other code */
	gboolean swaps_files;	 /* it is a file's code, where another file's was */
	/* If set, it may be a copy of that file's code at `offset`: see moved_code.h. */
	Object *original;
	guint64 compared; /* when it last differed from that, or 0 */
} Mapping;

typedef struct Space Space;

Space *space_new(void);
Space *space_ref(Space *space);
void space_unref(Space *space);

/* A forked child shares its parent's space. This gives up a share for a space that can change. */
Space *space_unshare(Space *space);

/* Maps over whatever is there, from `mapping->born` on. Takes a reference to the object. */
void space_map(Space *space, const Mapping *mapping);
/* For a space that was read from /proc: code next to a file's may have been moved from that file.
 */
void space_suspect_copies(Space *space);
/* Whether all of its range is mapped to the same code now. */
gboolean space_has(const Space *space, const Mapping *mapping);
/* Ends the mappings, or the parts of them, in a range. */
void space_unmap(Space *space, guint64 start, guint64 end, guint64 time);
/* Forgets the mappings that ended before `time`. */
void space_forget(Space *space, guint64 time);

/* These results are valid until the space changes. */
const Mapping *space_find(const Space *space, guint64 address, guint64 time);
/* The first present mapping that ends after `address`, or the last that ends no later; or NULL. */
const Mapping *space_after(const Space *space, guint64 address);
const Mapping *space_before(const Space *space, guint64 address);
guint space_length(const Space *space);

/* Ends the doubt about a mapping with an `original`, for all the processes that share it. */
void mapping_settle(const Mapping *mapping, gboolean is_copy);
void mapping_note_difference(const Mapping *mapping, guint64 now);
/* Whether it holds generated code, and not an ELF file's. Pending only if it is `in_memory`. */
Answer mapping_is_generated(const Mapping *mapping);

static inline gboolean mapping_holds(const Mapping *mapping, guint64 address)
{
	return mapping && address >= mapping->start && address < mapping->end;
}

static inline guint64 mapping_offset(const Mapping *mapping, guint64 address)
{
	return address - mapping->start + mapping->offset;
}
