#include "store/rows.h"

#define MALFORMED "a window is malformed"

Rows rows_of(const StoreFile *file)
{
	return (Rows){.dictionary = dictionary_new(store_file_version(file)),
		      .after = store_file_summary(file)->first - 1};
}

void rows_clear(Rows *rows)
{
	g_clear_pointer(&rows->dictionary, dictionary_free);
	g_clear_error(&rows->damage);
}

void rows_note_malformed(Rows *rows, const StoreFile *file)
{
	if (!rows->damaged++)
		store_file_damaged(file, MALFORMED, &rows->damage);
}

/* Each half of the dictionary may still be whole, and later windows need it. */
static void salvage(const Rows *rows, StoreFile *file, guint parts, PackedWindow *row)
{
	packed_window_clear(row);
	for (WindowPart part = PART_THREADS; part <= PART_STACKS; part++)
		if (parts & PART_BIT(part))
			store_file_read(file, rows->after, PART_BIT(part), &(Selection){0}, row,
					NULL);
	row->number = MAX(row->number, rows->after + 1);
}

gboolean rows_next(Rows *rows, StoreFile *file, guint parts, const Selection *selection,
		   PackedWindow *row, GError **error)
{
	g_autoptr(GError) cause = NULL;

	if (!store_file_read(file, rows->after, parts, selection, row, &cause)) {
		if (!g_error_matches(cause, FILE_ERROR, FILE_DAMAGED)) {
			g_propagate_error(error, g_steal_pointer(&cause));
			return FALSE;
		}
		if (!rows->damaged++)
			rows->damage = g_steal_pointer(&cause);
		salvage(rows, file, parts, row);
	}

	Dictionary *dictionary = rows->dictionary;
	GBytes *threads = row->parts[PART_THREADS], *stacks = row->parts[PART_STACKS];
	guint32 may_lose = dictionary->may_lose;

	if ((threads && !dictionary_read_threads(dictionary, blob_cursor(threads))) ||
	    (stacks && !dictionary_read_stacks(dictionary, blob_cursor(stacks))))
		return store_file_damaged(file, MALFORMED, error);
	/* Numbers are also skipped for windows that were never written, but those add no entries.
	 */
	if (dictionary->may_lose != may_lose && row->number > rows->after + 1) {
		if (!rows->damaged)
			store_file_damaged(file, "a row is missing", &rows->damage);
		rows->damaged += row->number - rows->after - 1;
	}
	rows->after = row->number;
	return TRUE;
}
