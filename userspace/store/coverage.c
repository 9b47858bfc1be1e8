#include "store/coverage.h"

Tally tally_of(const Selection *selection)
{
	return (Tally){
		.from = MAX(selection->from, 0),
		.to = selection->to ?: G_MAXINT64,
		.passes = g_array_new(FALSE, FALSE, sizeof(Pass)),
	};
}

void tally_clear(Tally *tally)
{
	g_clear_pointer(&tally->passes, g_array_unref);
}

static void add_pass(Tally *tally, Pass pass)
{
	GArray *passes = tally->passes;

	/* A late sample can belong to the pass before the last. */
	for (guint i = passes->len; i-- && passes->len - i <= 2;) {
		Pass *known = &g_array_index(passes, Pass, i);

		if (!passes_differ(known, &pass)) {
			known->from = MIN(known->from, pass.from);
			known->to = MAX(known->to, pass.to);
			return;
		}
	}
	g_array_append_val(passes, pass);
}

static void add_stretch(Tally *tally, gint64 from, gint64 to)
{
	StoreCoverage *found = &tally->found;

	from = MAX(from, tally->from);
	to = MIN(to, tally->to);
	if (from >= to)
		return;
	found->start = found->end ? MIN(found->start, from) : from;
	found->end = MAX(found->end, to);
	found->covered += MIN(to - from, G_MAXINT64 - found->covered);
	if (tally->recorded)
		g_array_append_vals(tally->recorded, &(Range){from, to}, 1);
}

void tally_add(Tally *tally, const Window *window)
{
	tally->found.windows++;
	/* A span knows nothing of a step of the clock inside it. */
	if (window->pass_count <= 1)
		add_stretch(tally, window->span.start, window->span.start + window->span.duration);
	for (const Pass *pass = window->passes; pass < window->passes + window->pass_count;
	     pass++) {
		if (window->pass_count > 1)
			add_stretch(tally, pass->from, pass->to);
		add_pass(tally, *pass);
	}
}

static int compare_passes(const void *a, const void *b)
{
	gint64 left = ((const Pass *)a)->from, right = ((const Pass *)b)->from;

	return (left > right) - (left < right);
}

void tally_finish(Tally *tally)
{
	gint64 reached = G_MININT64;

	g_array_sort(tally->passes, compare_passes);
	for (guint i = 0; i < tally->passes->len; i++) {
		const Pass *pass = &g_array_index(tally->passes, Pass, i);
		gint64 from = MAX(pass->from, tally->from), to = MIN(pass->to, tally->to - 1);

		if (from > to)
			continue;
		tally->found.repeated |= from <= reached;
		reached = MAX(reached, to);
	}
}
