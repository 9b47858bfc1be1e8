/* Keeps what has been used lately, within a budget of bytes. */
#pragma once

#include <glib.h>

typedef struct {
	guint64 first, second;
} NameKey;

/* New entries go into the young half. When that is full, it replaces the old one. */
typedef struct {
	GHashTable *young, *old;
	gsize young_bytes, budget;
} NameCache;

void name_cache_init(NameCache *cache, gsize budget);
void name_cache_clear(NameCache *cache);

/* A value stays valid until the next name_cache_trim(). */
void *name_cache_find(NameCache *cache, NameKey key);
/* Takes a value whose key is not there yet, and returns it. */
void *name_cache_add(NameCache *cache, NameKey key, void *value, gsize size, GDestroyNotify free);
void name_cache_trim(NameCache *cache);
