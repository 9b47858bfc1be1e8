#include "collector/gauges.h"

#include "collector/gauge_snapshot.h"
#include "collector/intake.h"
#include "collector/peak.h"
#include "collector/residence.h"
#include "collector/tracker.h"
#include "process/table.h"

/* Just under a window's length, as ticks come a second apart. */
#define SNAPSHOT_PAUSE (9500 * MILLISECOND)
/* A process can end at any moment, so pages are read at ticks, for at most 1/200 of the time.
 */
#define READING_SHARE 200

/* One process, under one event. */
typedef struct {
	SampleHead head; /* of its last sample */
	LiveSet *set;
	GHashTable *unplaced; /* by thread, the LiveRange whose address is still to come */
	guint64 total;	      /* under `rss`, the kernel's at the last reading */
	guint64 largest;      /* under `heap`, at any tick */
	guint64 first_time, read_at;
	guint64 read_up_to; /* the time of the last fault that a reading has checked */
	gboolean was_put_off;
	guint64 at_faults[2]; /* the kernel's running count at the last fault, and the one before */
	Peak peak;
	gboolean is_oom_killed;
} Holder;

typedef struct {
	GHashTable *holders; /* by Process; NULL unless the source is a gauge */
	gboolean is_resident;
	SampleHead last; /* of any process, for a snapshot of nothing */
} Gauge;

struct Gauges {
	const Services *services;
	Gauge each[MAX_SOURCES];
	GQueue snapshots;
	gsize bytes;
	gsize crowded_at;     /* past so many bytes, making room does not wait for a tick */
	guint64 least_weight; /* 0 while there is room */
	guint64 snapshot_due, reading_due;
	guint64 stopped_at;
	GaugeCounts counts;
};

static void unplaced_free(void *range)
{
	origin_unref(((LiveRange *)range)->origin);
	g_free(range);
}

static void holder_free(void *data)
{
	Holder *holder = data;

	live_set_free(holder->set);
	peak_clear(&holder->peak);
	g_hash_table_unref(holder->unplaced);
	sample_head_clear(&holder->head);
	g_free(holder);
}

static Holder *holder_of(Gauges *gauges, const SampleHead *head)
{
	Gauge *gauge = &gauges->each[head->source];
	Holder *holder = g_hash_table_lookup(gauge->holders, head->process);

	if (!holder) {
		holder = g_new0(Holder, 1);
		holder->first_time = head->time;
		holder->set = live_set_new();
		holder->unplaced = g_hash_table_new_full(NULL, NULL, NULL, unplaced_free);
		g_hash_table_insert(gauge->holders, head->process, holder);
		head->process->is_kept = TRUE;
	}
	sample_head_clear(&holder->head);
	sample_head_clear(&gauge->last);
	holder->head = sample_head_copy(head);
	gauge->last = sample_head_copy(head);
	return holder;
}

/* So that a process of -p has its total, even if it touches no page. */
static void add_idle_process(Gauges *gauges, guint source, pid_t pid)
{
	SampleHead head;

	if (!intake_unsampled(gauges->services, pid, &head))
		return;
	head.source = source;
	holder_of(gauges, &head);
	sample_head_clear(&head);
}

Gauges *gauges_new(const Services *services)
{
	Gauges *gauges = g_new0(Gauges, 1);
	const Target *target = &services->config->target;

	gauges->services = services;
	for (guint id = 0; id < capture_source_count(services->capture); id++) {
		Gauge *gauge = &gauges->each[id];

		if (!capture_traits(services->capture, id).is_gauge)
			continue;
		gauge->holders = g_hash_table_new_full(NULL, NULL, NULL, holder_free);
		gauge->is_resident = capture_traits(services->capture, id).is_resident;
		for (guint i = 0;
		     gauge->is_resident && target->kind == TARGET_PIDS && i < target->pid_count;
		     i++)
			add_idle_process(gauges, id, target->pids[i]);
	}
	return gauges;
}

void gauges_free(Gauges *gauges)
{
	if (!gauges)
		return;
	g_queue_clear_full(&gauges->snapshots, (GDestroyNotify)gauge_snapshot_free);
	for (guint id = 0; id < MAX_SOURCES; id++) {
		g_clear_pointer(&gauges->each[id].holders, g_hash_table_unref);
		sample_head_clear(&gauges->each[id].last);
	}
	g_free(gauges);
}

/* A new list. */
static GList *holders_of(const Gauge *gauge)
{
	return gauge->holders ? g_hash_table_get_values(gauge->holders) : NULL;
}

/* A recording of a command or of -p also shows the processes that have ended. */
static gboolean keeps_ended(const Gauges *gauges)
{
	return !gauges->services->policy.bounds_rates &&
	       target_is_family(&gauges->services->config->target);
}

/* Half of the lightest ranges go, and the others weigh double, so that sums stay right. */
static void make_room(Gauges *gauges)
{
	gauges->least_weight = 2 * MAX(gauges->least_weight, MEMORY_INTERVAL);
	for (guint id = 0; id < MAX_SOURCES; id++) {
		g_autoptr(GList) holders = holders_of(&gauges->each[id]);

		for (const GList *link = holders; link; link = link->next) {
			const Holder *holder = link->data;

			gauges->counts.thinned += live_set_thin(holder->set, gauges->least_weight);
			if (holder->peak.set)
				live_set_thin(holder->peak.set, gauges->least_weight);
		}
	}
	/* Samples in flight and snapshots let go of theirs only later. */
	gauges->crowded_at = gauges->bytes + gauges->services->policy.memory.live_sets / 2;
	notices_say(
		gauges->services->notices,
		"the live set of sampled memory is full, so fewer samples are kept and each weighs more: totals stay right, and small ones get less exact");
}

static void add_range(Gauges *gauges, Holder *holder, LiveRange *range)
{
	range->counted = range->weight;
	if (range->weight && live_range_survives(range, gauges->least_weight)) {
		live_set_add(holder->set, range);
		return;
	}
	live_set_remove(holder->set, range->kind, range->address);
	gauges->counts.thinned += range->weight != 0;
}

static void add_fault(const Gauges *gauges, Holder *holder, LiveRange *fault)
{
	guint64 total = fault->size;

	fault->came_with_growth = total > MIN(holder->at_faults[0], holder->at_faults[1]);
	holder->at_faults[1] = holder->at_faults[0];
	holder->at_faults[0] = total;
	if (keeps_ended(gauges))
		peak_note_fault(&holder->peak, holder->set, holder->read_up_to, total,
				holder->head.time);
	residence_add_fault(holder->set, fault, gauges->least_weight);
}

Origin *gauges_add(Gauges *gauges, const SampleHead *head)
{
	Holder *holder = holder_of(gauges, head);
	struct sampled_range sampled;

	if (gauges->bytes > MAX(gauges->crowded_at, gauges->services->policy.memory.live_sets))
		make_room(gauges);
	memcpy(&sampled, head->counters, sizeof(sampled));

	LiveRange range = {sampled.address, sampled.size, sampled.kind, .weight = head->weight,
			   .origin = origin_new(head, &gauges->bytes)};

	gauges->counts.kept++;
	if (range.kind >= RANGE_PAGE) {
		add_fault(gauges, holder, &range);
	} else if (range.kind >= RANGE_UNPLACED) {
		origin_ref(range.origin);
		g_hash_table_insert(holder->unplaced, GUINT_TO_POINTER(head->tid),
				    g_memdup2(&range, sizeof(range)));
	} else {
		add_range(gauges, holder, &range);
	}
	return range.origin;
}

static void place(Gauges *gauges, Holder *holder, const struct memory_change_record *record)
{
	LiveRange *range = g_hash_table_lookup(holder->unplaced, GUINT_TO_POINTER(record->tid));

	if (range && record->address) {
		range->address = record->address;
		range->kind = range->kind == RANGE_UNPLACED ? RANGE_BLOCK : RANGE_MAPPING;
		add_range(gauges, holder, range);
	}
	g_hash_table_remove(holder->unplaced, GUINT_TO_POINTER(record->tid));
}

/* A reading contends with the process for its page tables, so they get rarer as it gets older. */
static gboolean is_worth_reading(const Holder *holder, guint64 now)
{
	return holder->head.time > holder->read_up_to &&
	       now >= holder->read_at + MIN((now - holder->first_time) / 3, SECOND / 2);
}

/*
 * Faults can come between the draining of the ring and a reading. If the process has also shrunk
 * by then, the reading is put off once, so that its peak is whole before its pages are forgotten.
 */
static void read_holder(const Gauges *gauges, Holder *holder, guint64 now, gboolean is_last)
{
	guint64 least = is_last || holder->was_put_off ? 0 : peak_unshrunk(&holder->peak);

	if (keeps_ended(gauges))
		peak_update(&holder->peak, holder->set, holder->read_up_to);
	holder->was_put_off =
		!residence_read(holder->set, holder->head.process, now, least, &holder->total);
	if (holder->was_put_off)
		return;
	holder->read_at = now;
	holder->read_up_to = holder->head.time;
	if (keeps_ended(gauges))
		peak_note_reading(&holder->peak, holder->set, holder->total);
}

static void read_pages(const Gauges *gauges, Gauge *gauge, guint64 now, gboolean reads_all)
{
	g_autoptr(GList) holders = gauge->is_resident ? holders_of(gauge) : NULL;

	for (const GList *link = holders; link; link = link->next) {
		Holder *holder = link->data;

		if (!holder->is_oom_killed && (reads_all || is_worth_reading(holder, now)))
			read_holder(gauges, holder, now, reads_all);
	}
}

static void note_largest(const Gauges *gauges, Gauge *gauge)
{
	g_autoptr(GList) holders =
		!gauge->is_resident && keeps_ended(gauges) ? holders_of(gauge) : NULL;

	for (const GList *link = holders; link; link = link->next) {
		Holder *holder = link->data;
		guint64 total = holder->head.process->ended ? 0 : live_set_total(holder->set);

		holder->largest = MAX(holder->largest, total);
	}
}

static void add_holder(const Gauges *gauges, const Gauge *gauge, const Holder *holder,
		       GaugeSnapshot *snapshot)
{
	gboolean shows_peak =
		holder->peak.set && !holder->is_oom_killed && holder->read_at < gauges->stopped_at;
	const guint64 *total = shows_peak ? &holder->peak.total : &holder->total;

	gauge_snapshot_add(snapshot, shows_peak ? holder->peak.set : holder->set,
			   &(SnapshotSubject){&holder->head, gauge->is_resident ? total : NULL,
					      holder->is_oom_killed});
	if (shows_peak)
		notices_say(gauges->services->notices,
			    "rss shows a process that has exited as it was at its largest");
	else if (holder->head.process->ended &&
		 holder->largest > 10 * (live_set_total(holder->set) + MEMORY_INTERVAL))
		notices_say(
			gauges->services->notices,
			"heap shows a process at its exit, and one had freed most of its memory by then: to see what it held, end the recording first with -d, or use -e rss");
}

static void take_snapshot(Gauges *gauges, guint source, guint64 time)
{
	Gauge *gauge = &gauges->each[source];
	GaugeSnapshot *snapshot =
		gauge_snapshot_new(source, time, clocks_wall(gauges->services->clocks, time));
	g_autoptr(GList) holders = holders_of(gauge);
	gboolean is_empty = TRUE;

	read_pages(gauges, gauge, time, TRUE);
	for (const GList *link = holders; link; link = link->next) {
		Holder *holder = link->data;
		Process *process = holder->head.process;

		if (holder->is_oom_killed || keeps_ended(gauges) || !process->ended) {
			add_holder(gauges, gauge, holder, snapshot);
			gauges->counts.unread += gauges->stopped_at && gauge->is_resident &&
						 !holder->read_at && !holder->is_oom_killed &&
						 !holder->peak.set;
			is_empty = FALSE;
		}
		if (holder->is_oom_killed)
			g_hash_table_remove(gauge->holders, process);
	}
	if (is_empty && gauge->last.process) {
		LiveSet *nothing = live_set_new();

		gauge_snapshot_add(snapshot, nothing, &(SnapshotSubject){.head = &gauge->last});
		live_set_free(nothing);
	}
	g_queue_push_tail(&gauges->snapshots, snapshot);
}

static void note_oom_kill(Gauges *gauges, const struct memory_change_record *record)
{
	Gauge *gauge = &gauges->each[record->source];
	g_autoptr(GList) holders = holders_of(gauge);

	for (const GList *link = holders; link; link = link->next) {
		Holder *holder = link->data;
		const Process *process = holder->head.process;

		if (process->pid != (pid_t)record->pid || holder->is_oom_killed ||
		    (process->ended && process->ended < record->time))
			continue;

		g_autofree char *message = g_strdup_printf(
			"the OOM killer took %s (pid %d): its last %s is kept",
			holder->head.labels->name, process->pid,
			capture_event(gauges->services->capture, record->source)->name);

		notices_say(gauges->services->notices, message);
		holder->is_oom_killed = TRUE;

		guint64 assumed =
			gauge->is_resident ? residence_assume(holder->set, holder->read_up_to) : 0;

		holder->total = MAX(holder->total, holder->at_faults[0] ?: assumed);
		if (gauges->services->policy.bounds_rates)
			take_snapshot(gauges, record->source, record->time);
		return;
	}
}

void gauges_apply(Gauges *gauges, const struct memory_change_record *record)
{
	if (record->change == CHANGE_OOM_KILLED) {
		note_oom_kill(gauges, record);
		return;
	}

	Holder *holder = g_hash_table_lookup(
		gauges->each[record->source].holders,
		tracker_find(gauges->services->tracker, (pid_t)record->pid, record->time, NULL));

	if (holder && record->change == CHANGE_FREED)
		live_set_remove(holder->set, RANGE_BLOCK, record->address);
	else if (holder && record->change == CHANGE_UNMAPPED)
		live_set_unmap(holder->set, record->address, record->size);
	else if (holder)
		place(gauges, holder, record);
}

void gauges_forget_heap(Gauges *gauges, const Process *process)
{
	for (Gauge *gauge = gauges->each; gauge < gauges->each + MAX_SOURCES; gauge++) {
		const Holder *holder =
			gauge->holders ? g_hash_table_lookup(gauge->holders, process) : NULL;

		if (holder && !gauge->is_resident && !holder->is_oom_killed)
			g_hash_table_remove(gauge->holders, process);
	}
}

guint64 gauges_snapshot_due(const Gauges *gauges)
{
	return gauges->snapshot_due;
}

/* The news of an OOM kill comes before the end, and so has been drained by now. */
static gboolean is_over(G_GNUC_UNUSED void *process, void *data, void *context)
{
	const Holder *holder = data;
	const Gauges *gauges = context;

	return holder->head.process->ended && !holder->is_oom_killed && !keeps_ended(gauges) &&
	       holder->head.process->ended + SECOND < tracker_time(gauges->services->tracker);
}

void gauges_tick(Gauges *gauges)
{
	const Services *services = gauges->services;
	guint64 now = clocks_now(services->clocks);
	gboolean is_continuous = services->policy.bounds_rates;

	if (gauges->stopped_at)
		return;
	for (guint id = 0; id < MAX_SOURCES; id++) {
		if (!gauges->each[id].holders)
			continue;
		g_hash_table_foreach_remove(gauges->each[id].holders, is_over, gauges);
		if (is_continuous && now >= gauges->snapshot_due) {
			take_snapshot(gauges, id, now);
		} else if (now >= gauges->reading_due) {
			read_pages(gauges, &gauges->each[id], now, FALSE);
			note_largest(gauges, &gauges->each[id]);
		}
	}
	if (now >= gauges->snapshot_due)
		gauges->snapshot_due = now + SNAPSHOT_PAUSE;
	if (now >= gauges->reading_due)
		gauges->reading_due = now + READING_SHARE * (clocks_now(services->clocks) - now);
	gauges->crowded_at =
		MIN(gauges->crowded_at, gauges->bytes + services->policy.memory.live_sets / 2);
	/* A snapshot holds on to origins until it is delivered. */
	if (gauges->bytes > services->policy.memory.live_sets && !gauges->snapshots.length)
		make_room(gauges);
	else if (gauges->bytes < services->policy.memory.live_sets / 4)
		gauges->least_weight =
			gauges->least_weight > 2 * MEMORY_INTERVAL ? gauges->least_weight / 2 : 0;
}

void gauges_stop(Gauges *gauges, guint64 time)
{
	gauges->stopped_at = time;
	for (guint id = 0; id < MAX_SOURCES; id++)
		if (gauges->each[id].holders)
			take_snapshot(gauges, id, time);
}

ResolvedStack *gauges_take_charge(Gauges *gauges, SampleHead *head)
{
	for (GaugeSnapshot *first;
	     (first = g_queue_peek_head(&gauges->snapshots)) && gauge_snapshot_is_ready(first);
	     gauge_snapshot_free(g_queue_pop_head(&gauges->snapshots))) {
		ResolvedStack *stack = gauge_snapshot_take(first, head);

		gauges->counts.delivered += stack ? MAX(head->count, 1) : 0;
		if (stack)
			return stack;
	}
	return NULL;
}

GaugeCounts gauges_counts(const Gauges *gauges)
{
	return gauges->counts;
}
