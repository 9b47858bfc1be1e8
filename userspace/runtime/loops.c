#include "runtime/loops.h"

/* No frame holds this address, so a call with it comes after them all. */
#define NO_ANCHOR 1

static gboolean is_call_site(const LoopFinder *finder, guint64 address)
{
	for (guint i = 0; i < MIN(finder->call_site_count, LOOP_CALL_SITES); i++)
		if (finder->call_sites[i] == address)
			return TRUE;
	return FALSE;
}

guint loop_finder_mark(LoopFinder *finder, AddressRange code, StackFrame *natives, guint length)
{
	guint count = 0;

	for (guint i = 1; i + 1 < length; i++) {
		if (!natives[i].is_loop)
			continue;
		finder->frame_size = natives[i].size;
		if (!is_call_site(finder, natives[i + 1].address))
			finder->call_sites[finder->call_site_count++ % LOOP_CALL_SITES] =
				natives[i + 1].address;
	}
	for (guint i = 0; i < length; i++) {
		natives[i].is_loop |= i + 1 < length && natives[i].size == finder->frame_size &&
				      address_range_holds(code, natives[i].address) &&
				      is_call_site(finder, natives[i + 1].address);
		count += natives[i].is_loop;
	}
	return count;
}

/*
 * Nothing ties a run to its native frame but their order. They are paired from the root if both
 * reach it, as the innermost run is linked before its loop is called, or unlinked before it ends.
 */
void loops_anchor_calls(GArray *calls, guint runs, const GArray *loops, gboolean is_whole)
{
	gint64 shift = is_whole ? (gint64)loops->len - runs : 0;

	if (is_whole && !loops->len)
		g_array_set_size(calls, 0);
	for (guint i = 0; i < calls->len; i++) {
		ScriptCall *call = &g_array_index(calls, ScriptCall, i);
		guint64 loop = MAX((gint64)call->anchor + shift, 0);

		if (is_whole)
			loop = MIN(loop, loops->len - 1);
		call->anchor = loop < loops->len ? g_array_index(loops, guint64, loop) : 0;
		call->anchor = call->anchor ?: NO_ANCHOR;
	}
}
