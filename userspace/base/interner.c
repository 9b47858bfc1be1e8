#include "base/interner.h"

#include <string.h>

#include "base/hash.h"
#include "base/huge.h"

#define FIRST_SLOTS 64

static inline guint64 word_at(const guint8 *bytes)
{
	guint64 word;

	memcpy(&word, bytes, sizeof(word));
	return word;
}

static guint32 hash_of(const Interner *interner, const guint8 *key)
{
	guint64 hash = 0;

	for (guint32 i = 0; i < interner->key_size; i += 8)
		hash = hash_mix(hash, word_at(key + i));
	return hash_finish(hash);
}

static gboolean same_key(const Interner *interner, const guint8 *one, const guint8 *other)
{
	for (guint32 i = 0; i < interner->key_size; i += 8)
		if (word_at(one + i) != word_at(other + i))
			return FALSE;
	return TRUE;
}

static void resize(Interner *interner, guint32 slots)
{
	guint32 mask = interner->mask = slots - 1;

	g_free(interner->slots);
	interner->slots = huge_new0(guint32, slots);
	interner->records =
		huge_advise(g_realloc_n(interner->records, slots / 2 + 1, interner->record_size));
	for (guint32 number = 0; number < interner->length; number++) {
		guint32 hash = hash_of(interner, interner_at(interner, number)), i = hash;

		while (interner->slots[i & mask])
			i++;
		interner->slots[i & mask] = (hash & ~mask) | (number + 1);
	}
}

void interner_init(Interner *interner, gsize record_size, gsize key_size)
{
	*interner = (Interner){.record_size = record_size, .key_size = key_size};
	resize(interner, FIRST_SLOTS);
}

void interner_clear(Interner *interner)
{
	g_free(interner->records);
	g_free(interner->slots);
	*interner = (Interner){0};
}

guint32 interner_add(Interner *interner, const void *record)
{
	guint32 hash = hash_of(interner, record), mask = interner->mask, i = hash;

	for (guint32 slot; (slot = interner->slots[i & mask]); i++)
		if (!((slot ^ hash) & ~mask) &&
		    same_key(interner, interner_at(interner, (slot & mask) - 1), record))
			return (slot & mask) - 1;
	memcpy(interner_at(interner, interner->length), record, interner->record_size);
	interner->slots[i & mask] = (hash & ~mask) | ++interner->length;
	if (interner->length > interner->mask / 2)
		resize(interner, (interner->mask + 1) * 2);
	return interner->length - 1;
}
