#include "assembly/metadata.h"

#define METADATA_MAGIC 0x424a5342
#define MAX_STREAMS 16
#define ALL_TABLES 64

#define WIDE_STRINGS 1
#define WIDE_GUIDS 2
#define WIDE_BLOBS 4
#define HAS_EXTRA_WORD 0x40

/*
 * A letter for each column, by table number. A digit is a constant of that size; s, g and b are
 * indexes of the heaps; the others are in `references`.
 */
static const char *const schemas[METADATA_TABLES] = {
	"2sggg", "Rss", "4ssTfm",    "f",   "2sb", "m",		"422sbp", "p",	  "22s",  "tT",
	"Psb",	 "2Cb", "AUb",	     "Fb",  "2Db", "24t",	"4f",	  "b",	  "te",	  "e",
	"2sT",	 "ty",	"y",	     "2sb", "2mS", "tMM",	"s",	  "b",	  "2Wsr", "4f",
	"44",	 "4",	"422224bss", "4",   "444", "22224bssb", "4a",	  "444a", "4sb",  "44ssI",
	"44sI",	 "tt",	"22Os",	     "Mb",  "nT",  "",		"",	  "",	  "bgbg", "db",
};

/* A reference to a row of one of several tables has that table's tag in its low bits. */
static const struct {
	char letter;
	guint8 tag_bits;
	const char *tables; /* their numbers; 0 is left out, since that table has one row */
} references[] = {
	{'t', 0, "\x02"},
	{'f', 0, "\x04"},
	{'m', 0, "\x06"},
	{'p', 0, "\x08"},
	{'e', 0, "\x14"},
	{'y', 0, "\x17"},
	{'r', 0, "\x1a"},
	{'a', 0, "\x23"},
	{'n', 0, "\x2a"},
	{'d', 0, "\x30"},
	{'T', 2, "\x01\x02\x1b"},
	{'C', 2, "\x04\x08\x17"},
	{'A', 5,
	 "\x01\x02\x04\x06\x08\x09\x0a\x0e\x11\x14\x17\x1a\x1b\x20\x23\x26\x27\x28\x2a\x2b\x2c"},
	{'F', 1, "\x04\x08"},
	{'D', 2, "\x02\x06\x20"},
	{'P', 3, "\x01\x02\x06\x1a\x1b"},
	{'S', 1, "\x14\x17"},
	{'M', 1, "\x06\x0a"},
	{'W', 1, "\x04\x06"},
	{'I', 2, "\x23\x26\x27"},
	{'U', 3, "\x06\x0a"},
	{'R', 2, "\x01\x1a\x23"},
	{'O', 1, "\x02\x06"},
};

static guint column_size(char letter, guint8 heaps, const guint32 *rows)
{
	if (g_ascii_isdigit(letter))
		return letter - '0';
	for (gsize i = 0; i < G_N_ELEMENTS(references); i++) {
		if (references[i].letter != letter)
			continue;
		for (const char *table = references[i].tables; *table; table++)
			if (rows[(guint8)*table] >> (16 - references[i].tag_bits))
				return 4;
		return 2;
	}
	return heaps & (letter == 's'	? WIDE_STRINGS
			: letter == 'g' ? WIDE_GUIDS
					: WIDE_BLOBS)
		       ? 4
		       : 2;
}

static gboolean read_tables(Metadata *metadata, Cursor stream)
{
	guint32 rows[ALL_TABLES] = {0};
	guint8 heaps = cursor_u64(&stream) >> 48;
	guint64 present = cursor_u64(&stream);

	cursor_bytes(&stream, 8);
	for (guint table = 0; table < ALL_TABLES; table++)
		rows[table] = present >> table & 1 ? cursor_u32(&stream) : 0;
	cursor_bytes(&stream, heaps & HAS_EXTRA_WORD ? 4 : 0);
	for (guint table = 0; table < METADATA_TABLES; table++) {
		__typeof__(*metadata->tables) *layout = &metadata->tables[table];

		for (guint column = 0; schemas[table][column]; column++) {
			layout->row_size += column_size(schemas[table][column], heaps, rows);
			layout->starts[column + 1] = layout->row_size;
		}
		layout->rows = rows[table];
		layout->bytes = cursor_slice(&stream, (guint64)rows[table] * layout->row_size);
	}
	/* With that table, a type's methods are not the rows that it names. */
	return !stream.failed && !rows[METADATA_METHOD_POINTER];
}

gboolean metadata_open(Metadata *metadata, Cursor root)
{
	Cursor none = cursor_of(NULL, 0), tables = none;

	*metadata = (Metadata){.strings = none, .blobs = none, .pdb = none};
	if (cursor_u32(&root) != METADATA_MAGIC)
		return FALSE;
	cursor_bytes(&root, 8);
	cursor_bytes(&root, cursor_u32(&root));

	guint count = cursor_u32(&root) >> 16;

	for (guint i = 0; i < MIN(count, MAX_STREAMS); i++) {
		Cursor rest = root;

		cursor_seek(&rest, cursor_u32(&root));

		Cursor stream = cursor_slice(&rest, cursor_u32(&root));
		const char *name = cursor_string(&root);

		cursor_bytes(&root, -cursor_offset(&root) % 4);
		if (g_str_equal(name, "#~") || g_str_equal(name, "#-"))
			tables = stream;
		else if (g_str_equal(name, "#Strings"))
			metadata->strings = stream;
		else if (g_str_equal(name, "#Blob"))
			metadata->blobs = stream;
		else if (g_str_equal(name, "#Pdb"))
			metadata->pdb = stream;
	}
	return read_tables(metadata, tables);
}

guint32 metadata_cell(const Metadata *metadata, MetadataTable table, guint32 row, guint column)
{
	const __typeof__(*metadata->tables) *layout = &metadata->tables[table];
	Cursor bytes = layout->bytes;

	if (!row || row > layout->rows)
		return 0;
	cursor_seek(&bytes, (guint64)(row - 1) * layout->row_size + layout->starts[column]);
	return cursor_uint(&bytes, layout->starts[column + 1] - layout->starts[column]);
}

guint32 metadata_search(const Metadata *metadata, MetadataTable table, guint column, guint32 value)
{
	guint32 low = 0, high = metadata->tables[table].rows;

	while (low < high) {
		guint32 middle = high - (high - low) / 2;

		if (metadata_cell(metadata, table, middle, column) <= value)
			low = middle;
		else
			high = middle - 1;
	}
	return low;
}

const char *metadata_string(const Metadata *metadata, guint32 index)
{
	Cursor strings = metadata->strings;

	cursor_seek(&strings, index);
	return cursor_string(&strings);
}

Cursor metadata_blob(const Metadata *metadata, guint32 index)
{
	Cursor blobs = metadata->blobs;

	cursor_seek(&blobs, index);
	return cursor_slice(&blobs, metadata_unsigned(&blobs));
}

/* The first byte's top bits give the length. The highest byte comes first. */
static guint32 compressed(Cursor *blob, guint *bits)
{
	guint32 value = cursor_u8(blob);
	guint more = value < 0x80 ? 0 : value < 0xc0 ? 1 : 3;

	*bits = more == 3 ? 29 : 7 * (more + 1);
	while (more--)
		value = value << 8 | cursor_u8(blob);
	return value & ((1U << *bits) - 1);
}

guint32 metadata_unsigned(Cursor *blob)
{
	return compressed(blob, &(guint){0});
}

gint32 metadata_signed(Cursor *blob)
{
	guint bits;
	guint32 value = compressed(blob, &bits);

	return (gint32)(value >> 1) - (gint32)((value & 1) << (bits - 1));
}
