#include "store/transfer.h"

#include "base/clock.h"
#include "store/thinning.h"

#define BATCH 256
#define SMALL_FILES 8 /* fit in a query's max_stacks, even if they share no stack */
/* Most windows reach over the end of a shorter step. */
#define MIN_SUMMED_STEP (20 * SECOND)
/* In place of a group: the thread's samples are not selected. */
#define NO_GROUP (G_MAXUINT32 - 1)

struct Transfer {
	Dictionary *dictionary;
	const StoreQuery *query;
	Selection by_label; /* the query's, without its range or stacks */
	gboolean with_stacks, adds_up;
	Profile *target;
	StoreVisit visit;
	void *context;
	Merge *merge; /* of the dictionary's labels and events; it also applies the matchers */
	StackCopier stacks;
	Subtotals subtotals;
	IdMap groups[WINDOW_MAX_EVENTS]; /* by the dictionary's event and thread */
};

/* Where one window's samples go. */
typedef struct {
	Merge *merge;
	guint32 events[WINDOW_MAX_EVENTS]; /* in the merge's source */
	gboolean wanted[WINDOW_MAX_EVENTS];
	/* If its attributes are read, they make a source of its own, which also gets the labels. */
	LabelSets attributes;
	Merge *labels;
} WindowRoute;

static void window_route_clear(WindowRoute *route)
{
	if (route->labels)
		merge_free(route->merge);
	merge_free(route->labels);
	label_sets_clear(&route->attributes);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WindowRoute, window_route_clear)

Transfer *transfer_new(Dictionary *dictionary, const StoreQuery *query, Profile *target,
		       StoreVisit visit, void *context)
{
	Transfer *transfer = g_new0(Transfer, 1);

	transfer->dictionary = dictionary;
	transfer->query = query;
	transfer->by_label = query->selection;
	transfer->by_label.from = transfer->by_label.to = 0;
	transfer->by_label.drop |= MERGE_DROP_STACKS;
	transfer->with_stacks = !(query->selection.drop & MERGE_DROP_STACKS);
	transfer->adds_up = !visit && profile_mode(target) == PROFILE_TOTALS;
	transfer->target = target;
	transfer->visit = visit;
	transfer->context = context;
	transfer->merge = merge_new(target, dictionary->labels.profile, &transfer->by_label);
	transfer->stacks = stack_copier_of(dictionary, target);
	subtotals_init(&transfer->subtotals, transfer->with_stacks);
	return transfer;
}

void transfer_free(Transfer *transfer)
{
	if (!transfer)
		return;
	for (guint i = 0; i < WINDOW_MAX_EVENTS; i++)
		id_map_clear(&transfer->groups[i]);
	subtotals_clear(&transfer->subtotals);
	stack_copier_clear(&transfer->stacks);
	merge_free(transfer->merge);
	g_free(transfer);
}

gboolean transfer_finish(Transfer *transfer, guint files)
{
	guint32 limit = transfer->query->max_stacks;

	if (!transfer->adds_up)
		return FALSE;

	/* Most hosts have few stacks, and the same ones all day: such a history stays exact. */
	gboolean is_small = transfer->subtotals.sums->len <= limit / SMALL_FILES &&
			    profile_sample_count(transfer->target) <= limit / 2;

	if (limit && !is_small && transfer->with_stacks)
		subtotals_thin(&transfer->subtotals, transfer->dictionary,
			       MAX(limit / MAX(files, 1), 1));
	subtotals_pass_on(&transfer->subtotals, &transfer->stacks);
	return transfer->subtotals.is_thinned;
}

static gboolean keeps_attributes(const Transfer *transfer)
{
	guint32 limit = transfer->query->max_strings;

	return !(transfer->by_label.drop & (MERGE_DROP_LABELS | MERGE_DROP_ATTRIBUTES)) &&
	       (!limit || profile_string_count(transfer->target) < limit);
}

guint transfer_parts(const Transfer *transfer)
{
	const Selection *selection = &transfer->by_label;
	guint parts = PART_BIT(PART_THREADS) | PART_BIT(PART_SAMPLES);

	if (transfer->with_stacks)
		parts |= PART_BIT(PART_STACKS);
	if (!transfer->adds_up && transfer->query->step < MIN_SUMMED_STEP)
		parts |= PART_BIT(PART_TIMES);
	if (keeps_attributes(transfer) || selection->keep ||
	    matchers_term(selection->matchers, 0, &(MatcherTerm){0}))
		parts |= PART_BIT(PART_ATTRIBUTES);
	return parts;
}

/* FALSE only if no attribute of the window has this key or value. It needs no parsing. */
static gboolean attributes_mention(const Window *window, const char *text)
{
	return memmem(window->attributes.at, cursor_left(&window->attributes), text,
		      strlen(text) + 1) != NULL;
}

/* What lets a search for one trace pass over the windows that lack it. */
static gboolean may_match(const Transfer *transfer, const Window *window)
{
	MatcherTerm term;

	for (guint i = 0; matchers_term(transfer->by_label.matchers, i, &term); i++)
		if (term.is_on_labels && !term.is_regex && !term.negated && *term.value &&
		    !profile_find_string(transfer->dictionary->labels.profile, term.value) &&
		    !attributes_mention(window, term.value))
			return FALSE;
	return TRUE;
}

static gboolean needs_attributes(const Transfer *transfer, const Window *window)
{
	const Selection *selection = &transfer->by_label;
	MatcherTerm term;

	if (!cursor_left(&window->attributes))
		return FALSE;
	for (guint i = 0; matchers_term(selection->matchers, i, &term); i++)
		if (attributes_mention(window, term.key))
			return TRUE;
	return keeps_attributes(transfer) ||
	       (selection->keep && attributes_mention(window, selection->keep));
}

static gboolean plan_route(Transfer *transfer, Window *window, WindowRoute *route)
{
	const StoreQuery *query = transfer->query;
	Profile *source = transfer->dictionary->labels.profile;

	route->merge = transfer->merge;
	if (needs_attributes(transfer, window)) {
		Selection selection = transfer->by_label;

		route->attributes = label_sets_new();
		if (!window_read_attributes(window, &route->attributes))
			return FALSE;
		selection.drop |= keeps_attributes(transfer) ? 0 : MERGE_DROP_ATTRIBUTES;
		route->labels = merge_new(route->attributes.profile, source, NULL);
		source = route->attributes.profile;
		route->merge = merge_new(transfer->target, source, &selection);
	}
	for (guint i = 0; i < window->event_count; i++) {
		const Event *event = &window->events[i];

		route->events[i] = profile_add_event(source, event);
		route->wanted[i] = !(event->is_gauge && query->skips_gauges) &&
				   (!query->event || g_str_equal(event->name, query->event));
	}
	return TRUE;
}

static gboolean asks_for_cpu(const Selection *selection)
{
	MatcherTerm term;

	for (guint i = 0; matchers_term(selection->matchers, i, &term); i++)
		if (g_str_equal(term.key, "cpu"))
			return TRUE;
	return !g_strcmp0(selection->keep, "cpu");
}

/* Whether a sample's thread and event say all that is asked of it, but for its stack and weight. */
static gboolean is_plain(const Transfer *transfer, const Window *window, const WindowRoute *route)
{
	for (guint i = 0; i < window->event_count; i++)
		if (route->wanted[i] &&
		    (window->events[i].counter_count || route->events[i] >= WINDOW_MAX_EVENTS))
			return FALSE;
	return !window->is_timed && !route->labels && !asks_for_cpu(&transfer->by_label);
}

static guint32 group_of(Transfer *transfer, guint32 event, guint32 number)
{
	IdMap *groups = &transfer->groups[event];

	if (id_map_has(groups, number))
		return id_map_get(groups, number);

	const StoredThread *thread =
		&g_array_index(transfer->dictionary->threads, StoredThread, number);
	Sample sample, stored = {.labels = thread->labels,
				 .pid = thread->pid,
				 .tid = thread->tid,
				 .event = event};

	return id_map_set(groups, number,
			  merge_translate(transfer->merge, &stored, &sample)
				  ? subtotals_group(&transfer->subtotals, &sample)
				  : NO_GROUP);
}

/* Where a long query spends its time: it works on columns, and builds no Sample. */
static gboolean add_up_batch(Transfer *transfer, const Window *window, const WindowRoute *route,
			     guint32 first, guint64 *count)
{
	const Column *columns = window->columns;
	const IdMap *known = &transfer->subtotals.first;
	guint32 length = MIN(BATCH, window->length - first);
	guint32 threads[BATCH], events[BATCH], stacks[BATCH];
	guint64 selected = 0;

	column_copy(&columns[COLUMN_THREAD], first, length, threads);
	column_copy(&columns[COLUMN_EVENT], first, length, events);
	column_copy(transfer->with_stacks ? &columns[COLUMN_STACK] : &(Column){0}, first, length,
		    stacks);
	for (guint32 i = 0; i < length; i++) {
		if (threads[i] >= transfer->dictionary->threads->len ||
		    events[i] >= window->event_count ||
		    stacks[i] >= transfer->dictionary->stacks->len)
			return FALSE;
		if (stacks[i] < known->length)
			__builtin_prefetch(&known->ids[stacks[i]]);
	}
	/* Asking for memory well before its use lets the cache misses overlap. */
	for (guint32 i = 0; i < length; i++)
		__builtin_prefetch(subtotals_first(&transfer->subtotals, stacks[i]));
	for (guint32 i = 0; i < length; i++) {
		guint32 group = route->wanted[events[i]]
					? group_of(transfer, route->events[events[i]], threads[i])
					: NO_GROUP;

		if (group == NO_GROUP)
			continue;

		Subtotal added = {stacks[i], group,
				  (gint64)(window->events[events[i]].period +
					   unzigzag(column_at(&columns[COLUMN_WEIGHT], first + i))),
				  (guint32)(column_at(&columns[COLUMN_REPEATS], first + i) + 1)};

		subtotals_add(&transfer->subtotals, added);
		selected += added.count;
	}
	*count += selected;
	return TRUE;
}

static void visit_sums(Transfer *transfer, const Window *window)
{
	for (guint32 i = 0; i < transfer->subtotals.sums->len; i++) {
		Sample sample = subtotals_at(&transfer->subtotals, i);

		sample.wall = window->earliest;
		transfer->visit(transfer->context, &sample);
	}
	subtotals_restart(&transfer->subtotals);
}

static gboolean transfer_sample(Transfer *transfer, Window *window, const WindowRoute *route,
				guint64 *count)
{
	guint64 counters[EVENT_MAX_COUNTERS] = {0};
	Sample stored, sample;

	if (!window_next(window, transfer->dictionary, &stored, counters) ||
	    (transfer->with_stacks && stored.stack >= transfer->dictionary->stacks->len) ||
	    (route->labels && stored.attributes >= route->attributes.sets->len))
		return FALSE;
	if (!route->wanted[stored.event] ||
	    (window->is_timed && !selection_clip(&transfer->query->selection, &stored)))
		return TRUE;

	gboolean has_counters = window->events[stored.event].counter_count > 0;
	StackId stack = transfer->with_stacks ? stored.stack : 0;

	stored.event = route->events[stored.event];
	if (route->labels) {
		stored.labels = merge_labels(route->labels, stored.labels);
		stored.attributes =
			g_array_index(route->attributes.sets, LabelsId, stored.attributes);
	}
	if (!merge_translate(route->merge, &stored, &sample))
		return TRUE;
	*count += sample.count;
	if (transfer->adds_up && !has_counters && !sample.attributes) {
		subtotals_add(&transfer->subtotals,
			      (Subtotal){stack, subtotals_group(&transfer->subtotals, &sample),
					 sample.weight, sample.count});
		return TRUE;
	}
	sample.stack = stack ? stack_copier_copy(&transfer->stacks, stack) : 0;
	if (transfer->visit)
		transfer->visit(transfer->context, &sample);
	else
		profile_add_sample(transfer->target, &sample, counters);
	return TRUE;
}

gboolean transfer_window(Transfer *transfer, Window *window, guint64 *count)
{
	g_auto(WindowRoute) route = {0};

	for (guint i = 0; i < window->event_count; i++)
		if (!transfer->query->event ||
		    g_str_equal(window->events[i].name, transfer->query->event))
			profile_add_event(transfer->target, &window->events[i]);
	if (!may_match(transfer, window))
		return TRUE;
	if (!plan_route(transfer, window, &route))
		return FALSE;
	if (is_plain(transfer, window, &route)) {
		for (guint32 first = 0; first < window->length; first += BATCH)
			if (!add_up_batch(transfer, window, &route, first, count))
				return FALSE;
		if (transfer->visit)
			visit_sums(transfer, window);
		return TRUE;
	}
	while (window->next < window->length)
		if (!transfer_sample(transfer, window, &route, count))
			return FALSE;
	return TRUE;
}
