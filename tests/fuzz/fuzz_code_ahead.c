/* Generated code is read by the collector itself, and its process can make it anything. */
#include "unwind/x86_ahead.h"

static Cursor fetch(void *context, guint64 address)
{
	Cursor code = *(const Cursor *)context;

	return cursor_bytes(&code, address) ? code : cursor_of(NULL, 0);
}

int LLVMFuzzerTestOneInput(const guint8 *data, gsize size)
{
	Cursor code = cursor_of(data, size);
	X86Ahead ahead = x86_read_ahead(0, size % 2, fetch, &code);
	gint32 distance;

	g_assert(ahead.exit || ahead.rule.kind == RULE_NONE || ahead.rule.cfa_offset >= 8);
	if (size >= X86_CALL_MAX)
		x86_ends_with_call(data, &distance);
	return 0;
}
