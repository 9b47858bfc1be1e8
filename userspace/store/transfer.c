#include "store/transfer.h"

#include "profile/id_map.h"

struct Transfer {
	Dictionary *dictionary;
	const Selection *selection;
	Profile *target;
	StoreVisit visit;
	void *context;
	Merge *merge; /* of labels and events; it also applies the matchers */
	IdMap strings, frames, stacks;
	GArray *path; /* StackIds on their way to being translated */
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
	id_map_set(&transfer->stacks, 0, 0);
	return transfer;
}

void transfer_free(Transfer *transfer)
{
	if (!transfer)
		return;
	merge_free(transfer->merge);
	id_map_clear(&transfer->strings);
	id_map_clear(&transfer->frames);
	id_map_clear(&transfer->stacks);
	g_array_unref(transfer->path);
	g_free(transfer);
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
	guint32 events[WINDOW_MAX_EVENTS];
	guint64 counters[EVENT_MAX_COUNTERS] = {0};

	for (guint i = 0; i < window->event_count; i++) {
		profile_add_event(transfer->target, &window->events[i]);
		events[i] = profile_add_event(dictionary->labels, &window->events[i]);
	}
	while (window->next < window->length) {
		Sample stored, sample;

		if (!window_next(window, dictionary, timed, &stored, counters) ||
		    (with_stacks && stored.stack >= dictionary->stacks->len))
			return FALSE;
		stored.event = events[stored.event];
		if ((timed && !selection_holds(transfer->selection, stored.wall)) ||
		    !merge_translate(transfer->merge, &stored, &sample))
			continue;
		if (with_stacks)
			sample.stack = transfer_stack(transfer, stored.stack);
		if (transfer->visit)
			transfer->visit(transfer->context, &sample);
		else
			profile_add_sample(transfer->target, &sample, counters);
		*count += sample.count;
	}
	return TRUE;
}
