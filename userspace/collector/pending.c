#include "collector/pending.h"

Pending *pending_new(const struct sample_record *record, gsize size, Process *process)
{
	Pending *pending = g_new0(Pending, 1);

	pending->link.data = pending;
	pending->process = process_ref(process);
	pending->record = *record;
	pending->body_size = size - sizeof(*record);
	pending->body = memcpy(g_malloc(pending->body_size + 1), record + 1, pending->body_size);
	pending->cut = CUT_NONE;
	return pending;
}

static void item_clear(void *data)
{
	Item *item = data;

	if (item->kind == ITEM_FILE)
		object_unref(item->object);
	else if (item->kind == ITEM_PLACE)
		place_unref(item->place);
}

void pending_free(Pending *pending)
{
	g_clear_pointer(&pending->items, g_array_unref);
	g_free(pending->body);
	process_unref(pending->process);
	g_free(pending);
}

gsize pending_size(const Pending *pending)
{
	return sizeof(*pending) + pending->body_size +
	       (pending->items ? pending->items->len * sizeof(Item) : 0);
}

typedef struct {
	RuntimeStack stack; /* first, so that a stack is its builder */
	Pending *pending;
	const Mapping *mapping; /* the last one found */
	Truncation cut;
} Builder;

/* The kernel stepped this frame by the rules of whatever it took the place of. */
static gboolean was_misread(const Pending *pending, const Mapping *mapping, guint64 address)
{
	const __u64 *words = pending_user_words(pending);

	if (pending->record.stop == WALK_32_BIT) /* it stepped none */
		return FALSE;
	if (mapping->born <= pending->record.generation ||
	    (mapping_is_generated(mapping) == ANSWER_READY && !mapping->is_replacement))
		return FALSE;
	for (guint i = 0; i < pending->record.user_words; i += word_span(words[i]))
		if (words[i] == address)
			return TRUE;
	return FALSE;
}

static void add_address(RuntimeStack *stack, guint64 address, Plumbing plumbing)
{
	Builder *builder = (Builder *)stack;
	Pending *pending = builder->pending;
	Item item = {ITEM_GENERATED, plumbing, address, {NULL}};

	if (builder->cut != CUT_NONE)
		return;
	if (!mapping_holds(builder->mapping, address))
		builder->mapping =
			space_find(pending->process->space, address, pending->record.time);
	if (!builder->mapping) {
		builder->cut = CUT_UNKNOWN_CODE;
		return;
	}
	if (mapping_is_generated(builder->mapping) != ANSWER_READY) {
		item.kind = ITEM_FILE;
		item.address = mapping_offset(builder->mapping, address);
		item.object = object_ref(builder->mapping->object);
	}
	g_array_append_val(pending->items, item);
	if (was_misread(pending, builder->mapping, address))
		builder->cut = CUT_STALE;
}

static void add_place(RuntimeStack *stack, Place *place, Plumbing plumbing)
{
	Builder *builder = (Builder *)stack;

	if (builder->cut == CUT_NONE)
		g_array_append_vals(builder->pending->items,
				    &(Item){ITEM_PLACE, plumbing, .place = place_ref(place)}, 1);
}

static void add_kernel_items(Pending *pending)
{
	for (guint i = 0; i < pending->record.kernel_words; i++) {
		guint64 address = pending->body[i];

		/* PowerPC leaves in zeros and context markers, the highest 4,095 values. */
		if (address && address < (guint64)-4095)
			g_array_append_vals(pending->items,
					    &(Item){ITEM_KERNEL, .address = address - (i > 0)}, 1);
	}
}

typedef struct {
	RuntimeSample sample; /* first, so that a sample is its reading */
	const Pending *pending;
} SampleReading;

static gboolean is_asleep(const RuntimeSample *sample)
{
	const Pending *pending = ((const SampleReading *)sample)->pending;

	return waits_is_open(pending->wait.kernel, &pending->record.wait);
}

void pending_itemize(Pending *pending, const __u64 *words, guint count, void *state)
{
	const struct sample_record *record = &pending->record;
	Builder builder = {
		{add_address, add_place, pending->cut == CUT_NONE, 0}, pending, NULL, CUT_NONE};

	pending->items =
		g_array_sized_new(FALSE, FALSE, sizeof(Item), record->kernel_words + count);
	g_array_set_clear_func(pending->items, item_clear);
	add_kernel_items(pending);
	if (pending->runtime) {
		SampleReading reading = {{pending->body + record->kernel_words, words,
					  record->side_words, count, record->time, record->tid,
					  pending->wait.kernel ? is_asleep : NULL},
					 pending};

		pending->runtime->read(state, &reading.sample, &builder.stack);
	}
	for (guint i = 0; !pending->runtime && i < count; i += word_span(words[i])) {
		if (!WORD_TAG(words[i]))
			add_address(&builder.stack, words[i], PLUMBING_NO);
		else if (WORD_TAG(words[i]) != TAG_SP && builder.cut == CUT_NONE)
			builder.cut = CUT_RUNTIME;
	}
	if (builder.stack.is_whole)
		pending->cut = CUT_NONE;
	else if (pending->cut == CUT_NONE)
		pending->cut = CUT_RUNTIME;
	if (builder.cut != CUT_NONE && (pending->cut == CUT_NONE || builder.cut == CUT_STALE))
		pending->cut = builder.cut;
	pending->unnamed_by_runtime = builder.stack.unnamed;
	g_clear_pointer(&pending->body, g_free);
	pending->body_size = 0;
}
