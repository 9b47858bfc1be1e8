#include "collector/parked.h"

#include <sys/timerfd.h>

#include "base/fd.h"
#include "bpf/arch.h"
#include "collector/tracker.h"
#include "process/procfs.h"
#include "process/table.h"
#include "runtime/go/goroutines.h"
#include "runtime/go/labels.h"
#include "runtime/go/layout.h"

#define LOOKS_A_TICK 4
#define STACKS_A_LOOK 32
/* Processes take turns, so many at a look; more if a turn would otherwise be longer than this. */
#define VISITS_A_LOOK 4
#define LONGEST_TURN (5 * SECOND)
#define THREAD_NAME "goroutines"

typedef struct {
	GList link;
	GoProcess go;
	Process *process;
	guint64 charged; /* up to when */
	char *cgroups;	 /* those in which it was known to be a target, or NULL */
	guint64 checked; /* when they were last compared */
} Watch;

struct Parked {
	const Services *services;
	ParkedTaker *take;
	void *context;
	guint32 sources, wall_sources; /* a bit for each */
	Fd timer;
	GQueue turns;	     /* the Watches, the next first */
	GHashTable *watches; /* by process */
	RuntimeStack labels;
	guint64 started, stopped;
};

typedef struct {
	Parked *parked;
	const Watch *watch;
	guint64 time;
} WatchVisit;

static void watch_free(Watch *watch)
{
	process_unref(watch->process);
	g_free(watch->cgroups);
	g_free(watch);
}

Parked *parked_new(const Services *services, ParkedTaker *take, void *context)
{
	Parked *parked = g_new(Parked, 1);

	*parked = (Parked){services, take, context, .started = clocks_now(services->clocks)};
	for (guint id = 0; id < capture_source_count(services->capture); id++) {
		SourceTraits traits = capture_traits(services->capture, id);

		if (!traits.is_wait || traits.has_wakers ||
		    !runtime_finder_wants(services->runtimes, RUNTIME_GO))
			continue;
		parked->sources |= 1U << id;
		if (g_str_equal(capture_event(services->capture, id)->type, "wall"))
			parked->wall_sources |= 1U << id;
	}
	parked->timer = parked->sources ? timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC) : -1;
	parked->watches = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)watch_free);
	runtime_stack_init(&parked->labels);
	return parked;
}

void parked_free(Parked *parked)
{
	g_hash_table_unref(parked->watches);
	runtime_stack_clear(&parked->labels);
	fd_close(&parked->timer);
	g_free(parked);
}

int parked_fd(const Parked *parked)
{
	return parked->timer;
}

/* The pauses vary, so as not to fall into step with the program. */
static void set_timer(const Parked *parked)
{
	double mean = (double)parked->services->policy.tick / LOOKS_A_TICK;
	gint64 pause = parked->turns.length && !parked->stopped
			       ? (gint64)(mean * g_random_double_range(0.5, 1.5))
			       : 0;

	timerfd_settime(parked->timer, 0,
			&(struct itimerspec){.it_value = {pause / SECOND, pause % SECOND}}, NULL);
}

static void say_unreadable(const Parked *parked, Object *object, const GoProgram *program)
{
	g_autofree char *message = g_strdup_printf(
		"%s is built with Go 1.%u, and its goroutines' waits are not sampled: those of ordinary builds with 1.%d to 1.%d are, on x86-64 and arm64",
		object_path(object), program->minor, GO_OLDEST, GO_NEWEST);

	notices_say(parked->services->notices, message);
}

static const Mapping *mapping_of(const Space *space, const StackItem *item)
{
	for (const Mapping *at = space_after(space, 0); at; at = space_after(space, at->end))
		if (at->object == item->object && item->address - at->offset < at->end - at->start)
			return at;
	return NULL;
}

static void start_watch(Parked *parked, const SampleHead *head, const StackItem *item,
			const GoProgram *program)
{
	Process *process = head->process;
	const Mapping *code = mapping_of(process->space, item);

	if (!code)
		return;

	Watch *watch = g_new(Watch, 1);

	*watch = (Watch){
		.link.data = watch,
		.go = {process, *program,
		       code->start - code->offset - program->scheduler.code_shift},
		.process = process_ref(process),
		.charged = MAX(head->wait.from ?: head->time, parked->started),
		.cgroups = g_strdup(process->state->identity.cgroups),
	};
	g_hash_table_insert(parked->watches, process, watch);
	g_queue_push_head_link(&parked->turns, &watch->link);
	if (parked->turns.length == 1)
		set_timer(parked);
}

void parked_note_wait(Parked *parked, const SampleHead *head, const ResolvedStack *stack)
{
	const Object *last = NULL;
	GoProgram program;

	if (!(parked->sources >> head->source & 1) || head->process->ended ||
	    g_hash_table_contains(parked->watches, head->process))
		return;
	for (const StackItem *item = stack->items; item < stack->items + stack->length; item++) {
		if (item->kind != ITEM_FILE || item->object == last)
			continue;
		last = item->object;
		if (object_go(item->object, &program) != ANSWER_READY)
			continue;
		if (goroutines_are_readable(&program))
			start_watch(parked, head, item, &program);
		else
			say_unreadable(parked, item->object, &program);
		return;
	}
}

static gboolean is_idle_code(const StackItem *item)
{
	GoProgram program;

	if (item->kind != ITEM_FILE || object_go(item->object, &program) != ANSWER_READY ||
	    !goroutines_are_readable(&program))
		return FALSE;
	for (guint i = 0; i < GO_IDLE_FUNCTIONS; i++)
		if (item->address - program.scheduler.idle[i].offset <
		    program.scheduler.idle[i].size)
			return TRUE;
	return FALSE;
}

gboolean parked_is_idle_thread(const Parked *parked, const SampleHead *head,
			       const ResolvedStack *stack)
{
	/* A process's last waits are charged after its watch has ended. */
	if (!(parked->sources >> head->source & 1) ||
	    (!head->process->ended && !g_hash_table_contains(parked->watches, head->process)))
		return FALSE;
	for (guint i = 0; i < stack->length; i++)
		if (is_idle_code(&stack->items[i]))
			return TRUE;
	return FALSE;
}

/* What the kernel would have sent of a stack that it could not walk at all. */
static RawStack *raw_stack_of(const Goroutine *goroutine)
{
	/* On arm64, the walk also reads the word below. */
	gsize skipped = (goroutine->sp - 8) % COPY_PAGE + 8;
	guint pages = (skipped + goroutine->stack_size + COPY_PAGE - 1) / COPY_PAGE;
	gsize size =
		sizeof(struct sample_record) + sizeof(struct stack_rest) + (gsize)pages * COPY_PAGE;
	RawStack *raw = g_malloc0(offsetof(RawStack, record) + size);
	struct stack_rest *rest = (struct stack_rest *)raw->words;

	raw->size = size;
	raw->record.stop = goroutine->stack_size ? WALK_NO_RULES : WALK_UNREADABLE;
	rest->leaf = (struct frame){goroutine->pc, goroutine->sp, goroutine->fp,
				    .exact = goroutine->is_new || goroutine->link};
#if REGISTER_LR >= 0
	rest->leaf.regs[REGISTER_LR] = goroutine->link;
#endif
	rest->missed = rest->leaf;
	rest->extents[0] = (struct stack_extent){goroutine->sp - skipped, pages, 0};
	if (goroutine->stack_size)
		memcpy((guint8 *)(rest + 1) + skipped, goroutine->stack, goroutine->stack_size);
	return raw;
}

static void charge(const WatchVisit *visit, const Goroutine *goroutine, guint source)
{
	Parked *parked = visit->parked;
	const Watch *watch = visit->watch;
	guint64 duration = visit->time - watch->charged;
	SampleHead head = {
		.process = process_ref(watch->process),
		.labels = process_labels_ref(watch->process->state->identity.labels),
		.thread = THREAD_NAME,
		.source = source,
		.time = visit->time,
		.duration = duration,
		.weight = duration * goroutine->odds,
		.count = 1,
		.wall = clocks_wall(parked->services->clocks, visit->time),
		.sequel.kind = goroutine->is_runnable ? SEQUEL_RUNNABLE : SEQUEL_PARKED,
		.has_user_stack = TRUE,
		.is_repeat = TRUE,
	};

	g_strlcpy(head.sequel.reason, goroutine->reason, sizeof(head.sequel.reason));
	runtime_stack_start(&parked->labels, NULL, 0, TRUE);
	if (goroutine->labels)
		go_read_labels(watch->process, watch->go.program.minor, goroutine->labels,
			       &parked->labels);
	parked->take(parked->context, &head, raw_stack_of(goroutine), &parked->labels);
}

static void take_goroutine(void *context, const Goroutine *goroutine)
{
	const WatchVisit *visit = context;
	guint32 sources =
		goroutine->is_runnable ? visit->parked->wall_sources : visit->parked->sources;

	for (guint id = 0; id < MAX_SOURCES; id++)
		if (sources >> id & 1)
			charge(visit, goroutine, id);
}

/* One that has moved may have left the target. If it has not, its next wait brings it back. */
static gboolean is_still_target(const Parked *parked, Watch *watch, guint64 now)
{
	Process *process = watch->process;

	if (process->ended || process->state->identity.admission != ADMISSION_YES)
		return FALSE;
	if (now < watch->checked + SECOND)
		return TRUE;
	watch->checked = now;

	g_autofree char *cgroups = procfs_read(process->thread, "cgroup");

	if (!watch->cgroups)
		watch->cgroups = g_strdup(cgroups);
	/* Being looked up also keeps a process that never runs from being forgotten. */
	return !g_strcmp0(cgroups, watch->cgroups) &&
	       tracker_find(parked->services->tracker, process->pid, now, NULL) == process;
}

static void visit_next(Parked *parked, guint stacks, guint64 now)
{
	Watch *watch = g_queue_pop_head_link(&parked->turns)->data;

	if (!is_still_target(parked, watch, now)) {
		g_hash_table_remove(parked->watches, watch->process);
		return;
	}
	/* One look says nothing of a longer time, as when smolder itself was stopped. */
	watch->charged = MAX(watch->charged, now - MIN(now, 2 * LONGEST_TURN));
	if (now > watch->charged)
		goroutines_sample(&watch->go, stacks, take_goroutine,
				  &(WatchVisit){parked, watch, now});
	watch->charged = MAX(watch->charged, now);
	g_queue_push_tail_link(&parked->turns, &watch->link);
}

static void visit_some(Parked *parked, guint count, guint64 now)
{
	for (guint i = 0; i < count && parked->turns.length; i++)
		visit_next(parked, STACKS_A_LOOK / MIN(count, VISITS_A_LOOK), now);
	set_timer(parked);
}

void parked_look(Parked *parked)
{
	if (!parked->turns.length || parked->stopped)
		return;

	guint length = parked->turns.length;
	guint looks_a_turn = LONGEST_TURN * LOOKS_A_TICK / parked->services->policy.tick;

	visit_some(parked, MIN(length, MAX(VISITS_A_LOOK, length / looks_a_turn + 1)),
		   tracker_sync(parked->services->tracker));
}

void parked_stop(Parked *parked, guint64 time)
{
	parked->stopped = time;
	visit_some(parked, parked->turns.length, time);
}
