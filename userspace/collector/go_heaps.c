#include "collector/go_heaps.h"

#include <poll.h>

#include "bpf/memory_types.h"
#include "collector/heap_finder.h"
#include "collector/intake.h"
#include "collector/process_state.h"
#include "process/procfs.h"
#include "process/table.h"
#include "runtime/go/buckets.h"

/* Reading takes at most 1/50 of the time, and in the agent half as much. */
#define READING_SHARE 50
/* On a cgroup or the host, reading gives way to the rest of the loop after so much. */
#define SLICE (50 * MILLISECOND)
#define NEW_BUCKETS_A_SLICE 16384
/* The last reading waits so long for files. */
#define LAST_TIME (5 * SECOND)
#define TOO_LARGE \
	"is a Go program whose heap profile has more stacks than there is room for, so its heap is not seen"
#define FIRST_WITH_DEEP_STACKS 23

/* What has been given of one bucket. */
typedef struct {
	guint64 allocated, live;
} GivenBucket;

#define BUCKET_BYTES (sizeof(GoHeapBucket) + sizeof(GivenBucket))

typedef struct {
	Process *process;
	Mapping code; /* it holds the object */
	Vetting vetting;
	guint depth_limit;
	GoBuckets heap; /* with no buckets until the file is known */
	GArray *given;
	guint64 round;	      /* the last that it has had its turn in */
	gboolean counts_past; /* its first reading is all news */
	gboolean was_read;
} GoHeap;

struct GoHeaps {
	const Services *services;
	gboolean is_family;
	GQueue each;   /* in the order of their turns */
	gsize buckets; /* of all */
	guint64 due;
	guint64 round, round_due;
};

typedef enum {
	TURN_DONE,
	TURN_UNFINISHED,
	TURN_LAST, /* there is nothing more to do with that process */
} Turn;

static guint bucket_count(const GoHeap *heap)
{
	return heap->given ? heap->heap.buckets->len : 0;
}

static void drop_buckets(GoHeaps *heaps, GoHeap *heap)
{
	heaps->buckets -= bucket_count(heap);
	g_clear_pointer(&heap->heap.buckets, g_array_unref);
	g_clear_pointer(&heap->given, g_array_unref);
	heap->was_read = heap->counts_past = FALSE;
}

static void heap_free(GoHeaps *heaps, GoHeap *heap)
{
	drop_buckets(heaps, heap);
	vetting_clear(&heap->vetting);
	process_unref(heap->process);
	object_unref(heap->code.object);
	g_free(heap);
}

GoHeaps *go_heaps_new(const Services *services)
{
	GoHeaps *heaps = g_new0(GoHeaps, 1);

	heaps->services = services;
	heaps->is_family = target_is_family(&services->config->target);
	heaps->round = 1;
	return heaps;
}

void go_heaps_free(GoHeaps *heaps)
{
	while (heaps && heaps->each.length)
		heap_free(heaps, g_queue_pop_head(&heaps->each));
	g_free(heaps);
}

void go_heaps_add(GoHeaps *heaps, Process *process, const Mapping *mapping)
{
	HeapSight *sight = &process->state->heap_sight;
	GoHeap heap = {process, *mapping,
		       .counts_past = process->was_seen_starting &&
				      (heaps->is_family || !sight->was_found)};

	for (const GList *link = heaps->each.head; link; link = link->next)
		if (((GoHeap *)link->data)->process == process &&
		    ((GoHeap *)link->data)->code.object == mapping->object)
			return;
	sight->was_found = TRUE;
	process_ref(process);
	object_ref(mapping->object);
	g_queue_push_tail(&heaps->each, g_memdup2(&heap, sizeof(heap)));
}

void go_heaps_note_file(GoHeaps *heaps, Process *process, const Mapping *mapping)
{
	if (unseen_heaps_are_sought(heaps->services->unseen_heaps) &&
	    object_go(mapping->object, &(GoProgram){0}) != ANSWER_NONE)
		go_heaps_add(heaps, process, mapping);
}

static void tell(const GoHeaps *heaps, const GoHeap *heap, const char *meaning)
{
	unseen_heaps_tell(heaps->services->unseen_heaps, object_path(heap->code.object), meaning);
}

static Answer locate(const GoHeaps *heaps, GoHeap *heap)
{
	static const char *const names[] = {"runtime.mbuckets", "runtime.MemProfileRate",
					    "runtime.main"};
	Object *object = heap->code.object;
	Symbol symbols[G_N_ELEMENTS(names)];
	GoProgram program;
	Answer answer = object_go(object, &program);

	if (answer != ANSWER_READY)
		return answer;
	for (gsize i = 0; i < G_N_ELEMENTS(names); i++) {
		Answer own = object_symbol(object, names[i], &symbols[i]);

		answer = own == ANSWER_READY ? answer : own;
	}
	if (answer == ANSWER_NONE)
		tell(heaps, heap, "is a Go program without symbols, so its heap is not seen");
	if (answer != ANSWER_READY)
		return answer;

	guint64 bias =
		heap->code.start + symbols[2].offset - heap->code.offset - symbols[2].address;

	heap->heap = (GoBuckets){bias + symbols[0].address, bias + symbols[1].address,
				 .buckets = g_array_new(FALSE, FALSE, sizeof(GoHeapBucket))};
	heap->given = g_array_new(FALSE, TRUE, sizeof(GivenBucket));
	heap->depth_limit = program.minor < FIRST_WITH_DEEP_STACKS ? 32 : 128;
	heap->process->state->heap_sight.has_sampler = heap->process->is_kept = TRUE;
	return ANSWER_READY;
}

static ResolvedStack *stack_of(const GoHeap *heap, const GoHeapBucket *bucket, const guint64 *calls)
{
	ResolvedStack *stack = resolved_stack_new(bucket->depth);

	stack->has_inlined_items = TRUE;
	for (guint i = 0; i < bucket->depth && mapping_holds(&heap->code, calls[i] - 1); i++)
		stack->items[stack->length++] =
			(StackItem){ITEM_FILE, .address = mapping_offset(&heap->code, calls[i] - 1),
				    .object = object_ref(heap->code.object)};
	if (stack->length < bucket->depth || bucket->depth == heap->depth_limit)
		stack->cut = CUT_RUNTIME;
	return stack;
}

static gboolean has_news(SourceTraits traits, const GoHeapBucket *bucket, const GivenBucket *given)
{
	return traits.is_of_allocators && (traits.is_gauge ? bucket->live != given->live
							   : bucket->allocated > given->allocated);
}

static void give_bucket(const GoHeaps *heaps, GoHeap *heap, guint index, const guint64 *calls,
			SampleHead *head, const GoSink *sink)
{
	const GoHeapBucket *bucket = &g_array_index(heap->heap.buckets, GoHeapBucket, index);
	GivenBucket *given = &g_array_index(heap->given, GivenBucket, index);
	ResolvedStack *stack = stack_of(heap, bucket, calls);

	memcpy(head->counters, &(struct sampled_range){bucket->address, 1, RANGE_BLOCK},
	       sizeof(struct sampled_range));
	for (head->source = 0; head->source < capture_source_count(heaps->services->capture);
	     head->source++) {
		SourceTraits traits = capture_traits(heaps->services->capture, head->source);

		head->weight =
			traits.is_gauge ? bucket->live : bucket->allocated - given->allocated;
		if (has_news(traits, bucket, given))
			sink->take(sink->context, head, stack);
	}
	resolved_stack_unref(stack);
	given->allocated = MAX(given->allocated, bucket->allocated);
	given->live = bucket->live;
}

/* A new array of the indexes of the buckets that have something to give. */
static GArray *list_changed(const GoHeaps *heaps, GoHeap *heap)
{
	const Capture *capture = heaps->services->capture;
	GArray *changed = g_array_new(FALSE, FALSE, sizeof(guint));

	g_array_set_size(heap->given, heap->heap.buckets->len);
	for (guint i = 0; i < heap->given->len; i++) {
		const GoHeapBucket *bucket = &g_array_index(heap->heap.buckets, GoHeapBucket, i);
		GivenBucket *given = &g_array_index(heap->given, GivenBucket, i);
		gboolean is_changed = FALSE;

		if (!heap->was_read && !heap->counts_past)
			given->allocated = bucket->allocated;
		for (guint id = 0; id < capture_source_count(capture); id++)
			is_changed |= has_news(capture_traits(capture, id), bucket, given);
		if (is_changed)
			g_array_append_val(changed, i);
	}
	return changed;
}

static gboolean make_head(const GoHeaps *heaps, GoHeap *heap, SampleHead *head)
{
	const Services *services = heaps->services;

	if (heaps->is_family)
		return intake_unsampled(services, heap->process->pid, head);

	guint64 now = clocks_now(services->clocks);

	*head = (SampleHead){process_ref(heap->process),
			     process_labels_ref(heap->vetting.labels),
			     heap->process->pid,
			     .time = now,
			     .count = 1,
			     .wall = clocks_wall(services->clocks, now)};
	g_strlcpy(head->thread, head->labels->name, sizeof(head->thread));
	return TRUE;
}

/*
 * All at once, or a snapshot would show a part. Stacks are read each time, since a large program's
 * would take megabytes.
 */
static Turn give_buckets(const GoHeaps *heaps, GoHeap *heap, const GoSink *sink)
{
	SampleHead head;

	if (!make_head(heaps, heap, &head))
		return heap->process->ended ? TURN_LAST : TURN_DONE;
	head.has_user_stack = TRUE;

	g_autoptr(GArray) changed = list_changed(heaps, heap);

	for (guint first = 0; first < changed->len; first += GO_CALLS_A_READ) {
		const guint *indexes = &g_array_index(changed, guint, first);
		guint count = MIN(changed->len - first, GO_CALLS_A_READ);
		g_autofree guint64 *calls =
			go_buckets_read_calls(&heap->heap, heap->process, indexes, count);

		for (guint i = 0, at = 0; calls && i < count; i++) {
			give_bucket(heaps, heap, indexes[i], calls + at, &head, sink);
			at += g_array_index(heap->heap.buckets, GoHeapBucket, indexes[i]).depth;
		}
	}
	sample_head_clear(&head);
	heap->was_read = TRUE;
	return TURN_DONE;
}

static GoHeapReading read_buckets(GoHeaps *heaps, GoHeap *heap)
{
	guint before = bucket_count(heap);
	GoHeapReading reading = go_buckets_read(&heap->heap, heap->process,
						heaps->is_family ? G_MAXUINT : NEW_BUCKETS_A_SLICE);

	heaps->buckets += bucket_count(heap) - before;
	return reading;
}

/* What was given of a process that lives on would never be taken back. */
static void withdraw(GoHeaps *heaps, GoHeap *heap, const GoSink *sink)
{
	if (!heaps->is_family && heap->given && heap->given->len &&
	    procfs_is_alive(heap->process->pid) && !heap->process->ended)
		gauges_forget_heap(sink->gauges, heap->process);
	drop_buckets(heaps, heap);
}

/* Of the many brief processes on a host, one that has ended unread is not worth a word. */
static gboolean is_unreadable(const GoHeaps *heaps, const GoHeap *heap, gboolean is_last)
{
	if (heap->was_read)
		return FALSE;
	if (heaps->is_family)
		return is_last || heap->process->ended;
	return !process_is_stalled(heap->process) && procfs_live_thread(heap->process->pid) &&
	       !heap->process->ended;
}

static Turn take_turn(GoHeaps *heaps, GoHeap *heap, gboolean is_last, const GoSink *sink)
{
	Standing standing = heaps->is_family ? STANDING_ADMITTED
					     : heap_finder_vet(heaps->services->heap_finder,
							       heap->process, &heap->vetting);

	if (standing != STANDING_ADMITTED) {
		withdraw(heaps, heap, sink);
		return standing == STANDING_GONE ? TURN_LAST : TURN_DONE;
	}

	Answer answer = heap->given ? ANSWER_READY : locate(heaps, heap);

	if (answer == ANSWER_PENDING)
		return TURN_UNFINISHED;
	if (answer != ANSWER_READY)
		return answer == ANSWER_NONE || heaps->is_family ? TURN_LAST : TURN_DONE;

	switch (read_buckets(heaps, heap)) {
	case GO_HEAP_READ:
		capture_note_heap_source(heaps->services->capture, HEAP_SOURCE_GO);
		return give_buckets(heaps, heap, sink);
	case GO_HEAP_UNFINISHED:
		return TURN_UNFINISHED;
	case GO_HEAP_OFF:
		tell(heaps, heap,
		     "is a Go program whose heap profile is off, as the linker leaves it unless net/http/pprof or the like is imported, so its heap is not seen");
		return TURN_LAST;
	case GO_HEAP_TOO_LARGE:
		tell(heaps, heap, TOO_LARGE);
		return TURN_LAST;
	default:
		if (is_unreadable(heaps, heap, is_last))
			tell(heaps, heap,
			     "is a Go program whose heap profile could not be read, so its heap is not seen");
		return heap->process->ended ? TURN_LAST : TURN_DONE;
	}
}

static void drop_heap(GoHeaps *heaps, GoHeap *heap, const GoSink *sink)
{
	g_queue_remove(&heaps->each, heap);
	withdraw(heaps, heap, sink);
	heap_free(heaps, heap);
}

/* The largest go, and not whichever has grown last. */
static void keep_to_bound(GoHeaps *heaps, const GoSink *sink)
{
	while (heaps->buckets * BUCKET_BYTES > heaps->services->policy.memory.live_sets) {
		GoHeap *largest = g_queue_peek_head(&heaps->each);

		for (const GList *link = heaps->each.head; link; link = link->next)
			if (bucket_count(link->data) > bucket_count(largest))
				largest = link->data;
		tell(heaps, largest, TOO_LARGE);
		drop_heap(heaps, largest, sink);
	}
}

/* Gives a turn to those that have had none in this round. TRUE if any still needs one. */
static gboolean go_round(GoHeaps *heaps, guint64 deadline, gboolean is_last, const GoSink *sink)
{
	gboolean has_more = FALSE;

	for (guint left = heaps->each.length; left-- && heaps->each.length;) {
		if (clocks_now(heaps->services->clocks) > deadline)
			return TRUE;

		GoHeap *heap = g_queue_peek_head(&heaps->each);
		Turn turn = heap->round == heaps->round && !heap->process->ended
				    ? TURN_DONE
				    : take_turn(heaps, heap, is_last, sink);

		has_more |= turn == TURN_UNFINISHED;
		if (turn == TURN_DONE)
			heap->round = heaps->round;
		if (turn == TURN_LAST)
			drop_heap(heaps, heap, sink);
		else
			g_queue_push_tail_link(&heaps->each, g_queue_pop_head_link(&heaps->each));
		keep_to_bound(heaps, sink);
	}
	return has_more;
}

/* A recording reads at each tick, as a process can end at any moment; the agent, for a snapshot. */
void go_heaps_read(GoHeaps *heaps, const GoSink *sink)
{
	const Clocks *clocks = heaps->services->clocks;
	gboolean is_agent =
		heaps->services->policy.bounds_rates && !heaps->services->config->is_live;
	guint64 now = heaps->each.length ? clocks_now(clocks) : 0;

	heaps->round += !is_agent || (now && now >= heaps->round_due);
	heaps->round_due = gauges_snapshot_due(sink->gauges);
	if (now >= heaps->round_due) /* the snapshot is about to be taken */
		heaps->round_due = G_MAXUINT64;
	if (!now || now < heaps->due)
		return;
	go_round(heaps, heaps->is_family ? G_MAXUINT64 : now + SLICE, FALSE, sink);
	heaps->due = now + (is_agent ? 2 : 1) * READING_SHARE * (clocks_now(clocks) - now);
}

void go_heaps_read_last(GoHeaps *heaps, const GoSink *sink)
{
	const Services *services = heaps->services;
	guint64 deadline = clocks_now(services->clocks) + LAST_TIME;

	heaps->round++;
	for (gboolean is_first = TRUE;; is_first = FALSE) {
		gboolean has_more = heap_finder_search(services->heap_finder, is_first, TRUE);

		has_more |= go_round(heaps, heaps->is_family ? G_MAXUINT64 : deadline, TRUE, sink);
		if (!has_more || clocks_now(services->clocks) > deadline)
			return;
		objects_flush(services->objects);
		if (poll(&(struct pollfd){objects_fd(services->objects), POLLIN, 0}, 1,
			 objects_are_busy(services->objects) ? 100 : 1) > 0)
			objects_dispatch(services->objects);
	}
}
