/* The tables and heaps of ECMA-335, as assemblies and portable PDBs have them. Rows count from 1.
 */
#pragma once

#include "base/cursor.h"

typedef enum {
	METADATA_TYPE_DEF = 0x02,
	METADATA_METHOD_POINTER = 0x05,
	METADATA_METHOD_DEF = 0x06,
	METADATA_NESTED_CLASS = 0x29,
	METADATA_GENERIC_PARAM = 0x2a,
	METADATA_DOCUMENT = 0x30,
	METADATA_METHOD_DEBUG = 0x31,
	METADATA_TABLES
} MetadataTable;

#define METADATA_MAX_COLUMNS 9

typedef struct {
	Cursor strings, blobs;
	Cursor pdb; /* a PDB's own stream, which starts with its id */
	struct {
		Cursor bytes;
		guint32 rows;
		guint8 row_size, starts[METADATA_MAX_COLUMNS + 1];
	} tables[METADATA_TABLES];
} Metadata;

/* It borrows the bytes. */
gboolean metadata_open(Metadata *metadata, Cursor root);

/* 0 if there is no such row. */
guint32 metadata_cell(const Metadata *metadata, MetadataTable table, guint32 row, guint column);
/* In a table that is sorted by `column`, the last row with at most `value` there; or 0. */
guint32 metadata_search(const Metadata *metadata, MetadataTable table, guint column, guint32 value);

/* "" if there is none. */
const char *metadata_string(const Metadata *metadata, guint32 index);
Cursor metadata_blob(const Metadata *metadata, guint32 index);

/* The compressed numbers of blobs. */
guint32 metadata_unsigned(Cursor *blob);
gint32 metadata_signed(Cursor *blob);
