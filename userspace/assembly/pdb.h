/* The source lines in a portable PDB. */
#pragma once

#include "assembly/metadata.h"

typedef struct {
	char *file; /* the caller's to free, or NULL */
	guint32 line, first_line;
} PdbLines;

/* Of a place in a method's IL. With IL_UNKNOWN, only the file and the first line. */
PdbLines pdb_lines(const Metadata *pdb, guint32 method, guint32 il_offset);
