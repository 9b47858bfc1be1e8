#include "collector/go_heaps.h"

#include <poll.h>

#include "bpf/memory_types.h"
#include "collector/intake.h"
#include "collector/process_state.h"
#include "process/table.h"
#include "runtime/go/buckets.h"

/* A process can end at any moment, so it is read at each tick, for at most 1/50 of the time. */
#define READING_SHARE 50
/* The last reading waits for a file's symbols, a tenth of a second at a time. */
#define LAST_TRIES 50
#define FIRST_WITH_DEEP_STACKS 23

/* What has been given of one bucket. */
typedef struct {
	ResolvedStack *stack;
	guint64 allocated, live;
} GivenBucket;

typedef struct {
	Process *process;
	Mapping code; /* it holds the object */
	guint depth_limit;
	GoBuckets heap; /* with no buckets until the file is known */
	GArray *given;
	gboolean was_read;
} GoHeap;

struct GoHeaps {
	const Services *services;
	gboolean is_wanted;
	GPtrArray *each;
	guint64 due;
};

static void given_clear(void *given)
{
	resolved_stack_unref(((GivenBucket *)given)->stack);
}

static void heap_free(void *data)
{
	GoHeap *heap = data;

	process_unref(heap->process);
	object_unref(heap->code.object);
	g_clear_pointer(&heap->heap.buckets, g_ptr_array_unref);
	g_clear_pointer(&heap->given, g_array_unref);
	g_free(heap);
}

GoHeaps *go_heaps_new(const Services *services)
{
	GoHeaps *heaps = g_new0(GoHeaps, 1);

	heaps->services = services;
	heaps->is_wanted = unseen_heaps_are_sought(services->unseen_heaps);
	heaps->each = g_ptr_array_new_with_free_func(heap_free);
	return heaps;
}

void go_heaps_free(GoHeaps *heaps)
{
	if (!heaps)
		return;
	g_ptr_array_unref(heaps->each);
	g_free(heaps);
}

void go_heaps_note_file(GoHeaps *heaps, Process *process, const Mapping *mapping)
{
	if (!heaps->is_wanted || object_go(mapping->object, &(GoProgram){0}) == ANSWER_NONE)
		return;
	for (guint i = 0; i < heaps->each->len; i++)
		if (((GoHeap *)heaps->each->pdata[i])->process == process &&
		    ((GoHeap *)heaps->each->pdata[i])->code.object == mapping->object)
			return;
	object_ref(mapping->object);
	g_ptr_array_add(heaps->each,
			g_memdup2(&(GoHeap){.process = process_ref(process), .code = *mapping},
				  sizeof(GoHeap)));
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
		unseen_heaps_tell(heaps->services->unseen_heaps, object_path(object),
				  "is a Go program without symbols, so its heap is not seen");
	if (answer != ANSWER_READY)
		return answer;

	guint64 bias =
		heap->code.start + symbols[2].offset - heap->code.offset - symbols[2].address;

	heap->heap = (GoBuckets){bias + symbols[0].address, bias + symbols[1].address,
				 g_ptr_array_new_with_free_func(g_free)};
	heap->given = g_array_new(FALSE, TRUE, sizeof(GivenBucket));
	g_array_set_clear_func(heap->given, given_clear);
	heap->depth_limit = program.minor < FIRST_WITH_DEEP_STACKS ? 32 : 128;
	heap->process->state->heap_sight.has_sampler = heap->process->is_kept = TRUE;
	return ANSWER_READY;
}

static Answer locate_at_last(const GoHeaps *heaps, GoHeap *heap)
{
	Objects *objects = heaps->services->objects;
	Answer answer = locate(heaps, heap);

	for (guint i = 0; answer == ANSWER_PENDING && i < LAST_TRIES; i++) {
		objects_flush(objects);
		if (poll(&(struct pollfd){objects_fd(objects), POLLIN, 0}, 1, 100) > 0)
			objects_dispatch(objects);
		answer = locate(heaps, heap);
	}
	return answer;
}

static ResolvedStack *stack_of(const GoHeap *heap, const GoHeapBucket *bucket)
{
	ResolvedStack *stack = resolved_stack_new(bucket->depth);

	stack->has_inlined_items = TRUE;
	for (guint i = 0; i < bucket->depth && mapping_holds(&heap->code, bucket->calls[i] - 1);
	     i++)
		stack->items[stack->length++] = (StackItem){
			ITEM_FILE, .address = mapping_offset(&heap->code, bucket->calls[i] - 1),
			.object = object_ref(heap->code.object)};
	if (stack->length < bucket->depth || bucket->depth == heap->depth_limit)
		stack->cut = CUT_RUNTIME;
	return stack;
}

static void give_bucket(const GoHeaps *heaps, GoHeap *heap, guint index, SampleHead *head,
			GoSampleTaker *take, void *context)
{
	const Capture *capture = heaps->services->capture;
	const GoHeapBucket *bucket = heap->heap.buckets->pdata[index];
	GivenBucket *given = &g_array_index(heap->given, GivenBucket, index);

	if (!given->stack)
		given->stack = stack_of(heap, bucket);
	if (!heap->was_read && !heap->process->was_seen_starting)
		given->allocated = bucket->allocated;
	memcpy(head->counters, &(struct sampled_range){bucket->address, 1, RANGE_BLOCK},
	       sizeof(struct sampled_range));
	for (head->source = 0; head->source < capture_source_count(capture); head->source++) {
		SourceTraits traits = capture_traits(capture, head->source);

		head->weight =
			traits.is_gauge ? bucket->live : bucket->allocated - given->allocated;
		if (traits.is_of_allocators &&
		    (traits.is_gauge ? bucket->live != given->live
				     : bucket->allocated > given->allocated))
			take(context, head, given->stack);
	}
	given->allocated = MAX(given->allocated, bucket->allocated);
	given->live = bucket->live;
}

static void tell(const GoHeaps *heaps, const GoHeap *heap, const char *meaning)
{
	unseen_heaps_tell(heaps->services->unseen_heaps, object_path(heap->code.object), meaning);
}

/* FALSE once there is nothing more to do with it. */
static gboolean read_heap(const GoHeaps *heaps, GoHeap *heap, gboolean is_last, GoSampleTaker *take,
			  void *context)
{
	Answer answer =
		heap->given ? ANSWER_READY : (is_last ? locate_at_last : locate)(heaps, heap);
	SampleHead head;

	if (answer != ANSWER_READY)
		return answer == ANSWER_PENDING;

	GoHeapReading reading = go_buckets_read(&heap->heap, heap->process);

	if (reading == GO_HEAP_OFF)
		tell(heaps, heap,
		     "is a Go program whose heap profile is off, as the linker leaves it unless net/http/pprof or the like is imported, so its heap is not seen");
	else if (reading != GO_HEAP_READ && !heap->was_read && (is_last || heap->process->ended))
		tell(heaps, heap,
		     "is a Go program whose heap profile could not be read, so its heap is not seen");
	if (reading != GO_HEAP_READ ||
	    !intake_unsampled(heaps->services, heap->process->pid, &head))
		return reading != GO_HEAP_OFF && !heap->process->ended;
	head.has_user_stack = TRUE;
	g_array_set_size(heap->given, heap->heap.buckets->len);
	for (guint i = 0; i < heap->given->len; i++)
		give_bucket(heaps, heap, i, &head, take, context);
	sample_head_clear(&head);
	return heap->was_read = TRUE;
}

void go_heaps_read(GoHeaps *heaps, gboolean is_last, GoSampleTaker *take, void *context)
{
	const Clocks *clocks = heaps->services->clocks;
	guint64 now = heaps->each->len ? clocks_now(clocks) : 0;

	if (!now || (!is_last && now < heaps->due))
		return;
	for (guint i = heaps->each->len; i--;)
		if (!read_heap(heaps, heaps->each->pdata[i], is_last, take, context))
			g_ptr_array_remove_index(heaps->each, i);
	heaps->due = now + READING_SHARE * (clocks_now(clocks) - now);
}
