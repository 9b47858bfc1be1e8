#include "collector/queue.h"

#include "collector/go_heaps.h"
#include "collector/heap_finder.h"
#include "collector/heap_probes.h"
#include "collector/held.h"
#include "collector/intake.h"
#include "collector/jit_frames.h"
#include "collector/parked.h"
#include "collector/resolve.h"
#include "collector/tracker.h"
#include "collector/unwind.h"

/* A hot probe's first hits, each with a copy of its stack, outrun the worker's rules. */
#define BURST_FACTOR 8
/* Enough to make a batch worth its wake-ups, and too few to fill the queue. */
#define MAX_BATCH 128
#define FOUND_A_SWEEP 1024

/* What a sample waits for. */
typedef enum {
	AWAITS_PROCESS, /* its mappings and its runtimes */
	AWAITS_RULES,
	AWAITS_BATCH, /* its names have not been asked for: one batch costs less than several */
	AWAITS_NAMES,
	AWAITS_NOTHING,
} Awaited;

typedef struct {
	GList link;
	Awaited awaits;
	SampleHead head;
	guint64 arrived;  /* from which its deadlines count */
	gsize bytes;	  /* as last counted */
	HeldStack *entry; /* where its stack goes, if it is charged later */
	Origin *origin;	  /* likewise, if it is of memory in a live set */
	/* Up to AWAITS_RULES. */
	RawStack *raw;
	Unwinder *unwinder;
	guint read_ahead; /* how many of its words the runtimes have seen */
	GStrv attributes; /* of a parked goroutine, or NULL */
	guint cut_attributes;
	/* From then on. */
	ResolvedStack *stack;
} Flight;

struct Queue {
	const Services *services;
	Emitter *emitter;
	Held *held;
	Parked *parked;
	Gauges *gauges;
	RuntimeStack scratch;
	GQueue waiting[AWAITS_NOTHING];
	gsize bytes, max_bytes;
	guint found_in_sweep;
	gboolean is_sweep_cut, is_last_sweep;
	guint64 stopped; /* when sampling was, or 0 */
	QueueCounts counts;
};

static ParkedTaker take_parked;

Queue *queue_new(const Services *services, Emitter *emitter)
{
	Queue *queue = g_new0(Queue, 1);

	queue->services = services;
	queue->emitter = emitter;
	queue->held = held_new(services);
	queue->parked = parked_new(services, take_parked, queue);
	queue->gauges = gauges_new(services);
	queue->max_bytes = services->policy.memory.queue;
	if (capture_is_unbounded(services->capture) && !services->policy.bounds_rates)
		queue->max_bytes *= BURST_FACTOR;
	runtime_stack_init(&queue->scratch);
	return queue;
}

static void flight_free(Queue *queue, Flight *flight)
{
	if (flight->entry)
		held_give(queue->held, flight->entry, NULL);
	origin_unref(flight->origin);
	unwinder_free(flight->unwinder);
	g_free(flight->raw);
	g_strfreev(flight->attributes);
	resolved_stack_unref(flight->stack);
	sample_head_clear(&flight->head);
	g_free(flight);
}

void queue_free(Queue *queue)
{
	if (!queue)
		return;
	for (Awaited awaited = 0; awaited < AWAITS_NOTHING; awaited++)
		while (queue->waiting[awaited].head)
			flight_free(queue, g_queue_pop_head_link(&queue->waiting[awaited])->data);
	held_free(queue->held);
	parked_free(queue->parked);
	gauges_free(queue->gauges);
	runtime_stack_clear(&queue->scratch);
	g_free(queue);
}

static guint64 age_of(const Queue *queue, const Flight *flight)
{
	return tracker_time(queue->services->tracker) - flight->arrived;
}

/* `least` is how urgent it is whatever its age. */
static Urgency urgency_of(const Queue *queue, const Flight *flight, Urgency least)
{
	const Policy *policy = &queue->services->policy;
	guint64 age = age_of(queue, flight);
	guint64 deadline = flight->awaits == AWAITS_PROCESS ? policy->deadlines.runtime
			   : flight->awaits == AWAITS_RULES ? policy->deadlines.rules
							    : policy->deadlines.any_names;

	if (age > deadline)
		return URGENCY_NOW;
	return MAX(least, age > policy->deadlines.debug_names ? URGENCY_SOON : URGENCY_NONE);
}

static Awaited await_process(Queue *queue, Flight *flight, Urgency urgency)
{
	enum walk_stop stop = flight->raw->record.stop;

	if (stop == WALK_NO_USER_STACK || stop >= WALK_32_BIT ||
	    tracker_is_ready(queue->services->tracker, flight->head.process))
		return AWAITS_RULES;
	return urgency == URGENCY_NOW ? AWAITS_RULES : AWAITS_PROCESS;
}

static Awaited await_rules(Queue *queue, Flight *flight, Urgency urgency)
{
	const Services *services = queue->services;
	const SampleHead *head = &flight->head;
	gboolean can_wait = urgency != URGENCY_NOW &&
			    age_of(queue, flight) <= services->policy.deadlines.runtime;
	WalkedStack walked;

	if (can_wait && head->has_user_stack && process_is_stalled(head->process))
		return AWAITS_RULES;

	gboolean is_walked =
		unwind(services, head, flight->raw, urgency, &flight->unwinder, &walked);
	ResolvedStack *stack = is_walked ? resolve(services, head, &walked, &queue->scratch) : NULL;
	gboolean is_stalled = head->has_user_stack && process_is_stalled(head->process);

	if (!is_walked && walked.count > flight->read_ahead) {
		resolve_ahead(services, head, &walked, &queue->scratch);
		flight->read_ahead = walked.count;
	}
	if (is_walked || (is_stalled && can_wait))
		g_clear_pointer(&flight->unwinder, unwinder_free);
	/* A read has failed that would not have, so start again once the process answers. */
	if (!is_walked || (is_stalled && can_wait)) {
		resolved_stack_unref(stack);
		return AWAITS_RULES;
	}
	if (is_stalled && stack->cut != CUT_NONE)
		stack->cut = CUT_STALLED;
	g_clear_pointer(&flight->raw, g_free);
	flight->stack = stack;
	stack->attributes = stack->attributes ?: g_steal_pointer(&flight->attributes);
	stack->cut_attributes += flight->cut_attributes;
	if (flight->entry)
		parked_note_wait(queue->parked, head, stack);
	if (urgency == URGENCY_NOW || flight->entry || flight->origin ||
	    queue->waiting[AWAITS_BATCH].length >= MAX_BATCH)
		return AWAITS_NAMES;
	symbolize_generated(services, head, stack, URGENCY_NONE);
	return AWAITS_BATCH;
}

static Awaited await_names(Queue *queue, Flight *flight, Urgency urgency)
{
	Symbolizer *symbolizer = emitter_symbolizer(queue->emitter, &flight->head);
	NamedStack named;

	if ((flight->entry || flight->origin) &&
	    !symbolize_generated(queue->services, &flight->head, flight->stack, urgency))
		return AWAITS_NAMES;
	if (flight->origin) {
		origin_give(flight->origin, g_steal_pointer(&flight->stack));
	} else if (flight->entry) {
		held_give(queue->held, g_steal_pointer(&flight->entry),
			  g_steal_pointer(&flight->stack));
	} else if (symbolizer) {
		if (!symbolize(symbolizer, &flight->head, flight->stack, urgency, &named))
			return AWAITS_NAMES;
		emit(queue->emitter, &flight->head, &named);
	}
	return AWAITS_NOTHING;
}

static gsize size_of(const Flight *flight)
{
	return sizeof(*flight) +
	       (flight->raw ? flight->raw->size : flight->stack->length * sizeof(StackItem));
}

/* Takes a sample as far as it can go. `from` is the list that it is in, or AWAITS_NOTHING. */
static void advance(Queue *queue, Flight *flight, Awaited from, Urgency least)
{
	if (flight->awaits == AWAITS_BATCH)
		flight->awaits = AWAITS_NAMES;
	if (flight->awaits == AWAITS_PROCESS)
		flight->awaits = await_process(queue, flight, urgency_of(queue, flight, least));
	if (flight->awaits == AWAITS_RULES)
		flight->awaits = await_rules(queue, flight, urgency_of(queue, flight, least));
	if (flight->awaits == AWAITS_NAMES)
		flight->awaits = await_names(queue, flight, urgency_of(queue, flight, least));
	if (flight->awaits != from && from != AWAITS_NOTHING)
		g_queue_unlink(&queue->waiting[from], &flight->link);
	queue->bytes -= flight->bytes;
	if (flight->awaits == AWAITS_NOTHING) {
		flight_free(queue, flight);
		return;
	}
	if (flight->awaits != from)
		g_queue_push_tail_link(&queue->waiting[flight->awaits], &flight->link);
	flight->bytes = size_of(flight);
	queue->bytes += flight->bytes;
}

static void launch(Queue *queue, const Flight *model, Urgency least)
{
	Flight *flight = g_memdup2(model, sizeof(*model));

	flight->link.data = flight;
	flight->arrived = tracker_time(queue->services->tracker);
	advance(queue, flight, AWAITS_NOTHING, least);
}

static void launch_charges(Queue *queue, Urgency least)
{
	Flight flight = {.awaits = AWAITS_NAMES};

	while ((flight.stack = held_take_charge(queue->held, &flight.head))) {
		if (parked_is_idle_thread(queue->parked, &flight.head, flight.stack)) {
			queue->counts.idle += !flight.head.is_repeat;
			sample_head_clear(&flight.head);
			resolved_stack_unref(flight.stack);
		} else {
			launch(queue, &flight, least);
		}
	}
	while ((flight.stack = gauges_take_charge(queue->gauges, &flight.head)))
		launch(queue, &flight, least);
}

/* Gives up on names before stacks, and on the oldest samples first. */
static void keep_to_bound(Queue *queue)
{
	launch_charges(queue, URGENCY_NONE);
	for (Awaited awaited = AWAITS_NOTHING; awaited-- > 0;) {
		while (queue->bytes > queue->max_bytes && queue->waiting[awaited].head) {
			advance(queue, queue->waiting[awaited].head->data, awaited, URGENCY_NOW);
			launch_charges(queue, URGENCY_NOW);
			queue->counts.hurried++;
		}
	}
}

static void take_parked(void *context, SampleHead *head, RawStack *raw, RuntimeStack *labels)
{
	Flight flight = {.awaits = AWAITS_RULES, .head = *head, .raw = raw};

	flight.attributes = runtime_stack_take_attributes(labels);
	flight.cut_attributes = labels->cut_attributes;
	launch(context, &flight, URGENCY_NONE);
	keep_to_bound(context);
}

int queue_parked_fd(const Queue *queue)
{
	return parked_fd(queue->parked);
}

void queue_look_at_parked(Queue *queue)
{
	parked_look(queue->parked);
}

static void take_sample(Queue *queue, const struct sample_record *record, gsize size)
{
	Flight flight = {.awaits = AWAITS_PROCESS};
	gboolean is_waker = capture_traits(queue->services->capture, record->source).is_waker;

	flight.raw = intake(queue->services, record, size, &flight.head);
	if (!flight.raw) {
		queue->counts.excluded +=
			!is_waker && !capture_is_boost(queue->services->capture, record->source);
		return;
	}
	if (capture_traits(queue->services->capture, record->source).is_gauge)
		flight.origin = gauges_add(queue->gauges, &flight.head);
	if (flight.head.wait.task)
		flight.entry = held_begin_wait(queue->held, &flight.head);
	if (is_waker &&
	    !(flight.entry = held_begin_waker(queue->held, &flight.head, &record->wait))) {
		sample_head_clear(&flight.head);
		g_free(flight.raw);
		return;
	}
	launch(queue, &flight, URGENCY_NONE);
}

void queue_take(void *context, const void *record, gsize size)
{
	Queue *queue = context;
	const Services *services = queue->services;
	const JitRecordHeader *header = record;

	if (header->type == RECORD_SAMPLE)
		take_sample(queue, record, size);
	else if (header->type == RECORD_MEMORY_CHANGE)
		gauges_apply(queue->gauges, record);
	else if (header->type == RECORD_WAIT_END)
		held_end_wait(queue->held, record);
	else
		jit_frames_record(
			services->jit,
			tracker_find(services->tracker, (pid_t)header->pid, header->time, NULL),
			record, size);
	keep_to_bound(queue);
}

static void resume(Queue *queue, Awaited awaited, Urgency least)
{
	for (GList *link = queue->waiting[awaited].head, *next; link; link = next) {
		next = link->next;
		advance(queue, link->data, awaited, least);
	}
	launch_charges(queue, least);
}

void queue_resume_walks(Queue *queue)
{
	resume(queue, AWAITS_RULES, URGENCY_NONE);
	resume(queue, AWAITS_PROCESS, URGENCY_NONE);
	/* A brief recording may only now have shown that a process has goroutines. */
	if (queue->stopped)
		parked_stop(queue->parked, queue->stopped);
}

void queue_ask_names(Queue *queue)
{
	resume(queue, AWAITS_BATCH, URGENCY_NONE);
}

void queue_resume_names(Queue *queue)
{
	resume(queue, AWAITS_NAMES, URGENCY_NONE);
	queue_ask_names(queue);
}

void queue_hurry(Queue *queue)
{
	for (Awaited awaited = 0; awaited < AWAITS_NOTHING; awaited++)
		resume(queue, awaited, URGENCY_NOW);
}

static gboolean take_found(void *context, const struct sample_record *record, gsize size)
{
	Queue *queue = context;

	queue->counts.found++;
	queue_take(queue, record, size);
	if (queue->is_last_sweep ||
	    (queue->bytes < queue->max_bytes / 2 && ++queue->found_in_sweep < FOUND_A_SWEEP))
		return TRUE;
	queue->is_sweep_cut = TRUE;
	return FALSE;
}

static void take_bucket(void *context, const SampleHead *head, ResolvedStack *stack)
{
	Queue *queue = context;

	queue->counts.found++;
	if (capture_traits(queue->services->capture, head->source).is_gauge) {
		Origin *origin = gauges_add(queue->gauges, head);

		origin_give(origin, resolved_stack_ref(stack));
		origin_unref(origin);
		return;
	}
	launch(queue,
	       &(Flight){.awaits = AWAITS_NAMES,
			 .head = sample_head_copy(head),
			 .stack = resolved_stack_ref(stack)},
	       URGENCY_NONE);
	keep_to_bound(queue);
}

void queue_read_heaps(Queue *queue, gboolean is_tick)
{
	heap_finder_search(queue->services->heap_finder, is_tick, FALSE);
	heap_probes_review(queue->services->heap_probes, queue->gauges);
	go_heaps_read(queue->services->go_heaps, &(GoSink){queue->gauges, take_bucket, queue});
}

void queue_read_last_heaps(Queue *queue)
{
	go_heaps_read_last(queue->services->go_heaps, &(GoSink){queue->gauges, take_bucket, queue});
}

void queue_tick_gauges(Queue *queue)
{
	gauges_tick(queue->gauges);
	keep_to_bound(queue);
}

void queue_sweep(Queue *queue)
{
	const Services *services = queue->services;

	queue->is_sweep_cut = FALSE;
	for (guint id = 0; id < capture_source_count(services->capture); id++) {
		queue->found_in_sweep = 0;
		capture_find_waits(services->capture, id, services->guard, take_found, queue);
	}
	if (!queue->is_last_sweep)
		held_sweep(queue->held, FALSE);
	keep_to_bound(queue);
}

void queue_finish_sweep(Queue *queue)
{
	queue->is_last_sweep = TRUE;
	if (queue->is_sweep_cut)
		queue_sweep(queue);
}

void queue_charge_waits(Queue *queue)
{
	parked_look(queue->parked);
	held_sweep(queue->held, TRUE);
	keep_to_bound(queue);
}

void queue_preview_waits(Queue *queue, guint64 now)
{
	held_preview(queue->held, now);
	keep_to_bound(queue);
}

void queue_stop(Queue *queue, guint64 time)
{
	queue->stopped = time;
	parked_stop(queue->parked, time);
	held_stop(queue->held, time);
	gauges_stop(queue->gauges, time);
	launch_charges(queue, URGENCY_NONE);
}

static guint64 oldest_before(const Queue *queue, Awaited end, guint64 time)
{
	for (Awaited awaited = 0; awaited < end; awaited++)
		for (const GList *link = queue->waiting[awaited].head; link; link = link->next)
			time = MIN(time, ((const Flight *)link->data)->head.time);
	return time;
}

guint64 queue_oldest(const Queue *queue, guint64 time)
{
	return oldest_before(queue, AWAITS_NOTHING, time);
}

guint64 queue_oldest_unwalked(const Queue *queue, guint64 time)
{
	return oldest_before(queue, AWAITS_BATCH, time);
}

QueueCounts queue_counts(const Queue *queue)
{
	QueueCounts counts = queue->counts;

	counts.gauges = gauges_counts(queue->gauges);
	counts.unended = held_unended(queue->held);
	return counts;
}
