/*
 * Reads JSON piece by piece, in constant memory. A source map holds all of a program's sources, of
 * which nothing is needed; as a tree it could take more memory than the rest of smolder.
 */
#pragma once

#include <glib.h>
#include <stdio.h>

typedef struct {
	FILE *file;
	guint64 left; /* bytes that may yet be read */
	int next;     /* the next byte, or EOF */
	gboolean has_failed;
} JsonStream;

/* Passes over a byte order mark. */
JsonStream json_stream_of(FILE *file, guint64 limit);

/* The first byte of the next value, which is left unread. */
int json_stream_peek(JsonStream *json);
/*
 * Whether an array or object has another element. `opening` is '[' or '{', and `index` counts the
 * elements so far. Of an object, the start of the member's name goes to `key`.
 */
gboolean json_stream_more(JsonStream *json, char opening, guint index, GString *key);

/* Appends a string, but nothing past a length of `most`. FALSE if it was cut, or was null. */
gboolean json_stream_string(JsonStream *json, GString *text, gsize most);
guint32 json_stream_natural(JsonStream *json);
void json_stream_skip(JsonStream *json);
