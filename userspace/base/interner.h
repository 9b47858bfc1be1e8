/*
 * Fixed-size records, each kept once and numbered from 0 in order of arrival. Records lie in one
 * array with 4 to 8 bytes of index each, which is what lets a profile hold millions of stack nodes;
 * a GHashTable would need an allocation and 16 bytes more for each.
 */
#pragma once

#include <glib.h>

typedef struct {
	guint8 *records;
	/* A record's number + 1, or 0. Above `mask` are bits of its hash, to spare visits. */
	guint32 *slots;
	guint32 length, mask;
	guint32 record_size, key_size;
} Interner;

/* A record's key is its first `key_size` bytes, a multiple of 8 with no unset padding. */
void interner_init(Interner *interner, gsize record_size, gsize key_size);
void interner_clear(Interner *interner);

/* The number of the record with this one's key. A copy of `record` is added if there is none. */
guint32 interner_add(Interner *interner, const void *record);

/* Valid until the next addition. */
static inline void *interner_at(const Interner *interner, guint32 number)
{
	return interner->records + (gsize)number * interner->record_size;
}
