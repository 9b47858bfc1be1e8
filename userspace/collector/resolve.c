#include "collector/resolve.h"

#include "bpf/memory_types.h"
#include "collector/jit_frames.h"
#include "collector/tracker.h"

typedef struct {
	RuntimeSample sample; /* first, so that a sample is its question */
	const Capture *capture;
	const SampleHead *head;
} SleepQuestion;

static gboolean is_asleep(const RuntimeSample *sample)
{
	const SleepQuestion *question = (const SleepQuestion *)sample;

	return capture_wait_is_open(question->capture, question->head->source,
				    &question->head->wait);
}

/* They are left out if the kernel took the runtime for another file, or for another place. */
static void find_side_words(const RawStack *raw, const ProcessRuntime *runtime,
			    RuntimeSample *sample)
{
	const __u64 *word = raw_side_words(raw), *end = raw_user_words(raw);

	while (word < end && *word != runtime_owner_word(&runtime->entry))
		word += word_span(*word);
	if (++word >= end || WORD_TAG(*word) == TAG_OWNER)
		return;
	sample->side = word;
	while (word < end && WORD_TAG(*word) != TAG_OWNER)
		word += word_span(*word);
	sample->side_count = MIN(word, end) - sample->side;
}

/* Trampolines with a perf map stand in for the frames of an interpreter that is not attached. */
static gboolean is_missing(const ProcessRuntime *runtime, const SampleHead *head,
			   const GArray *frames)
{
	guint64 start = runtime->subject.bias + runtime->marker.address;

	for (guint i = 0; i < frames->len; i++) {
		const StackFrame *frame = &g_array_index(frames, StackFrame, i);

		if (frame->address - start >= runtime->marker.size)
			continue;

		const Mapping *caller =
			i + 1 < frames->len
				? space_find(head->process->space, frame[1].address, head->time)
				: NULL;

		return !caller || caller->object;
	}
	return FALSE;
}

/* TRUE if a runtime has news for the kernel. */
static gboolean read_runtimes(const Services *services, const SampleHead *head,
			      const WalkedStack *walked, RuntimeStack *stack)
{
	const ProcessRuntimes *runtimes = &head->process->state->runtimes;
	gboolean has_news = FALSE;

	runtime_stack_start(stack, walked->words, walked->count, walked->cut == CUT_NONE);
	for (guint i = 0; walked->count && i < runtimes->count; i++) {
		ProcessRuntime *runtime = runtimes->each[i];
		SleepQuestion question = {{.clocks = services->clocks,
					   .time = head->time,
					   .tid = head->tid,
					   .thread = head->thread,
					   .is_asleep = head->wait.task ? is_asleep : NULL},
					  services->capture,
					  head};

		if (runtime->progress != ATTACH_DONE) {
			stack->lacks_frames |= is_missing(runtime, head, stack->frames);
			continue;
		}
		if (capture_traits(services->capture, head->source).is_of_allocators &&
		    head->counters[2] == RANGE_OBJECT)
			question.sample.new_object_class = head->counters[0];
		if (walked->kernel_count < walked->count)
			question.sample.late_words = walked->words + walked->kernel_count;
		find_side_words(walked->raw, runtime, &question.sample);
		has_news |= process_runtime_read(runtime, &question.sample, stack);
	}
	return has_news;
}

void resolve_ahead(const Services *services, const SampleHead *head, const WalkedStack *walked,
		   RuntimeStack *scratch)
{
	/* What a waiting thread uses stays where it is. */
	if (!head->wait.task && head->process->state->runtimes.count &&
	    read_runtimes(services, head, walked, scratch))
		tracker_publish(services->tracker, head->process);
}

static void add_kernel_items(ResolvedStack *stack, const RawStack *raw)
{
	for (guint i = 0; i < raw->record.kernel_words; i++) {
		guint64 address = raw->words[i];

		/* PowerPC leaves in zeros and context markers, the highest 4,095 values. */
		if (address && address < (guint64)-4095)
			stack->items[stack->length++] =
				(StackItem){ITEM_KERNEL, .address = address - (i > 0)};
	}
}

/* The kernel stepped this frame by the rules of whatever it took the place of. */
static gboolean was_misread(const WalkedStack *walked, const Mapping *mapping, guint64 address)
{
	if (mapping->born <= walked->raw->record.generation ||
	    (mapping_is_generated(mapping) == ANSWER_READY && !mapping->is_replacement))
		return FALSE;
	for (guint i = 0; i < walked->kernel_count; i += word_span(walked->words[i]))
		if (walked->words[i] == address)
			return TRUE;
	return FALSE;
}

static StackItem item_at(const ProcessRuntimes *runtimes, const Mapping *mapping,
			 const StackFrame *frame)
{
	StackItem item = {ITEM_GENERATED, frame->plumbing, .address = frame->address};

	if (mapping_is_generated(mapping) == ANSWER_READY)
		return item;
	item.kind = ITEM_FILE;
	item.address = mapping_offset(mapping, frame->address);
	item.object = object_ref(mapping->object);
	for (guint i = 0; i < runtimes->count; i++)
		if (runtimes->each[i]->subject.object == item.object &&
		    runtimes->each[i]->progress == ATTACH_DONE &&
		    runtimes->each[i]->runtime->is_plumbing)
			item.runtime = runtimes->each[i]->runtime->kind;
	return item;
}

/* Returns why it stopped short, or CUT_NONE. */
static Truncation add_user_items(ResolvedStack *stack, const SampleHead *head,
				 const WalkedStack *walked, const GArray *frames)
{
	const Process *process = head->process;
	const Mapping *mapping = NULL;

	for (guint i = 0; i < frames->len; i++) {
		const StackFrame *frame = &g_array_index(frames, StackFrame, i);

		if (frame->words) /* no runtime has taken it */
			return CUT_RUNTIME;
		if (frame->place) {
			stack->items[stack->length++] = (StackItem){
				ITEM_PLACE, frame->plumbing, .place = place_ref(frame->place)};
			continue;
		}
		if (!mapping_holds(mapping, frame->address))
			mapping = space_find(process->space, frame->address, head->time);
		if (!mapping)
			return CUT_UNKNOWN_CODE;
		stack->items[stack->length++] = item_at(&process->state->runtimes, mapping, frame);
		if (was_misread(walked, mapping, frame->address))
			return CUT_STALE;
	}
	return CUT_NONE;
}

ResolvedStack *resolve(const Services *services, const SampleHead *head, const WalkedStack *walked,
		       RuntimeStack *scratch)
{
	enum walk_stop stop = walked->raw->record.stop;
	gboolean has_news = read_runtimes(services, head, walked, scratch);
	ResolvedStack *stack =
		resolved_stack_new(walked->raw->record.kernel_words + scratch->frames->len);

	add_kernel_items(stack, walked->raw);

	Truncation cut = add_user_items(stack, head, walked, scratch->frames);

	if (cut == CUT_STALE || (scratch->is_whole && cut != CUT_NONE))
		stack->cut = cut;
	else if (!scratch->is_whole)
		stack->cut = walked->cut == CUT_NONE ? CUT_RUNTIME : walked->cut;
	else if (scratch->lacks_frames)
		stack->cut = CUT_NO_RUNTIME;
	stack->unnamed = scratch->unnamed;
	stack->thread = g_steal_pointer(&scratch->thread);
	stack->cut_attributes = scratch->cut_attributes;
	stack->attributes = runtime_stack_take_attributes(scratch);
	jit_frames_walked(services->jit, head, walked->words, walked->count);
	if (walked->cut == CUT_UNKNOWN_CODE && !walked->count)
		tracker_rescan(services->tracker, head->process);
	if (has_news || stop == WALK_NO_PROCESS || stop == WALK_NO_MAPPING)
		tracker_publish(services->tracker, head->process);
	return stack;
}
