#include "elf/index_build.h"

#include <errno.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/interner.h"
#include "base/order.h"
#include "elf/index_format.h"

/* Larger blocks repeat fewer strings, and take longer to check. */
#define BLOCK_BYTES (128 << 10)
/* libdw keeps about 100 bytes for each line that it has read, until it is started afresh. */
#define EDGES_BETWEEN_RESTARTS 30000
#define EDGES_FOR_A_UNIT 100
/* A restart goes over the headers of all units, so with many of them it has to be rarer. */
#define EDGES_FOR_A_HEADER 10

/* A range of addresses that belongs to one unit. */
typedef struct {
	guint32 unit, start, end;
} UnitPiece;

typedef struct {
	int fd;
	guint64 size, room, base;
	GArray *written; /* of IndexRow: `start` is a block's next unit, and `site` its offset */
	/* The block in hand. */
	GArray *rows;
	Interner sites;
	GByteArray *strings;
	GHashTable *offsets; /* of the strings */
	GHashTable *known;   /* the same by address, for the unit in hand */
} IndexWriter;

static guint32 add_string(IndexWriter *writer, const char *text)
{
	void *offset;

	if (g_hash_table_lookup_extended(writer->known, text, NULL, &offset))
		return GPOINTER_TO_UINT(offset);

	g_autofree char *kept = g_strndup(text, strnlen(text, NAME_MAX_BYTES));

	if (!g_hash_table_lookup_extended(writer->offsets, kept, NULL, &offset)) {
		offset = GUINT_TO_POINTER(writer->strings->len);
		g_byte_array_append(writer->strings, (guint8 *)kept, strlen(kept) + 1);
		g_hash_table_insert(writer->offsets, g_steal_pointer(&kept), offset);
	}
	g_hash_table_insert(writer->known, (char *)text, offset);
	return GPOINTER_TO_UINT(offset);
}

static void add_row(IndexWriter *writer, DwarfUnit *unit, guint32 start, gboolean is_first)
{
	SourceFrame frames[FRAMES_MAX];
	IndexRow row = {start, INDEX_NONE, 0};

	for (guint i = unit ? dwarf_unit_frames(unit, writer->base + start, frames) : 0; i-- > 0;) {
		IndexSite site = {add_string(writer, frames[i].name),
				  add_string(writer, frames[i].file),
				  frames[i].start_line,
				  row.site,
				  row.line,
				  0};

		row.site = interner_add(&writer->sites, &site);
		row.line = frames[i].line;
	}

	const IndexRow *last =
		is_first ? NULL : &g_array_index(writer->rows, IndexRow, writer->rows->len - 1);

	if (!last || last->site != row.site || last->line != row.line)
		g_array_append_val(writer->rows, row);
}

/* Returns how many addresses it had to look at. A damaged unit is NULL, and gets rows that say
 * nothing. */
static guint add_unit(IndexWriter *writer, DwarfUnit *unit, const UnitPiece *piece,
		      const UnitPiece *end)
{
	g_autoptr(GArray) edges =
		unit ? dwarf_unit_edges(unit) : g_array_new(FALSE, FALSE, sizeof(guint64));

	for (guint next = 0; piece < end; piece++) {
		add_row(writer, unit, piece->start, TRUE);
		for (; next < edges->len; next++) {
			guint64 address = g_array_index(edges, guint64, next);

			if (address >= writer->base + piece->end)
				break;
			if (address > writer->base + piece->start)
				add_row(writer, unit, address - writer->base, FALSE);
		}
	}
	g_hash_table_remove_all(writer->known);
	return edges->len;
}

static gsize size_in_hand(const IndexWriter *writer)
{
	return sizeof(IndexBlock) + writer->rows->len * sizeof(IndexRow) +
	       writer->sites.length * sizeof(IndexSite) + writer->strings->len;
}

static int compare_rows(const void *a, const void *b)
{
	return ORDER(((const IndexRow *)a)->start, ((const IndexRow *)b)->start);
}

static void note_block(IndexWriter *writer, const IndexBlock *block)
{
	g_array_append_vals(writer->written, &(IndexRow){block->next_unit, writer->size, 0}, 1);
	writer->size += block->size;
}

static gboolean write_block(IndexWriter *writer, guint32 next_unit)
{
	gsize size = (size_in_hand(writer) + 7) / 8 * 8;

	if (writer->size + size > writer->room)
		return FALSE;

	g_autofree IndexBlock *block = g_malloc0(size);
	guint8 *at = (guint8 *)(block + 1);

	*block = (IndexBlock){0, size,	      next_unit, writer->rows->len, writer->sites.length,
			      0, writer->base};
	g_array_sort(writer->rows, compare_rows);
	if (writer->rows->len)
		at = mempcpy(at, writer->rows->data, writer->rows->len * sizeof(IndexRow));
	if (writer->sites.length) {
		at = mempcpy(at, writer->sites.records, writer->sites.length * sizeof(IndexSite));
		memcpy(at, writer->strings->data, writer->strings->len);
	}
	block->checksum = index_block_checksum(block);
	note_block(writer, block);
	g_array_set_size(writer->rows, 0);
	interner_clear(&writer->sites);
	interner_init(&writer->sites, sizeof(IndexSite), sizeof(IndexSite));
	g_byte_array_set_size(writer->strings, 0);
	g_hash_table_remove_all(writer->offsets);
	return write(writer->fd, block, size) == (gssize)size;
}

/* Keeps the sound blocks of an earlier try. Returns the first unit that they lack. */
static guint32 resume(IndexWriter *writer)
{
	guint32 next_unit = 0;
	IndexBlock header;

	while (pread(writer->fd, &header, sizeof(header), (off_t)writer->size) == sizeof(header) &&
	       header.next_unit > next_unit && header.next_unit != INDEX_NONE &&
	       header.size <= INDEX_MAX_BYTES) {
		g_autofree IndexBlock *block = g_try_malloc(header.size);

		if (!block ||
		    pread(writer->fd, block, header.size, (off_t)writer->size) != header.size ||
		    !index_block_at(cursor_of(block, header.size), 0, TRUE))
			break;
		note_block(writer, block);
		next_unit = block->next_unit;
	}
	return next_unit;
}

static int compare_pieces(const void *a, const void *b)
{
	const UnitPiece *left = a, *right = b;

	return ORDER(left->unit, right->unit) ?: ORDER(left->start, right->start);
}

static GArray *pieces_by_unit(const GArray *steps, guint64 base)
{
	GArray *pieces = g_array_new(FALSE, FALSE, sizeof(UnitPiece));

	for (guint i = 0; i + 1 < steps->len; i++) {
		const SpanStep *step = &g_array_index(steps, SpanStep, i);

		if (step->value != SPANS_NONE)
			g_array_append_vals(
				pieces,
				&(UnitPiece){step->value, step->start - base, step[1].start - base},
				1);
	}
	g_array_sort(pieces, compare_pieces);
	return pieces;
}

static gboolean write_units(IndexWriter *writer, DebugInfo *info, void (*rest)(void))
{
	g_autoptr(GArray) pieces = pieces_by_unit(debug_info_all_units(info), writer->base);
	const UnitPiece *piece = (UnitPiece *)pieces->data, *end = piece + pieces->len;
	guint32 first_unit = resume(writer);
	guint64 edges = 0, unit_count = 0;

	if (ftruncate(writer->fd, (off_t)writer->size) || lseek(writer->fd, 0, SEEK_END) < 0)
		return FALSE;
	for (const UnitPiece *at = piece; at < end; at++)
		unit_count += at == piece || at->unit != at[-1].unit;
	debug_info_trim(info, TRUE);
	for (const UnitPiece *next = piece; piece < end; piece = next) {
		gboolean is_split = FALSE;

		while (next < end && next->unit == piece->unit)
			next++;
		if (piece->unit < first_unit)
			continue;

		DwarfUnit *unit = debug_info_read_unit(info, piece->unit, &is_split);

		if (is_split)
			return FALSE;
		edges += EDGES_FOR_A_UNIT + add_unit(writer, unit, piece, next);
		dwarf_unit_free(unit);
		/* libdw passes a want of memory off as a want of lines, which must not be kept. */
		if (errno == ENOMEM)
			return FALSE;

		gboolean afresh = edges > EDGES_BETWEEN_RESTARTS + unit_count * EDGES_FOR_A_HEADER;

		if (size_in_hand(writer) < BLOCK_BYTES && next < end && !afresh)
			continue;
		if (!write_block(writer, piece->unit + 1))
			return FALSE;
		debug_info_trim(info, afresh && next < end);
		edges = afresh ? 0 : edges;
		rest();
	}
	return TRUE;
}

/* The offset of the block that has a unit. */
static guint32 block_of(const IndexWriter *writer, guint32 unit)
{
	const IndexRow *blocks = (const IndexRow *)writer->written->data;
	guint low = 0, high = writer->written->len;

	while (low < high) {
		guint middle = low + (high - low) / 2;

		if (blocks[middle].start <= unit)
			low = middle + 1;
		else
			high = middle;
	}
	return low < writer->written->len ? blocks[low].site : INDEX_NONE;
}

static gboolean write_directory(IndexWriter *writer, const GArray *steps)
{
	guint64 offset = writer->size;

	for (guint i = 0; i < steps->len; i++) {
		const SpanStep *step = &g_array_index(steps, SpanStep, i);

		g_array_append_vals(
			writer->rows,
			&(IndexRow){step->start - writer->base, block_of(writer, step->value), 0},
			1);
	}
	return write_block(writer, INDEX_NONE) &&
	       write(writer->fd, &offset, sizeof(offset)) == sizeof(offset);
}

gboolean debug_index_build(DebugInfo *info, int fd, guint64 room, void (*rest)(void))
{
	errno = 0;

	const GArray *steps = debug_info_all_units(info);
	guint64 base = steps->len ? g_array_index(steps, SpanStep, 0).start : 0;

	if (errno == ENOMEM ||
	    (steps->len &&
	     g_array_index(steps, SpanStep, steps->len - 1).start - base > G_MAXUINT32))
		return FALSE;

	g_autoptr(GArray) written = g_array_new(FALSE, FALSE, sizeof(IndexRow));
	g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(IndexRow));
	g_autoptr(GByteArray) strings = g_byte_array_new();
	g_autoptr(GHashTable) offsets = g_hash_table_new_full(hash_text, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
	IndexWriter writer = {.fd = fd,
			      .room = MIN(room, INDEX_MAX_BYTES),
			      .base = base,
			      .written = written,
			      .rows = rows,
			      .strings = strings,
			      .offsets = offsets,
			      .known = known};

	interner_init(&writer.sites, sizeof(IndexSite), sizeof(IndexSite));

	gboolean is_done = write_units(&writer, info, rest) && write_directory(&writer, steps);

	interner_clear(&writer.sites);
	return is_done;
}
