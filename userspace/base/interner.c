#include "base/interner.h"

#include <string.h>

#define FIRST_SLOTS 64

static guint32 *find_slot(const Interner *interner, const guint8 *key)
{
	guint64 hash = 0;

	for (guint32 i = 0; i < interner->key_size; i += 8) {
		guint64 word;

		memcpy(&word, key + i, sizeof(word));
		hash = (hash ^ word) * 0x9e3779b97f4a7c15;
		hash ^= hash >> 29;
	}
	for (guint32 i = (hash * 0xbf58476d1ce4e5b9) >> 32;; i++) {
		guint32 *slot = &interner->slots[i & interner->mask];

		if (!*slot || !memcmp(interner_at(interner, *slot - 1), key, interner->key_size))
			return slot;
	}
}

static void resize(Interner *interner, guint32 slots)
{
	g_free(interner->slots);
	interner->slots = g_new0(guint32, slots);
	interner->mask = slots - 1;
	interner->records = g_realloc_n(interner->records, slots / 2 + 1, interner->record_size);
	for (guint32 i = 0; i < interner->length; i++)
		*find_slot(interner, interner_at(interner, i)) = i + 1;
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
	guint32 *slot = find_slot(interner, record);

	if (*slot)
		return *slot - 1;
	memcpy(interner_at(interner, interner->length), record, interner->record_size);
	*slot = ++interner->length;
	if (interner->length > interner->mask / 2)
		resize(interner, (interner->mask + 1) * 2);
	return interner->length - 1;
}
