#include "cli/top_history.h"

#include "profile/merge.h"

void top_history_clear(TopHistory *history)
{
	g_clear_pointer(&history->filling, profile_free);
	while (history->count)
		profile_free(history->closed[--history->count]);
}

void top_history_turn(TopHistory *history, Profile *next, gint64 duration)
{
	g_autoptr(Profile) full = history->filling;

	history->filling = next;
	if (!duration)
		return;
	if (history->count == TOP_INTERVALS)
		profile_free(history->closed[--history->count]);
	for (guint i = history->count++; i; i--)
		history->closed[i] = history->closed[i - 1];
	profile_set_span(full, (ProfileSpan){0, duration});
	history->closed[0] = g_steal_pointer(&full);
}

gint64 top_history_duration(const TopHistory *history)
{
	gint64 duration = 0;

	for (guint i = 0; i < history->count; i++)
		duration += profile_span(history->closed[i]).duration;
	return duration;
}

Profile *top_history_merge(const TopHistory *history, guint32 pid, guint32 tid)
{
	Profile *merged = profile_new(PROFILE_TOTALS);

	for (guint32 i = 0; i < profile_event_count(history->filling); i++)
		profile_add_event(merged, profile_event(history->filling, i));
	for (guint i = 0; i < history->count; i++) {
		const Profile *part = history->closed[i];
		g_autoptr(Merge) merge =
			merge_new(merged, part, &(Selection){.drop = MERGE_DROP_DETAIL});

		for (guint32 j = 0; j < profile_sample_count(part); j++) {
			const Sample *sample = profile_sample(part, j);

			if ((!pid || sample->pid == pid) && (!tid || sample->tid == tid))
				merge_sample(merge, sample);
		}
	}
	return merged;
}
