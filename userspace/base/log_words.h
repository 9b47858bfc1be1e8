/* The words around a value in a line of a log, and the lengths of time that they point out. */
#pragma once

#include <glib.h>

/*
 * The key or word before `value`, which points into `line`: `key=`, `"key": "` or `key `. It comes
 * in lower case with '_' between its parts, so "responseTime" gives "response_time"; or as "".
 * `*start` is where it begins.
 */
char *log_key_before(const char *line, const char *value, const char **start);

typedef struct {
	gint64 length; /* nanoseconds */
	char *words;   /* as the line has them */
} LogLength;

/*
 * The LogLengths that have the best claim to be how long the line's request took: one as a rule,
 * more if the line leaves it open. `line` is valid UTF-8 whose timestamps have been blanked.
 */
GArray *log_lengths(const char *line);
