#include "store/transfer.h"

#include "profile/id_map.h"

/* Samples of one stack and thread that have been added up, and not yet passed on. */
typedef struct {
	LabelsId labels;
	guint32 pid, tid, event, count;
	gint64 weight;
} Subtotal;

struct Transfer {
	Dictionary *dictionary;
	const Selection *selection;
	Profile *target;
	StoreVisit visit;
	void *context;
	Merge *merge; /* of labels and events; it also applies the matchers */
	IdMap strings, frames, stacks;
	GArray *path;	   /* StackIds on their way to being translated */
	IdMap subtotal_of; /* by stored stack */
	GArray *subtotals;
};

Transfer *transfer_new(Dictionary *dictionary, const Selection *selection, Profile *target,
		       StoreVisit visit, void *context)
{
	Transfer *transfer = g_new0(Transfer, 1);
	Selection by_label = {.matchers = selection->matchers,
			      .drop = selection->drop | MERGE_DROP_STACKS};

	transfer->dictionary = dictionary;
	transfer->selection = selection;
	transfer->target = target;
	transfer->visit = visit;
	transfer->context = context;
	transfer->merge = merge_new(target, dictionary->labels, &by_label);
	transfer->path = g_array_new(FALSE, FALSE, sizeof(StackId));
	transfer->subtotals = g_array_new(FALSE, FALSE, sizeof(Subtotal));
	id_map_set(&transfer->stacks, 0, 0);
	return transfer;
}

static StringId transfer_string(Transfer *transfer, StringId id)
{
	if (id_map_has(&transfer->strings, id))
		return id_map_get(&transfer->strings, id);

	const char *text = transfer->dictionary->strings->pdata[id];

	return id_map_set(&transfer->strings, id, profile_add_string(transfer->target, text));
}

static FrameId transfer_frame(Transfer *transfer, FrameId id)
{
	if (id_map_has(&transfer->frames, id))
		return id_map_get(&transfer->frames, id);

	Frame frame = g_array_index(transfer->dictionary->frames, Frame, id);
	StringId *strings[] = {&frame.name, &frame.file, &frame.module, &frame.build_id};

	for (guint i = 0; i < G_N_ELEMENTS(strings); i++)
		*strings[i] = transfer_string(transfer, *strings[i]);
	return id_map_set(&transfer->frames, id, profile_add_frame(transfer->target, &frame));
}

static StackId transfer_stack(Transfer *transfer, StackId id)
{
	if (id_map_has(&transfer->stacks, id))
		return id_map_get(&transfer->stacks, id);

	const StackNode *nodes = (StackNode *)transfer->dictionary->stacks->data;
	guint depth = 0;

	for (; !id_map_has(&transfer->stacks, id); id = nodes[id].caller) {
		if (depth == transfer->path->len)
			g_array_set_size(transfer->path, 2 * depth + 64);
		g_array_index(transfer->path, StackId, depth++) = id;
	}

	StackId stack = id_map_get(&transfer->stacks, id);

	while (depth--) {
		id = g_array_index(transfer->path, StackId, depth);
		stack = profile_add_call(transfer->target, stack,
					 transfer_frame(transfer, nodes[id].frame));
		id_map_set(&transfer->stacks, id, stack);
	}
	return stack;
}

/*
 * A day's totals do not fit in any cache, and one file's do. So samples are first added up by
 * their stored stack, for the first thread that has it. FALSE leaves the sample to the caller.
 */
static gboolean add_to_subtotal(Transfer *transfer, StackId stack, const Sample *sample)
{
	if (!id_map_has(&transfer->subtotal_of, stack)) {
		Subtotal first = {sample->labels, sample->pid, sample->tid, sample->event, 0, 0};

		id_map_set(&transfer->subtotal_of, stack, transfer->subtotals->len);
		g_array_append_val(transfer->subtotals, first);
	}

	Subtotal *sum = &g_array_index(transfer->subtotals, Subtotal,
				       id_map_get(&transfer->subtotal_of, stack));
	gint64 weight;
	guint32 count;

	if (sum->labels != sample->labels || sum->pid != sample->pid || sum->tid != sample->tid ||
	    sum->event != sample->event ||
	    __builtin_add_overflow(sum->weight, sample->weight, &weight) ||
	    __builtin_add_overflow(sum->count, sample->count, &count))
		return FALSE;
	sum->weight = weight;
	sum->count = count;
	return TRUE;
}

/* In the order of the stored stacks, which is also their order in memory. */
static void pass_on_subtotals(Transfer *transfer)
{
	for (StackId id = 0; id < transfer->subtotal_of.length; id++) {
		if (!id_map_has(&transfer->subtotal_of, id))
			continue;

		Subtotal sum = g_array_index(transfer->subtotals, Subtotal,
					     id_map_get(&transfer->subtotal_of, id));
		Sample sample = {transfer_stack(transfer, id),
				 sum.labels,
				 sum.pid,
				 sum.tid,
				 sum.event,
				 .weight = sum.weight,
				 .count = sum.count};

		profile_add_sample(transfer->target, &sample, NULL);
	}
}

void transfer_free(Transfer *transfer)
{
	if (!transfer)
		return;
	pass_on_subtotals(transfer);
	id_map_clear(&transfer->subtotal_of);
	g_array_unref(transfer->subtotals);
	merge_free(transfer->merge);
	id_map_clear(&transfer->strings);
	id_map_clear(&transfer->frames);
	id_map_clear(&transfer->stacks);
	g_array_unref(transfer->path);
	g_free(transfer);
}

/*
 * Asks for the memory that later samples will need, so that their cache misses overlap. Unless it
 * is inlined, GCC sees no effect in it and drops the call.
 */
G_ALWAYS_INLINE static inline void look_ahead(const Transfer *transfer, const Window *window)
{
	enum {
		NEAR = 12,
		FAR = 24
	};
	const Column *stacks = &window->columns[COLUMN_STACK];
	const IdMap *map = &transfer->subtotal_of;

	if (window->next + FAR >= window->length)
		return;

	StackId near = column_at(stacks, window->next + NEAR),
		far = column_at(stacks, window->next + FAR);

	if (far < map->length)
		__builtin_prefetch(&map->ids[far]);
	if (id_map_has(map, near))
		__builtin_prefetch(
			&g_array_index(transfer->subtotals, Subtotal, id_map_get(map, near)));
}

static gboolean needs_times(const Transfer *transfer, const Window *window)
{
	for (const Pass *pass = window->passes; pass < window->passes + window->pass_count; pass++)
		if (!selection_holds(transfer->selection, pass->from) ||
		    !selection_holds(transfer->selection, pass->to))
			return TRUE;
	return transfer->visit || profile_mode(transfer->target) == PROFILE_TIMED;
}

gboolean transfer_window(Transfer *transfer, Window *window, guint64 *count)
{
	const Dictionary *dictionary = transfer->dictionary;
	gboolean timed = needs_times(transfer, window);
	gboolean with_stacks = !(transfer->selection->drop & MERGE_DROP_STACKS);
	gboolean sums =
		with_stacks && !transfer->visit && profile_mode(transfer->target) == PROFILE_TOTALS;
	guint32 events[WINDOW_MAX_EVENTS];
	guint64 counters[EVENT_MAX_COUNTERS] = {0};

	for (guint i = 0; i < window->event_count; i++) {
		profile_add_event(transfer->target, &window->events[i]);
		events[i] = profile_add_event(dictionary->labels, &window->events[i]);
	}
	while (window->next < window->length) {
		Sample stored, sample;

		look_ahead(transfer, window);
		if (!window_next(window, dictionary, timed, &stored, counters) ||
		    (with_stacks && stored.stack >= dictionary->stacks->len))
			return FALSE;

		gboolean has_counters = window->events[stored.event].counter_count > 0;

		stored.event = events[stored.event];
		if ((timed && !selection_holds(transfer->selection, stored.wall)) ||
		    !merge_translate(transfer->merge, &stored, &sample))
			continue;
		*count += sample.count;
		if (sums && !has_counters && add_to_subtotal(transfer, stored.stack, &sample))
			continue;
		if (with_stacks)
			sample.stack = transfer_stack(transfer, stored.stack);
		if (transfer->visit)
			transfer->visit(transfer->context, &sample);
		else
			profile_add_sample(transfer->target, &sample, counters);
	}
	return TRUE;
}
