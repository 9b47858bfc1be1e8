#include "collector/peak.h"

#include "collector/residence.h"

/* The kernel's running count is no more exact than this. */
#define COUNT_ERROR (2 * MEMORY_INTERVAL)

void peak_clear(Peak *peak)
{
	live_set_free(g_steal_pointer(&peak->set));
}

static void keep(Peak *peak, const LiveSet *set, guint64 total)
{
	peak_clear(peak);
	peak->set = live_set_copy(set);
	peak->total = total;
	peak->largest = MAX(peak->largest, total);
}

void peak_update(Peak *peak, const LiveSet *set, guint64 read_at)
{
	guint64 total = peak->latest;

	if (peak->set && total <= peak->total + COUNT_ERROR)
		return;
	keep(peak, set, total);
	if (residence_assume(peak->set, read_at) <= total + total / 10 + COUNT_ERROR ||
	    peak->fell_at <= read_at)
		return;
	/* Much was freed, and which pages is not known. Those touched since are still there. */
	keep(peak, set, total);
	residence_assume(peak->set, peak->fell_at - 1);
}

guint64 peak_unshrunk(const Peak *peak)
{
	return peak->latest - MIN(peak->latest, COUNT_ERROR);
}

void peak_note_fault(Peak *peak, const LiveSet *set, guint64 read_at, guint64 total, guint64 time)
{
	if (total < peak_unshrunk(peak)) {
		/* A sawtooth that creeps up must not cost a copy at each tooth. */
		if (peak->latest > peak->total + peak->total / 32)
			peak_update(peak, set, read_at);
		peak->fell_at = time;
	}
	peak->latest = total;
}

void peak_note_reading(Peak *peak, const LiveSet *set, guint64 total)
{
	/* Pages that were read are surer than those that were assumed. */
	if (total + COUNT_ERROR >= peak->largest)
		keep(peak, set, total);
	peak->latest = total;
}
