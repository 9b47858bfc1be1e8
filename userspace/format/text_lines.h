/* The lines of a text file as people save it: with any line ending, and byte order marks. */
#pragma once

#include "format/input.h"

/* `line` has no white space at its end, and may be changed. */
typedef gboolean (*LineReader)(void *reader, char *line, GError **error);

/* Stops at the first error, and puts the line's number in front of it. */
gboolean text_lines_read(Input *input, LineReader read_line, void *reader, GError **error);
