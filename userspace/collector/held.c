#include "collector/held.h"

/* A long wait gives a sample each second; very many take turns, within a window's length. */
#define STRETCHES_A_SWEEP 256
#define LONGEST_TURN 10

/* A wait is not charged until its waker is known, unless a window of history would then miss it. */
#define LONGEST_UNWOKEN (10 * SECOND)

/* For each of a futex's waits, the least time between two charges to all of them. */
#define QUEUE_PAUSE MILLISECOND

/* Time that has yet to be charged. */
typedef struct {
	guint64 owed, until;
} Arrears;

/*
 * The open waits on one futex. A lock's waiters are woken one by one, each by the one before, and
 * yet all of them waited for its first holder. So whoever wakes one is charged for all, up to then.
 */
typedef struct {
	const Process *process;
	guint64 futex;
	GQueue waits;
	guint64 charged; /* when all were last */
} FutexQueue;

struct HeldStack {
	GList link;	      /* its data is set while a charge is due */
	SampleHead head;      /* with the odds as its weight; its `wait.from` moves on with time */
	ResolvedStack *stack; /* or NULL */
	Arrears blocked, runnable;
	GPtrArray *woken;  /* if this is a waker, the entries that its stack goes to */
	FutexQueue *queue; /* while it is open; may be NULL */
	GList queue_link;
	GSList *parts; /* the entries that were split off it, and await the same stack */
	gboolean awaits_waker;
	guint turn;
	gboolean is_open, is_given;
	gboolean is_overdue; /* it is over, and its end should be in the ring */
};

struct Held {
	const Services *services;
	GHashTable *open[MAX_SOURCES]; /* each by task */
	GHashTable *queues;	       /* a set of FutexQueues */
	GQueue due;
	guint64 started, unended;
	guint begun, sweeps;
};

static guint queue_hash(const void *queue)
{
	return g_int64_hash(&((const FutexQueue *)queue)->futex) ^
	       g_direct_hash(((const FutexQueue *)queue)->process);
}

static gboolean queue_equal(const void *a, const void *b)
{
	const FutexQueue *one = a, *other = b;

	return one->process == other->process && one->futex == other->futex;
}

static void join_queue(Held *held, HeldStack *entry)
{
	FutexQueue key = {.process = entry->head.process, .futex = entry->head.wait.futex};

	entry->queue = g_hash_table_lookup(held->queues, &key);
	if (!entry->queue)
		g_hash_table_add(held->queues, entry->queue = g_memdup2(&key, sizeof(key)));
	entry->queue_link.data = entry;
	g_queue_push_tail_link(&entry->queue->waits, &entry->queue_link);
}

static void leave_queue(Held *held, HeldStack *entry)
{
	FutexQueue *queue = g_steal_pointer(&entry->queue);

	g_queue_unlink(&queue->waits, &entry->queue_link);
	if (!queue->waits.length)
		g_hash_table_remove(held->queues, queue);
}

Held *held_new(const Services *services)
{
	Held *held = g_new0(Held, 1);

	held->services = services;
	held->queues = g_hash_table_new_full(queue_hash, queue_equal, g_free, NULL);
	held->started = clocks_now(services->clocks);
	for (guint id = 0; id < capture_source_count(services->capture); id++)
		if (capture_traits(services->capture, id).is_wait)
			held->open[id] = g_hash_table_new(g_int64_hash, g_int64_equal);
	return held;
}

/* After any change: an entry is due, goes on waiting, or is done with. */
static void review(Held *held, HeldStack *entry)
{
	if (!entry->is_given || entry->awaits_waker || entry->link.data)
		return;
	if ((entry->blocked.owed || entry->runnable.owed) && entry->stack) {
		entry->link.data = entry;
		g_queue_push_tail_link(&held->due, &entry->link);
	} else if (!entry->is_open) {
		held->unended += !entry->head.is_repeat;
		sample_head_clear(&entry->head);
		resolved_stack_unref(entry->stack);
		g_free(entry);
	}
}

void held_free(Held *held)
{
	SampleHead head;

	if (!held)
		return;
	held_stop(held, 0);
	for (ResolvedStack *stack; (stack = held_take_charge(held, &head));) {
		sample_head_clear(&head);
		resolved_stack_unref(stack);
	}
	for (guint id = 0; id < MAX_SOURCES; id++)
		g_clear_pointer(&held->open[id], g_hash_table_unref);
	g_hash_table_unref(held->queues);
	g_free(held);
}

static void count_until(HeldStack *entry, guint64 until)
{
	__u64 *from = &entry->head.wait.from;
	gboolean is_runnable = !entry->head.sequel.kind && entry->head.wait.is_runnable;
	Arrears *arrears = is_runnable ? &entry->runnable : &entry->blocked;

	arrears->until = MAX(until, entry->head.time);
	arrears->owed += until - MIN(until, *from);
	/* Every stack is delivered at least once. */
	if (!entry->blocked.owed && !entry->runnable.owed && !entry->head.is_repeat)
		arrears->owed = 1;
	*from = MAX(*from, until);
}

/* `time` is 0 if nobody knows when it ended. The caller has removed it from its table. */
static void finish(Held *held, HeldStack *entry, guint64 time)
{
	if (time)
		count_until(entry, time);
	if (entry->queue)
		leave_queue(held, entry);
	entry->is_open = FALSE;
	review(held, entry);
}

HeldStack *held_begin_wait(Held *held, const SampleHead *head)
{
	GHashTable *open = held->open[head->source];
	HeldStack *entry = g_new(HeldStack, 1),
		  *earlier = g_hash_table_lookup(open, &head->wait.task);
	struct wait_id *wait = &entry->head.wait;

	*entry =
		(HeldStack){.head = sample_head_copy(head), .turn = held->begun++, .is_open = TRUE};
	if (capture_traits(held->services->capture, head->source).has_wakers) {
		entry->head.sequel.kind = SEQUEL_NOT_WOKEN;
		/* All of it that has not been charged yet can go under its waker. */
		wait->from = MIN(wait->from, wait->since);
		if (earlier && earlier->head.wait.since == wait->since)
			wait->from = earlier->head.wait.from;
		if (wait->futex)
			join_queue(held, entry);
	}
	wait->from = MAX(wait->from, held->started);
	g_hash_table_replace(open, &wait->task, entry);
	/* Either the same wait now stands for itself alone, or an end has gone missing. */
	if (earlier)
		finish(held, earlier, earlier->head.wait.since == wait->since ? wait->from : 0);
	return entry;
}

static HeldStack *find_open(const Held *held, guint source, guint64 task, guint64 since)
{
	HeldStack *entry = g_hash_table_lookup(held->open[source], &task);

	return entry && entry->head.wait.since == since ? entry : NULL;
}

/* A closed entry with an open one's time up to `until`. */
static HeldStack *copy_until(HeldStack *entry, guint64 until)
{
	HeldStack *part = g_new(HeldStack, 1);

	*part = (HeldStack){.head = sample_head_copy(&entry->head),
			    .stack = entry->stack ? resolved_stack_ref(entry->stack) : NULL,
			    .is_given = entry->is_given};
	if (!entry->is_given)
		entry->parts = g_slist_prepend(entry->parts, part);
	part->head.is_repeat = TRUE;
	count_until(part, until);
	return part;
}

/* The same, but that it takes the time over, for a waker. */
static HeldStack *split_off(HeldStack *entry, guint64 until)
{
	HeldStack *part = copy_until(entry, until);

	part->head.sequel.kind = SEQUEL_WAKER;
	entry->head.wait.from = until;
	return part;
}

static gboolean has_waker(const HeldStack *entry)
{
	return entry->awaits_waker || entry->head.sequel.stack;
}

static void split_queue(const HeldStack *first, guint64 time, GPtrArray *parts)
{
	FutexQueue *queue = first->queue;

	if (!queue || time < queue->charged + queue->waits.length * QUEUE_PAUSE)
		return;
	queue->charged = time;
	for (const GList *link = queue->waits.head; link; link = link->next) {
		HeldStack *entry = link->data;

		if (entry != first && !has_waker(entry) && entry->head.wait.from < time)
			g_ptr_array_add(parts, split_off(entry, time));
	}
}

HeldStack *held_begin_waker(Held *held, const SampleHead *head, const struct wait_id *wait)
{
	HeldStack *first = find_open(held, head->source - 1, wait->task, wait->since);

	if (!first || has_waker(first))
		return NULL;

	GPtrArray *woken = g_ptr_array_new();

	g_ptr_array_add(woken, first);
	/* The waits of a queue also end by their timers. */
	if (head->process == first->head.process && !wait->is_interrupt)
		split_queue(first, head->time, woken);
	for (guint i = 0; i < woken->len; i++) {
		HeldStack *entry = woken->pdata[i];

		entry->awaits_waker = TRUE;
		g_strlcpy(entry->head.sequel.thread, head->tid ? head->thread : "",
			  sizeof(head->thread));
	}
	return g_memdup2(&(HeldStack){.woken = woken}, sizeof(HeldStack));
}

static void give_waker(Held *held, HeldStack *waker, ResolvedStack *stack)
{
	for (guint i = 0; i < waker->woken->len; i++) {
		HeldStack *entry = waker->woken->pdata[i];

		entry->head.sequel.stack = stack ? resolved_stack_ref(stack) : NULL;
		entry->awaits_waker = FALSE;
		review(held, entry);
	}
	resolved_stack_unref(stack);
	g_ptr_array_unref(waker->woken);
	g_free(waker);
}

static void give_stack(Held *held, HeldStack *entry, ResolvedStack *stack)
{
	entry->stack = stack;
	entry->is_given = TRUE;
	review(held, entry);
}

void held_give(Held *held, HeldStack *entry, ResolvedStack *stack)
{
	if (entry->woken) {
		give_waker(held, entry, stack);
		return;
	}
	for (const GSList *part = entry->parts; part; part = part->next)
		give_stack(held, part->data, stack ? resolved_stack_ref(stack) : NULL);
	g_clear_pointer(&entry->parts, g_slist_free);
	give_stack(held, entry, stack);
}

void held_end_wait(Held *held, const struct wait_end_record *record)
{
	HeldStack *entry = find_open(held, record->source, record->task, record->since);

	if (!entry)
		return;
	if (record->goes_on) {
		count_until(entry, record->time);
		entry->head.wait.is_runnable = TRUE;
		review(held, entry);
		return;
	}
	if (entry->head.sequel.kind == SEQUEL_NOT_WOKEN) {
		entry->head.sequel.kind = SEQUEL_WAKER;
		entry->head.sequel.waker = record->waker;
	}
	g_hash_table_remove(held->open[record->source], &record->task);
	finish(held, entry, record->time);
}

static gboolean is_still_waiting(const Held *held, const HeldStack *entry)
{
	return capture_wait_is_open(held->services->capture, entry->head.source, &entry->head.wait);
}

static void sweep_source(Held *held, GHashTable *open, gboolean takes_all)
{
	guint turns = MIN(g_hash_table_size(open) / STRETCHES_A_SWEEP + 1, LONGEST_TURN);
	guint64 now = clocks_now(held->services->clocks);
	GHashTableIter iterator;
	HeldStack *entry;

	g_hash_table_iter_init(&iterator, open);
	while (g_hash_table_iter_next(&iterator, NULL, (void **)&entry)) {
		gboolean is_due = !((entry->turn + held->sweeps) % turns) &&
				  now >= entry->head.wait.from + SECOND / 2;

		if (!is_due && !takes_all)
			continue;
		if (is_still_waiting(held, entry)) {
			if (!entry->head.sequel.kind ||
			    (held->services->policy.bounds_rates &&
			     now > entry->head.wait.from + LONGEST_UNWOKEN))
				count_until(entry, now);
			review(held, entry);
		} else if (takes_all) {
			continue;
		} else if (entry->is_overdue) {
			g_hash_table_iter_remove(&iterator);
			finish(held, entry, 0);
		} else {
			entry->is_overdue = TRUE;
		}
	}
}

void held_sweep(Held *held, gboolean takes_all)
{
	held->sweeps += !takes_all;
	for (guint id = 0; id < MAX_SOURCES; id++)
		if (held->open[id])
			sweep_source(held, held->open[id], takes_all);
}

void held_preview(Held *held, guint64 now)
{
	GHashTableIter iterator;
	HeldStack *entry;

	for (guint id = 0; id < MAX_SOURCES; id++) {
		if (!held->open[id] || !capture_traits(held->services->capture, id).has_wakers)
			continue;
		g_hash_table_iter_init(&iterator, held->open[id]);
		while (g_hash_table_iter_next(&iterator, NULL, (void **)&entry)) {
			if (has_waker(entry) || !is_still_waiting(held, entry))
				continue;

			HeldStack *part = copy_until(entry, now);

			part->head.is_preview = TRUE;
			review(held, part);
		}
	}
}

void held_stop(Held *held, guint64 time)
{
	GHashTableIter iterator;
	HeldStack *entry;

	for (guint id = 0; id < MAX_SOURCES; id++) {
		if (!held->open[id])
			continue;
		g_hash_table_iter_init(&iterator, held->open[id]);
		while (g_hash_table_iter_next(&iterator, NULL, (void **)&entry)) {
			g_hash_table_iter_remove(&iterator);
			finish(held, entry, time && is_still_waiting(held, entry) ? time : 0);
		}
	}
}

ResolvedStack *held_take_charge(Held *held, SampleHead *head)
{
	if (!held->due.head)
		return NULL;

	HeldStack *entry = g_steal_pointer(&g_queue_pop_head_link(&held->due)->data);
	ResolvedStack *stack = resolved_stack_ref(entry->stack);
	Arrears *arrears = entry->blocked.owed ? &entry->blocked : &entry->runnable;

	*head = sample_head_copy(&entry->head);
	head->time = arrears->until;
	head->wall = clocks_wall(held->services->clocks, arrears->until);
	head->duration = arrears->owed;
	head->weight *= arrears->owed;
	if (arrears == &entry->runnable)
		head->sequel.kind = SEQUEL_RUNNABLE;
	arrears->owed = 0;
	entry->head.is_repeat = TRUE;
	review(held, entry);
	return stack;
}

guint64 held_unended(const Held *held)
{
	return held->unended;
}
