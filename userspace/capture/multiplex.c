#include "capture/multiplex.h"

#include "base/clock.h"

gboolean multiplex_is_due(const Multiplex *multiplex, guint64 time)
{
	guint64 age = multiplex->latest - multiplex->first;

	return time > multiplex->latest + CLAMP(age / 2, 10 * MILLISECOND, 500 * MILLISECOND);
}

void multiplex_note(Multiplex *multiplex, guint64 time, struct reading totals)
{
	if (!multiplex->first)
		multiplex->first = multiplex->turned = time;
	multiplex->latest = time;
	/* A target that seldom runs needs longer to see enough turns. */
	if (time - multiplex->turned >= SECOND &&
	    totals.enabled - multiplex->middle.enabled >= SECOND / 4) {
		multiplex->oldest = multiplex->middle;
		multiplex->middle = totals;
		multiplex->turned = time;
	}
	if (totals.running > multiplex->oldest.running)
		multiplex->scale = (double)(totals.enabled - multiplex->oldest.enabled) /
				   (double)(totals.running - multiplex->oldest.running);
}

guint64 multiplex_scale(const Multiplex *multiplex, guint64 weight)
{
	return multiplex->scale > 1 ? (guint64)((double)weight * multiplex->scale) : weight;
}
