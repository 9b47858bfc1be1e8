/* The side words of PHP or Perl. The same bytes are the process's memory, and its native stack. */
#include "runtime/script_reader.h"

static gboolean read_bytes(const void *context, guint64 address, void *buffer, gsize size)
{
	const struct iovec *bytes = context;

	if (address > bytes->iov_len || size > bytes->iov_len - address)
		return FALSE;
	memcpy(buffer, (const char *)bytes->iov_base + address, size);
	return TRUE;
}

static char *spell(const char *scope, const char *name)
{
	return g_strconcat(scope, "::", name, NULL);
}

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size)
{
	g_autofree __u64 *words = g_memdup2(data, size / 8 * 8);
	struct iovec bytes = {words, size / 8 * 8};
	RuntimeSample sample = {.side = words, .side_count = size / 8};
	NameCache names;
	ScriptReader reader = {FRAME_PHP,
			       spell,
			       &names,
			       .memory = {read_bytes, &bytes},
			       .code = {1, 1 << 16},
			       .loop = {1, 1 << 8}};
	g_auto(RuntimeStack) stack;

	name_cache_init(&names, 1 << 20);
	runtime_stack_init(&stack);
	runtime_stack_start(&stack, words, size / 8, size % 2);
	runtime_stack_pass(&stack, &sample);
	script_reader_read(&reader, &sample, &stack);
	for (guint i = 0, length; i < stack.frames->len; i++) {
		const Place *place = g_array_index(stack.frames, StackFrame, i).place;

		g_assert_true(!place ||
			      g_utf8_validate(place_frames(place, &length)->name, -1, NULL));
	}
	name_cache_clear(&names);
	return 0;
}
