/* The entries of one .eh_frame or .debug_frame section, in order of address. */
#pragma once

#include "elf/image.h"

typedef struct {
	Cursor program;
	guint64 code_factor;
	gint64 data_factor;
	guint64 return_register;
	guint8 address_encoding;
	gboolean has_augmentation, is_signal;
} Cie;

typedef struct {
	Span span;
	Cursor program;
	Cie cie;
	const guint8 *section; /* less than 2 GiB before the end of either program */
	guint64 section_address;
} Fde;

typedef struct Entries Entries;

/* Each is NULL if there is no such section. The second's `image` may be NULL. */
Entries *entries_from_eh_frame(const Image *image);
Entries *entries_from_debug_frame(const Image *image);
/* An .eh_frame that lies at `address`. */
Entries *entries_from_bytes(Cursor bytes, guint64 address);
void entries_free(Entries *entries);

guint32 entries_count(const Entries *entries);
/* The first of the entries that start nearest at or below an address; 0 if there are none. */
guint32 entries_find(const Entries *entries, guint64 address);
/* FALSE if the entry is malformed or empty. */
gboolean entries_get(Entries *entries, guint32 index, Fde *fde);

/* Reads an address in a DW_EH_PE_ encoding, from a cursor within the entry's section. */
guint64 fde_read_address(const Fde *fde, Cursor *cursor);
