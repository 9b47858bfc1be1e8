#include "collector/held.h"

/* A long wait gives a sample each second; very many take turns, within a window's length. */
#define STRETCHES_A_SWEEP 256
#define LONGEST_TURN 10

struct HeldStack {
	GList link;	      /* its data is set while a charge is due */
	SampleHead head;      /* with the odds as its weight; its `wait.from` moves on with time */
	ResolvedStack *stack; /* or NULL */
	guint64 owed, until;  /* the time that has yet to be charged, and when that ended */
	guint turn;
	gboolean is_open, is_given;
	gboolean is_overdue; /* it is over, and its end should be in the ring */
};

struct Held {
	const Services *services;
	GHashTable *open[MAX_SOURCES]; /* each by task */
	GQueue due;
	guint64 started, unended;
	guint begun, sweeps;
};

Held *held_new(const Services *services)
{
	Held *held = g_new0(Held, 1);

	held->services = services;
	held->started = clocks_now(services->clocks);
	for (guint id = 0; id < capture_source_count(services->capture); id++)
		if (capture_traits(services->capture, id).is_wait)
			held->open[id] = g_hash_table_new(g_int64_hash, g_int64_equal);
	return held;
}

/* After any change: an entry is due, goes on waiting, or is done with. */
static void review(Held *held, HeldStack *entry)
{
	if (!entry->is_given || entry->link.data)
		return;
	if (entry->owed && entry->stack) {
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
	g_free(held);
}

static void count_until(HeldStack *entry, guint64 until)
{
	__u64 *from = &entry->head.wait.from;

	entry->until = MAX(until, entry->head.time);
	entry->owed += until - MIN(until, *from);
	/* Every stack is delivered at least once. */
	if (!entry->owed && !entry->head.is_repeat)
		entry->owed = 1;
	*from = MAX(*from, until);
}

/* `time` is 0 if nobody knows when it ended. The caller has removed it from its table. */
static void finish(Held *held, HeldStack *entry, guint64 time)
{
	if (time)
		count_until(entry, time);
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
	wait->from = MAX(wait->from, held->started);
	g_hash_table_replace(open, &wait->task, entry);
	/* Either the same wait now stands for itself alone, or an end has gone missing. */
	if (earlier)
		finish(held, earlier, earlier->head.wait.since == wait->since ? wait->from : 0);
	return entry;
}

void held_give(Held *held, HeldStack *entry, ResolvedStack *stack)
{
	entry->stack = stack;
	entry->is_given = TRUE;
	review(held, entry);
}

void held_end_wait(Held *held, const struct wait_end_record *record)
{
	GHashTable *open = held->open[record->source];
	HeldStack *entry = g_hash_table_lookup(open, &record->task);

	if (!entry || entry->head.wait.since != record->since)
		return;
	g_hash_table_remove(open, &record->task);
	finish(held, entry, record->time);
}

static gboolean is_still_waiting(const Held *held, const HeldStack *entry)
{
	return capture_wait_is_open(held->services->capture, entry->head.source, &entry->head.wait);
}

static void sweep_source(Held *held, GHashTable *open)
{
	guint turns = MIN(g_hash_table_size(open) / STRETCHES_A_SWEEP + 1, LONGEST_TURN);
	guint64 now = clocks_now(held->services->clocks);
	GHashTableIter iterator;
	HeldStack *entry;

	g_hash_table_iter_init(&iterator, open);
	while (g_hash_table_iter_next(&iterator, NULL, (void **)&entry)) {
		if ((entry->turn + held->sweeps) % turns ||
		    now < entry->head.wait.from + SECOND / 2)
			continue;
		if (is_still_waiting(held, entry)) {
			count_until(entry, now);
			review(held, entry);
		} else if (entry->is_overdue) {
			g_hash_table_iter_remove(&iterator);
			finish(held, entry, 0);
		} else {
			entry->is_overdue = TRUE;
		}
	}
}

void held_sweep(Held *held)
{
	held->sweeps++;
	for (guint id = 0; id < MAX_SOURCES; id++)
		if (held->open[id])
			sweep_source(held, held->open[id]);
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

	*head = sample_head_copy(&entry->head);
	head->time = entry->until;
	head->wall = clocks_wall(held->services->clocks, entry->until);
	head->duration = entry->owed;
	head->weight *= entry->owed;
	entry->owed = 0;
	entry->head.is_repeat = TRUE;
	review(held, entry);
	return stack;
}

guint64 held_unended(const Held *held)
{
	return held->unended;
}
