/*
 * A stored window behind its checksums: the format's version, then the unpacked blobs, each after a
 * 16-bit length. Whatever is accepted must also add up, and pack again.
 */
#include "store/coverage.h"
#include "store/transfer.h"

/* A few bytes can stand for millions of equal samples, which would only slow the search. */
#define MAX_SAMPLES 5000

static Profile *read_window(Dictionary *dictionary, const PackedWindow *row, ProfileMode mode)
{
	const StoreQuery all = {.selection.drop = mode == PROFILE_TOTALS ? MERGE_DROP_DETAIL : 0,
				.max_stacks = 3};
	g_autofree Window *window = g_new(Window, 1);
	g_autoptr(Profile) profile = profile_new(mode);
	g_autoptr(Transfer) transfer = transfer_new(dictionary, &all, profile, NULL, NULL);
	g_auto(Tally) tally = tally_of(&all.selection);

	if (!window_open(window, row, dictionary->version, mode == PROFILE_TIMED) ||
	    window->length > MAX_SAMPLES ||
	    !transfer_window(transfer, window, &tally.found.samples))
		return NULL;
	transfer_finish(transfer, 1);
	tally_add(&tally, window);
	tally_finish(&tally);
	return g_steal_pointer(&profile);
}

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size)
{
	Cursor input = cursor_of(data, size);
	g_autoptr(Dictionary) dictionary = dictionary_new(cursor_u8(&input) == 1 ? 1 : 2);
	g_auto(PackedWindow) row = {0};

	dictionary->may_lose = MAX_SAMPLES;
	for (guint i = 0; i < PART_COUNT; i++) {
		guint16 length = cursor_u16(&input);
		Cursor blob = cursor_slice(&input, length);

		row.parts[i] = g_bytes_new(blob.at, cursor_left(&blob));
	}
	if (!dictionary_read_threads(dictionary, blob_cursor(row.parts[PART_THREADS])) ||
	    !dictionary_read_stacks(dictionary, blob_cursor(row.parts[PART_STACKS])))
		return 0;
	profile_free(read_window(dictionary, &row, PROFILE_TOTALS));

	g_autoptr(Profile) profile = read_window(dictionary, &row, PROFILE_TIMED);
	g_autoptr(DictionaryWriter) writer = dictionary_writer_new();
	g_auto(PackedWindow) packed = {0};

	g_assert_true(!profile || window_pack(profile, writer, &packed));
	return 0;
}
