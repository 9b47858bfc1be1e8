/* What is kept of a script's text: its lines, and the way to its source map. */
#pragma once

#include "runtime/v8/heap.h"
#include "runtime/v8/maps.h"

/* Each isolate numbers its own scripts, and Node gives each isolate a thread. */
typedef struct {
	guint64 identity;
	guint32 tid;
} V8Key;

typedef struct {
	V8Key key;
	guint64 address; /* where it was when last seen */
	gint64 length;
	char *name;
	guint32 first_line;
	GArray *line_starts; /* empty if the source could not be read */
	MapRequest *map;     /* or NULL */
} V8Script;

/* `known`, if the script at `address` is that one; else a new one, or NULL. */
V8Script *v8_script_read(V8Heap *heap, V8Maps *maps, V8Key key, guint64 address, V8Script *known);
void v8_script_free(V8Script *script);
gsize v8_script_size(const V8Script *script);

/* FALSE if its lines are not known. */
gboolean v8_script_point(const V8Script *script, guint32 character, TextPoint *point);

/*
 * The name to show for the function whose parameters are at `start`, which is 0 for the top level.
 * `name` is V8's, and may be empty. The definition borrows from the script.
 */
char *v8_script_define(V8Heap *heap, const V8Script *script, guint32 start, const char *name,
		       gboolean is_written, V8Definition *definition);
