#include "jit/code.h"

#include <string.h>

/* What malloc and an index spend on each allocation. */
#define OVERHEAD 32

JitCode *jit_code_new(guint64 start, guint32 size, const char *name, gsize length)
{
	length = name ? MIN(length, JIT_MAX_NAME) : 0;

	JitCode *code = g_malloc0(sizeof(*code) + length + 1);

	code->start = start;
	code->size = size;
	code->bytes = sizeof(*code) + length + OVERHEAD;
	g_atomic_ref_count_init(&code->references);
	if (name)
		code->name = jit_spelling_parse(memcpy(code->text, name, length));
	return code;
}

JitCode *jit_code_ref(JitCode *code)
{
	if (code)
		g_atomic_ref_count_inc(&code->references);
	return code;
}

void jit_code_unref(JitCode *code)
{
	if (!code || !g_atomic_ref_count_dec(&code->references))
		return;
	if (code->details) {
		g_free(code->details->lines);
		g_clear_pointer(&code->details->files, g_string_chunk_free);
		g_free(code->details->eh_frame);
		g_free(code->details);
	}
	g_free(code);
}

JitDetails *jit_code_details(JitCode *code)
{
	if (!code->details) {
		code->details = g_new0(JitDetails, 1);
		code->bytes += sizeof(JitDetails) + 2 * OVERHEAD;
	}
	return code->details;
}

JitName jit_code_name_at(const JitCode *code, guint64 address)
{
	JitName name = code->name;
	guint32 low = 0, high = code->details ? code->details->line_count : 0;

	while (low < high) {
		guint32 middle = low + (high - low) / 2;

		if (code->details->lines[middle].offset <= address - code->start)
			low = middle + 1;
		else
			high = middle;
	}
	if (low > 0) {
		const JitLine *line = &code->details->lines[low - 1];

		name.file = line->file;
		name.line = line->line ? line->line : name.line;
	}
	return name;
}
