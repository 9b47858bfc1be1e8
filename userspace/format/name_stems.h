/* Takes out of functions' names what depends on the build, so that two builds' names agree. */
#pragma once

#include "format/counterparts.h"

/*
 * Changes the keys of Counterparts. `{lambda:LINE:COLUMN}` loses its position to the key's line,
 * and `f(int)`, `f@a.c` or `f#2` becomes `f` where that is all the other side knows. `texts` gets
 * the names.
 */
void name_stems_apply(GArray *functions, GStringChunk *texts);
