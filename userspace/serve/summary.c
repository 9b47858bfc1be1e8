#include "serve/summary.h"

#include "base/interner.h"

#define MAX_SERIES 10
#define MAX_VALUES 200

/* Sums by a pair of numbers. Only the pairs that occur take memory. */
typedef struct {
	guint32 major, minor;
	gint64 sum;
} Cell;

typedef Interner Cells;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Cells, interner_clear)

static void cells_init(Cells *cells)
{
	interner_init(cells, sizeof(Cell), G_STRUCT_OFFSET(Cell, sum));
}

static Cell *cell_at(Cells *cells, guint32 major, guint32 minor)
{
	guint32 number = interner_add(cells, &(Cell){major, minor, 0});

	return interner_at(cells, number);
}

static int by_falling_sum(const void *a, const void *b)
{
	const Cell *left = a, *right = b;

	return (left->sum < right->sum) - (left->sum > right->sum);
}

static GArray *cells_sorted(const Cells *cells)
{
	GArray *sorted = g_array_new(FALSE, FALSE, sizeof(Cell));

	g_array_append_vals(sorted, cells->records, cells->length);
	g_array_sort(sorted, by_falling_sum);
	return sorted;
}

typedef struct {
	const History *history;
	Profile *names;
	gint64 step;
	StringId by;
	Cells cells; /* (a label's value, a step) */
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

static void add_to_timeline(void *context, const Sample *sample)
{
	Timeline *timeline = context;
	const History *history = timeline->history;

	if (g_str_equal(profile_event(timeline->names, sample->event)->name, history->event))
		cell_at(&timeline->cells, value_of(timeline->names, sample->labels, timeline->by),
			(sample->wall - history->range.from) / timeline->step)
			->sum += sample->weight;
}

static json_t *series_json(const char *name, const gint64 *values, gsize steps)
{
	json_t *list = json_array();
	json_auto_t *zero = json_integer(0);
	json_int_t total = 0;

	for (gsize i = 0; i < steps; i++) {
		json_array_append_new(list,
				      values[i] ? json_integer(values[i]) : json_incref(zero));
		total += values[i];
	}
	return json_pack("{s:s?, s:I, s:o}", "name", name, "total", total, "values", list);
}

static json_t *timeline_series(const Timeline *timeline, gsize steps)
{
	g_auto(Cells) totals;
	json_t *series = json_array();

	cells_init(&totals);
	for (guint32 i = 0; i < timeline->cells.length; i++) {
		const Cell *cell = interner_at(&timeline->cells, i);

		cell_at(&totals, cell->major, 0)->sum += cell->sum;
	}

	g_autoptr(GArray) ranking = cells_sorted(&totals);
	guint named = MIN(ranking->len, MAX_SERIES);
	g_autofree gint64 *values = g_new0(gint64, (named + 1) * steps);

	for (guint32 i = 0; i < timeline->cells.length; i++) {
		const Cell *cell = interner_at(&timeline->cells, i);
		guint row = 0;

		while (row < named && g_array_index(ranking, Cell, row).major != cell->major)
			row++;
		values[row * steps + cell->minor] += cell->sum;
	}
	for (guint row = 0; row < MIN(ranking->len, named + 1); row++) {
		const char *name =
			profile_string(timeline->names, g_array_index(ranking, Cell, row).major);

		json_array_append_new(series, series_json(row < named ? name : NULL,
							  values + row * steps, steps));
	}
	return series;
}

static const char *unit_of(const Profile *names, const char *event)
{
	for (guint32 i = 0; i < profile_event_count(names); i++)
		if (g_str_equal(profile_event(names, i)->name, event))
			return profile_event(names, i)->unit;
	return "count";
}

json_t *summary_timeline(const History *history, gint64 step, const char *by, const gint *cancel,
			 GError **error)
{
	g_autoptr(Profile) names = profile_new(PROFILE_TOTALS);
	Timeline timeline = {history, names, step, profile_add_string(names, by), {0}};
	MergeDrop drop = MERGE_DROP_PID | (g_strcmp0(by, LABEL_THREAD) ? MERGE_DROP_THREAD : 0);
	gsize steps = (history->range.to - history->range.from - 1) / step + 1;
	json_t *result = NULL;

	cells_init(&timeline.cells);
	if (history_scan(history, drop, names, add_to_timeline, &timeline, cancel, error))
		result = json_pack("{s:I, s:I, s:I, s:s, s:s, s:o}", "from_ms",
				   (json_int_t)(history->range.from / MILLISECOND), "step_ms",
				   (json_int_t)(step / MILLISECOND), "steps", (json_int_t)steps,
				   "event", history->event, "unit", unit_of(names, history->event),
				   "series", timeline_series(&timeline, steps));
	interner_clear(&timeline.cells);
	return result;
}

static void count_label_set(void *sets, const Sample *sample)
{
	cell_at(sets, sample->labels, sample->event)->sum += sample->count;
}

static json_t *labels_json(Profile *names, const Cells *sets)
{
	g_auto(Cells) pairs;
	json_t *result = json_object();

	cells_init(&pairs);
	for (guint32 i = 0; i < sets->length; i++) {
		const Cell *set = interner_at(sets, i);
		StringId event = profile_add_string(names, profile_event(names, set->minor)->name);
		guint length;

		cell_at(&pairs, profile_add_string(names, "event"), event)->sum += set->sum;

		const Label *labels = profile_labels(names, set->major, &length);

		for (guint k = 0; k < length; k++)
			cell_at(&pairs, labels[k].key, labels[k].value)->sum += set->sum;
	}

	g_autoptr(GArray) ranking = cells_sorted(&pairs);

	for (guint i = 0; i < ranking->len; i++) {
		const Cell *pair = &g_array_index(ranking, Cell, i);
		const char *key = profile_string(names, pair->major);

		if (!json_object_get(result, key))
			json_object_set_new(result, key, json_array());

		json_t *values = json_object_get(result, key);

		if (json_array_size(values) < MAX_VALUES)
			json_array_append_new(values, json_pack("{s:s, s:I}", "value",
								profile_string(names, pair->minor),
								"samples", (json_int_t)pair->sum));
	}
	return result;
}

json_t *summary_labels(const History *history, const gint *cancel, GError **error)
{
	g_autoptr(Profile) names = profile_new(PROFILE_TOTALS);
	g_auto(Cells) sets;

	cells_init(&sets);
	if (!history_scan(history, MERGE_DROP_PID, names, count_label_set, &sets, cancel, error))
		return NULL;
	return labels_json(names, &sets);
}
