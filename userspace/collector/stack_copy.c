#include "collector/stack_copy.h"

/* The word at `address`, or NULL; `is_spanned` says whether an extent reaches it at all. */
static const __u64 *find_word(const struct stack_rest *rest, guint64 address, gboolean *is_spanned)
{
	const __u64 *words = (const __u64 *)(rest + 1);

	*is_spanned = FALSE;
	for (guint i = 0; i < COPY_EXTENTS; i++) {
		const struct stack_extent *extent = &rest->extents[i];
		guint64 at = address - extent->start, size = (guint64)extent->pages * COPY_PAGE;

		if (at < size) {
			*is_spanned = TRUE;
			return at % 8 || extent->absent >> at / COPY_PAGE & 1 ? NULL
									      : words + at / 8;
		}
		words += size / 8;
	}
	return NULL;
}

/* The kernel tried its page and failed. At the end of an extent, such a page takes no room. */
static gboolean was_absent(const struct stack_rest *rest, guint64 address)
{
	for (guint i = 0; i < COPY_EXTENTS; i++) {
		guint64 page = (address - rest->extents[i].start) / COPY_PAGE;

		if (page < COPY_PAGES && rest->extents[i].absent >> page & 1)
			return TRUE;
	}
	return FALSE;
}

gboolean stack_copy_holds(const StackCopy *copy, guint64 address)
{
	gboolean is_spanned;

	find_word(copy->rest, address, &is_spanned);
	return is_spanned;
}

__u64 walk_stack_word(struct walk *walk, __u64 address)
{
	StackCopy *copy = (StackCopy *)walk;
	gboolean is_spanned;
	const __u64 *word = find_word(copy->rest, address, &is_spanned);

	copy->outrun |= !is_spanned && !was_absent(copy->rest, address);
	walk->unreadable |= !word;
	return word ? *word : 0;
}

long walk_read(struct walk *walk, void *buffer, __u32 size, __u64 address)
{
	const StackCopy *copy = (StackCopy *)walk;

	if (copy->process && process_read(copy->process, address, buffer, size))
		return 0;
	memset(buffer, 0, size); /* as the kernel does */
	return -1;
}

static gboolean append(struct walk *walk, __u64 first, const __u64 *more, __u32 count)
{
	GArray *words = ((StackCopy *)walk)->words;

	if (words->len + 1 + count > MAX_FRAME_WORDS)
		return FALSE;
	g_array_append_val(words, first);
	g_array_append_vals(words, more, count);
	return TRUE;
}

int walk_emit(struct walk *walk, __u64 word)
{
	return !append(walk, word, NULL, 0);
}

int walk_emit_runtime(struct walk *walk, __u64 value, const __u64 *more, __u32 count)
{
	return !append(walk, (TAG_RUNTIME + count) << WORD_TAG_SHIFT | WORD_VALUE(value), more,
		       count);
}

void walk_notice(G_GNUC_UNUSED struct walk *walk, G_GNUC_UNUSED __u64 key)
{
}
