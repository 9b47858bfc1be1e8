#include "collector/open_waits.h"

/* A long wait gives a sample each second; very many take turns, within a window's length. */
#define STRETCHES_A_SWEEP 256
#define LONGEST_TURN 10
#define FOUND_A_SWEEP 1024

typedef struct {
	struct wait_id id; /* whose `from` moves on as time is accounted for */
	guint64 odds;
	Pending *pending;
	guint turn;
	gboolean is_overdue; /* it is over, and its end should be in the ring */
} OpenWait;

struct OpenWaits {
	const Capture *capture;
	const Clocks *clocks;
	WaitObserver observer;
	GHashTable *by_source[MAX_SOURCES]; /* each by task */
	guint64 started, unended;
	guint begun, sweeps, found;
};

OpenWaits *open_waits_new(const Capture *capture, const Clocks *clocks, WaitObserver observer)
{
	OpenWaits waits = {capture, clocks, observer, .started = clocks_now(clocks)};

	for (guint id = 0; id < capture_source_count(capture); id++)
		if (source_waits(capture_source(capture, id)))
			waits.by_source[id] =
				g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
	return g_memdup2(&waits, sizeof(waits));
}

static void discard(G_GNUC_UNUSED void *task, void *wait, G_GNUC_UNUSED void *context)
{
	Pending *pending = ((OpenWait *)wait)->pending;

	if (pending->wait.is_parked)
		pending_free(pending);
}

void open_waits_free(OpenWaits *waits)
{
	for (guint id = 0; waits && id < MAX_SOURCES; id++) {
		if (!waits->by_source[id])
			continue;
		g_hash_table_foreach(waits->by_source[id], discard, NULL);
		g_hash_table_unref(waits->by_source[id]);
	}
	g_free(waits);
}

static void account(OpenWait *wait, guint64 until)
{
	Pending *pending = wait->pending;

	if (!pending->record.weight)
		pending->wait.length = 0;
	pending->wait.due = MAX(until, pending->record.time);
	pending->wait.length += until - MIN(until, wait->id.from);
	/* Every stack is delivered at least once. */
	if (until > wait->id.from || !pending->wait.was_delivered)
		pending->record.weight += MAX(until - MIN(until, wait->id.from), 1) * wait->odds;
	wait->id.from = MAX(wait->id.from, until);
}

/* `time` is 0 if nobody knows when it ended. The caller removes it from its table. */
static void finish(OpenWaits *waits, OpenWait *wait, guint64 time)
{
	Pending *pending = wait->pending;

	if (time)
		account(wait, time);
	waits->unended += !pending->record.weight && !pending->wait.was_delivered;
	pending->wait.is_open = FALSE;
	waits->observer.changed(waits->observer.context, pending);
}

void open_waits_begin(OpenWaits *waits, Pending *pending)
{
	GHashTable *table = waits->by_source[pending->record.source];
	OpenWait wait = {pending->record.wait, pending->record.weight, pending, waits->begun++,
			 FALSE};
	OpenWait *earlier = g_hash_table_lookup(table, &wait.id.task);

	wait.id.from = MAX(wait.id.from, waits->started);
	if (earlier) {
		/* Either the same wait now stands for itself alone, or an end has gone missing. */
		finish(waits, earlier, earlier->id.since == wait.id.since ? wait.id.from : 0);
		g_hash_table_remove(table, &wait.id.task);
	}
	pending->record.weight = 0;
	pending->wait.is_wait = pending->wait.is_open = TRUE;

	OpenWait *kept = g_memdup2(&wait, sizeof(wait));

	g_hash_table_insert(table, &kept->id.task, kept);
}

void open_waits_end(OpenWaits *waits, const struct wait_end_record *record)
{
	GHashTable *table = waits->by_source[record->source];
	OpenWait *wait = g_hash_table_lookup(table, &record->task);

	if (!wait || wait->id.since != record->since)
		return;
	finish(waits, wait, record->time);
	g_hash_table_remove(table, &record->task);
}

static gboolean take_found(void *context, const struct sample_record *record, gsize size)
{
	OpenWaits *waits = context;

	return waits->observer.found(waits->observer.context, record, size) &&
	       ++waits->found < FOUND_A_SWEEP;
}

static void sweep_table(OpenWaits *waits, GHashTable *table, const Waits *kernel)
{
	guint turns = MIN(g_hash_table_size(table) / STRETCHES_A_SWEEP + 1, LONGEST_TURN);
	guint64 now = clocks_now(waits->clocks);
	GHashTableIter iterator;
	OpenWait *wait;

	g_hash_table_iter_init(&iterator, table);
	while (g_hash_table_iter_next(&iterator, NULL, (void **)&wait)) {
		if ((wait->turn + waits->sweeps) % turns || now < wait->id.from + SECOND / 2)
			continue;
		if (waits_is_open(kernel, &wait->id)) {
			account(wait, now);
			waits->observer.changed(waits->observer.context, wait->pending);
		} else if (wait->is_overdue) {
			finish(waits, wait, 0);
			g_hash_table_iter_remove(&iterator);
		} else {
			wait->is_overdue = TRUE;
		}
	}
}

void open_waits_sweep(OpenWaits *waits)
{
	waits->sweeps++;
	for (guint id = 0; id < MAX_SOURCES; id++) {
		if (!waits->by_source[id])
			continue;

		Waits *kernel = source_waits(capture_source(waits->capture, id));

		waits->found = 0;
		waits_find(kernel, take_found, waits);
		sweep_table(waits, waits->by_source[id], kernel);
	}
}

void open_waits_stop(OpenWaits *waits, guint64 time)
{
	GHashTableIter iterator;
	OpenWait *wait;

	for (guint id = 0; id < MAX_SOURCES; id++) {
		if (!waits->by_source[id])
			continue;

		const Waits *kernel = source_waits(capture_source(waits->capture, id));

		g_hash_table_iter_init(&iterator, waits->by_source[id]);
		while (g_hash_table_iter_next(&iterator, NULL, (void **)&wait)) {
			finish(waits, wait, waits_is_open(kernel, &wait->id) ? time : 0);
			g_hash_table_iter_remove(&iterator);
		}
	}
}

guint64 open_waits_unended(const OpenWaits *waits)
{
	return waits->unended;
}
