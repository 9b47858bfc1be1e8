#include "query/timeline.h"

#include "base/clock.h"
#include "query/cells.h"
#include "query/labels.h"

#define MAX_SERIES 10

typedef struct {
	Range range;
	gint64 step;
	gsize steps;
	Profile *names;
	StringId by;
	Cells cells; /* (a label's value, a step) */
	/* Of a gauge: the time of each step's last snapshot, or 0; at the end, the last before
	 * them. */
	gint64 *snapshots;
} Timeline;

static StringId value_of(const Profile *names, LabelsId id, StringId key)
{
	guint length;
	const Label *labels = profile_labels(names, id, &length);

	for (guint i = 0; i < length; i++)
		if (labels[i].key == key)
			return labels[i].value;
	return 0;
}

static gsize step_of(const Timeline *timeline, gint64 wall)
{
	return wall < timeline->range.from
		       ? timeline->steps
		       : (gsize)((wall - timeline->range.from) / timeline->step);
}

static gint64 start_of(const Timeline *timeline, gsize step)
{
	return timeline->range.from + (gint64)step * timeline->step;
}

/* A wait gives each step the part of it that lies there. */
static void add_sample(void *context, const Sample *sample)
{
	Timeline *timeline = context;
	StringId value = value_of(timeline->names, sample->labels, timeline->by);
	gsize step = step_of(timeline, sample_start(sample));

	for (; step + 1 < timeline->steps && start_of(timeline, step + 1) < sample->wall; step++) {
		Sample part = *sample;

		selection_clip(&(Selection){.from = start_of(timeline, step),
					    .to = start_of(timeline, step + 1)},
			       &part);
		cell_at(&timeline->cells, value, step)->sum += part.weight;
	}

	Sample rest = *sample;

	selection_clip(&(Selection){.from = start_of(timeline, step)}, &rest);
	cell_at(&timeline->cells, value, step)->sum += rest.weight;
}

static void note_snapshot(void *context, const Sample *sample)
{
	const Timeline *timeline = context;
	gint64 *last = &timeline->snapshots[step_of(timeline, sample->wall)];

	*last = MAX(*last, sample->wall);
}

static void add_level(void *context, const Sample *sample)
{
	Timeline *timeline = context;
	gsize step = step_of(timeline, sample->wall);

	if (sample->wall == timeline->snapshots[step] && sample->weight)
		cell_at(&timeline->cells, value_of(timeline->names, sample->labels, timeline->by),
			step)
			->sum += sample->weight;
}

/* Snapshots are chosen before matching: a process that one lacks holds nothing any more. */
static gboolean scan_gauge(const History *history, StoreQuery query, Timeline *timeline,
			   GError **error)
{
	query.selection = selection_for_gauges(query.selection);
	query.step = 0;
	query.skips_gauges = FALSE;

	StoreQuery all = query;

	all.selection.matchers = NULL;
	all.selection.keep = NULL;
	return history_scan(history, all, timeline->names, note_snapshot, timeline, NULL, error) &&
	       history_scan(history, query, timeline->names, add_level, timeline, NULL, error);
}

static gboolean lies_in_gap(const GArray *gaps, guint *next, Range step)
{
	while (*next < gaps->len && g_array_index(gaps, Range, *next).to < step.to)
		++*next;
	return *next < gaps->len && g_array_index(gaps, Range, *next).from <= step.from;
}

/* A step that was recorded, but has no snapshot of its own, shows the one before. */
static void hold_levels(const Timeline *timeline, const GArray *gaps, gint64 now, gint64 *values)
{
	gint64 level = values[timeline->steps], since = timeline->snapshots[timeline->steps];
	guint gap = 0;

	for (gsize i = 0; i < timeline->steps; i++) {
		Range step = {start_of(timeline, i),
			      MIN(start_of(timeline, i + 1), timeline->range.to)};

		if (timeline->snapshots[i]) {
			level = values[i];
			since = timeline->snapshots[i];
		} else if (step.from - since <= SNAPSHOT_LIFETIME && step.from < now &&
			   !lies_in_gap(gaps, &gap, step)) {
			values[i] = level;
		}
	}
}

static json_t *series_json(const Timeline *timeline, const char *name, const gint64 *values)
{
	json_t *list = json_array();
	json_auto_t *zero = json_integer(0);
	json_int_t total = timeline->snapshots ? values[timeline->steps] : 0;

	for (gsize i = 0; i < timeline->steps; i++) {
		json_array_append_new(list,
				      values[i] ? json_integer(values[i]) : json_incref(zero));
		if (!timeline->snapshots)
			total += values[i];
		else if (timeline->snapshots[i])
			total = values[i];
	}
	return json_pack("{s:s?, s:I, s:o}", "name", name, "total", total, "values", list);
}

static json_t *timeline_series(const Timeline *timeline, const GArray *gaps, gint64 now)
{
	g_auto(Cells) totals = cells_new();
	gsize width = timeline->steps + 1;
	json_t *series = json_array();

	for (guint32 i = 0; i < timeline->cells.length; i++) {
		const Cell *cell = interner_at(&timeline->cells, i);

		cell_at(&totals, cell->major, 0)->sum += cell->sum;
	}

	g_autoptr(GArray) ranking = cells_sorted(&totals);
	guint named = MIN(ranking->len, MAX_SERIES);
	g_autofree gint64 *values = g_new0(gint64, (named + 1) * width);

	for (guint32 i = 0; i < timeline->cells.length; i++) {
		const Cell *cell = interner_at(&timeline->cells, i);
		guint row = 0;

		while (row < named && g_array_index(ranking, Cell, row).major != cell->major)
			row++;
		values[row * width + cell->minor] += cell->sum;
	}
	for (guint row = 0; row < MIN(ranking->len, named + 1); row++) {
		const char *name =
			profile_string(timeline->names, g_array_index(ranking, Cell, row).major);

		if (timeline->snapshots)
			hold_levels(timeline, gaps, now, values + row * width);
		json_array_append_new(series, series_json(timeline, row < named ? name : NULL,
							  values + row * width));
	}
	return series;
}

static json_t *gaps_json(const GArray *gaps)
{
	json_t *list = json_array();

	for (guint i = 0; i < gaps->len; i++) {
		const Range *gap = &g_array_index(gaps, Range, i);

		json_array_append_new(list,
				      json_pack("{s:I, s:I}", "from_ms",
						(json_int_t)(gap->from / MILLISECOND), "to_ms",
						(json_int_t)(gap->to / MILLISECOND)));
	}
	return list;
}

json_t *history_timeline(const History *history, StoreQuery query, GError **error)
{
	g_autoptr(Profile) names = profile_new(PROFILE_TOTALS);
	Range range = {query.selection.from, query.selection.to};
	Timeline timeline = {range,
			     query.step,
			     (range.to - range.from - 1) / query.step + 1,
			     names,
			     profile_add_string(names, query.selection.keep),
			     cells_new(),
			     NULL};
	g_auto(HistoryCoverage) found = {0};

	query.selection.drop = MERGE_DROP_DETAIL;
	query.skips_gauges = TRUE;

	gboolean done = history_scan(history, query, names, add_sample, &timeline, &found, error);
	Event event =
		profile_event_count(names) ? *profile_event(names, 0) : (Event){.unit = "count"};
	g_autofree gint64 *snapshots = event.is_gauge ? g_new0(gint64, timeline.steps + 1) : NULL;
	json_t *result = NULL;

	timeline.snapshots = snapshots;
	if (done && (!event.is_gauge || scan_gauge(history, query, &timeline, error))) {
		g_autofree char *blame =
			timeline.cells.length ? NULL : history_blame_matchers(history, query);

		result = json_pack("{s:I, s:I, s:I, s:s, s:s, s:b, s:o, s:o, s:s?}", "from_ms",
				   (json_int_t)(range.from / MILLISECOND), "step_ms",
				   (json_int_t)(query.step / MILLISECOND), "steps",
				   (json_int_t)timeline.steps, "event", query.event, "unit",
				   event.unit, "gauge", event.is_gauge, "series",
				   timeline_series(&timeline, found.gaps, history->now), "gaps",
				   gaps_json(found.gaps), "note", blame);
	}
	interner_clear(&timeline.cells);
	return result;
}
