#include "runtime/loops.h"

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
