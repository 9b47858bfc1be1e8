/* The line tables of code objects, in their three formats. */
#pragma once

#include "base/cursor.h"

/*
 * The line of the instruction at `position`, or 0 if it has none. A position is as Python 3.`minor`
 * keeps it in a frame: it counts instructions in 3.10, and bytes in all others.
 */
guint32 python_line_at(guint minor, Cursor table, guint32 first_line, gint32 position);
