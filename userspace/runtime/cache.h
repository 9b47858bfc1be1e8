/* Keeps what has been used lately, within a budget of bytes. */
#pragma once

#include <glib.h>

typedef struct {
	guint64 first, second;
} NameKey;

/* New entries go into the young half. When that is full, it replaces the old one. */
typedef struct {
	GHashTable *young, *old;
	gsize young_bytes, old_bytes, budget;
	guint64 aged; /* when name_cache_age() last replaced the old half */
} NameCache;

void name_cache_init(NameCache *cache, gsize budget);
void name_cache_clear(NameCache *cache);

/* A value stays valid until the cache is next trimmed, shed or aged. */
void *name_cache_find(NameCache *cache, NameKey key);
/* Takes a value and returns it. Its key is new, or has just been found and loses its value. */
void *name_cache_add(NameCache *cache, NameKey key, void *value, gsize size, GDestroyNotify free);
void name_cache_trim(NameCache *cache);
/* Drops what has not been used since the last time that this, or a trim, made room. */
void name_cache_shed(NameCache *cache);

static inline gsize name_cache_size(const NameCache *cache)
{
	return cache->young_bytes + cache->old_bytes;
}

/* Drops, now and then, what has not been used for `age`, however much room there is. */
void name_cache_age(NameCache *cache, guint64 time, guint64 age);
