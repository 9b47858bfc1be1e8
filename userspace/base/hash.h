/* Hashing by words. g_str_hash() takes a byte at a time, which is slow for long names. */
#pragma once

#include <glib.h>
#include <string.h>

static inline guint64 hash_mix(guint64 hash, guint64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 29;
}

static inline guint32 hash_finish(guint64 hash)
{
	return (hash * 0xbf58476d1ce4e5b9) >> 32;
}

static inline guint32 hash_bytes(const char *bytes, gsize size)
{
	guint64 hash = size, word = 0;

	if (size < sizeof(word)) {
		while (size--)
			word = word << 8 | (guint8)bytes[size];
		return hash_finish(hash_mix(hash, word));
	}
	for (gsize at = 0; at < size; at += sizeof(word)) {
		memcpy(&word, bytes + MIN(at, size - sizeof(word)), sizeof(word));
		hash = hash_mix(hash, word);
	}
	return hash_finish(hash);
}

static inline guint hash_text(const void *text)
{
	return hash_bytes(text, strlen(text));
}
