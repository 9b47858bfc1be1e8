/* Keeps what has been used lately, within a budget of bytes. */
#pragma once

#include <glib.h>

typedef struct {
	guint64 first, second;
} JvmKey;

/* New entries go into the young half. When that is full, it replaces the old one. */
typedef struct {
	GHashTable *young, *old;
	gsize young_bytes, budget;
} JvmCache;

void jvm_cache_init(JvmCache *cache, gsize budget);
void jvm_cache_clear(JvmCache *cache);

/* A value stays valid until the next jvm_cache_trim(). */
void *jvm_cache_find(JvmCache *cache, JvmKey key);
/* Takes a value whose key is not there yet, and returns it. */
void *jvm_cache_add(JvmCache *cache, JvmKey key, void *value, gsize size, GDestroyNotify free);
void jvm_cache_trim(JvmCache *cache);
