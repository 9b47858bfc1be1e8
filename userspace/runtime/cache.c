#include "runtime/cache.h"

/* The table's slots, and what the allocator adds to an entry and its value. */
#define ENTRY_OVERHEAD 64

typedef struct {
	NameKey key; /* first, so that an entry is its key */
	void *value;
	GDestroyNotify free;
	gsize size;
} CacheEntry;

static guint key_hash(const void *data)
{
	const NameKey *key = data;
	const guint64 odd = 0x9e3779b97f4a7c15ULL;

	return (key->first * odd + key->second) * odd >> 32;
}

static gboolean key_equal(const void *one, const void *other)
{
	return !memcmp(one, other, sizeof(NameKey));
}

static void entry_free(void *data)
{
	CacheEntry *entry = data;

	entry->free(entry->value);
	g_free(entry);
}

static GHashTable *half_new(void)
{
	return g_hash_table_new_full(key_hash, key_equal, entry_free, NULL);
}

void name_cache_init(NameCache *cache, gsize budget)
{
	*cache = (NameCache){half_new(), half_new(), 0, 0, budget, 0};
}

void name_cache_clear(NameCache *cache)
{
	g_hash_table_unref(cache->young);
	g_hash_table_unref(cache->old);
}

static void *keep(NameCache *cache, CacheEntry *entry)
{
	g_hash_table_add(cache->young, entry);
	cache->young_bytes += entry->size;
	return entry->value;
}

void *name_cache_find(NameCache *cache, NameKey key)
{
	void *entry = g_hash_table_lookup(cache->young, &key);

	if (entry)
		return ((CacheEntry *)entry)->value;
	if (!g_hash_table_steal_extended(cache->old, &key, &entry, NULL))
		return NULL;
	cache->old_bytes -= MIN(cache->old_bytes, ((CacheEntry *)entry)->size);
	return keep(cache, entry);
}

void *name_cache_add(NameCache *cache, NameKey key, void *value, gsize size, GDestroyNotify free)
{
	CacheEntry entry = {key, value, free, size + sizeof(CacheEntry) + ENTRY_OVERHEAD};

	return keep(cache, g_memdup2(&entry, sizeof(entry)));
}

void name_cache_shed(NameCache *cache)
{
	g_hash_table_unref(cache->old);
	cache->old = cache->young;
	cache->young = half_new();
	cache->old_bytes = cache->young_bytes;
	cache->young_bytes = 0;
}

void name_cache_trim(NameCache *cache)
{
	if (cache->young_bytes > cache->budget / 2)
		name_cache_shed(cache);
}

void name_cache_age(NameCache *cache, guint64 time, guint64 age)
{
	if (time < cache->aged + age)
		return;
	cache->aged = time;
	name_cache_shed(cache);
}
