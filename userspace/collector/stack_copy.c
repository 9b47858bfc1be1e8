#include "collector/stack_copy.h"

gboolean stack_copy_holds(const StackCopy *copy, guint64 address)
{
	return address - copy->rest->start < (guint64)copy->rest->pages * COPY_PAGE;
}

__u64 walk_stack_word(struct walk *walk, __u64 address)
{
	StackCopy *copy = (StackCopy *)walk;
	guint64 at = address - copy->rest->start;

	if (!stack_copy_holds(copy, address))
		copy->outrun = TRUE;
	else if (at % 8 == 0 && !(copy->rest->absent >> at / COPY_PAGE & 1))
		return ((const __u64 *)(copy->rest + 1))[at / 8];
	walk->unreadable = 1;
	return 0;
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
