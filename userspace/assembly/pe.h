/* A PE file that holds a .NET assembly, as it is stored. All of it is checked. */
#pragma once

#include "base/cursor.h"

/* Cursors that are failed or empty stand for what the file lacks. */
typedef struct {
	Cursor file, sections;
	Cursor debug_entries, metadata, native_header;
	guint64 size; /* up to the end of its last section */
} PeFile;

/* `file` may go on past the assembly's end. FALSE unless it starts with one. */
gboolean pe_open(PeFile *pe, Cursor file);

/* The bytes from a relative address to the end of its section. */
Cursor pe_at(const PeFile *pe, guint64 address);
/* Steps over a directory entry, which is an address and a size, and returns what it describes. */
Cursor pe_directory(const PeFile *pe, Cursor *entry);
/* The relative address of a file offset, or 0. */
guint32 pe_address(const PeFile *pe, guint64 offset);

#define PDB_ID_SIZE 20

/* What an assembly says of its portable PDB. */
typedef struct {
	const char *name; /* the file's, without a folder; or NULL */
	guint8 id[PDB_ID_SIZE];
	Cursor embedded; /* deflated */
	guint32 embedded_size;
} PdbLink;

PdbLink pe_pdb_link(const PeFile *pe);
