#include "push/backfill.h"

/* Numbers do not tell the time: windows differ in length, and there are none while no agent runs.
 */
gboolean backfill_start(StoreReader *reader, gint64 since, guint64 *before, GError **error)
{
	StoreExtent extent;

	if (!store_extent(reader, &extent, error))
		return FALSE;

	guint64 low = MAX(extent.first, 1) - 1, high = extent.last;

	while (low < high) {
		guint64 middle = low + (high - low) / 2;
		StoreWindow window;

		if (!store_next_window(reader, middle, &window, error))
			return FALSE;

		g_autoptr(Profile) profile = window.profile;

		if (profile &&
		    profile_span(profile).start + profile_span(profile).duration <= since)
			low = window.number;
		else
			high = middle;
	}
	*before = low;
	return TRUE;
}
