/* The functions of a symbol table, by address. Building it takes two passes and no sort. */
#pragma once

#include "elf/symbols.h"

typedef struct Functions Functions;

/* `binary` has the segments. `holder` has the table, may be a debug file, and must outlive the
 * result. */
Functions *functions_new(const Image *binary, const Image *holder, guint32 table_type);
void functions_free(Functions *functions);

/*
 * The readable name of the function at a file offset, or NULL. A symbol without a size covers only
 * the byte that it points at. `stretch` is narrowed to the bytes that would get the same answer.
 * `is_folded` is set if the code is that of several functions, and then the name is `one or other`.
 */
char *functions_name(Functions *functions, guint64 offset, Stretch *stretch, gboolean *is_folded);
