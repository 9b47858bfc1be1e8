/*
 * A stored window behind its checksums: the three unpacked blobs, each after a 16-bit length.
 * Whatever is accepted must also pack again.
 */
#include "store/coverage.h"
#include "store/transfer.h"

/* A few bytes can stand for millions of equal samples, which would only slow the search. */
#define MAX_SAMPLES 5000

static Cursor next_blob(Cursor *input)
{
	guint16 size = cursor_u16(input);

	return cursor_slice(input, size);
}

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size)
{
	Cursor input = cursor_of(data, size);
	g_autoptr(Dictionary) dictionary = dictionary_new();
	g_autofree Window *window = g_new(Window, 1);

	if (!dictionary_read_threads(dictionary, next_blob(&input)) ||
	    !dictionary_read_stacks(dictionary, next_blob(&input)) ||
	    !window_open(window, next_blob(&input)) || window->length > MAX_SAMPLES)
		return 0;

	const Selection all = {0};
	g_autoptr(Profile) profile = profile_new(PROFILE_TIMED);
	g_autoptr(Transfer) transfer = transfer_new(dictionary, &all, profile, NULL, NULL);
	g_autoptr(DictionaryWriter) writer = dictionary_writer_new();
	g_auto(PackedWindow) packed = {0};
	g_auto(Tally) tally = tally_of(&all);

	if (!transfer_window(transfer, window, &tally.found.samples))
		return 0;
	tally_add(&tally, window);
	tally_finish(&tally);
	g_assert_true(window_pack(profile, writer, &packed));
	return 0;
}
