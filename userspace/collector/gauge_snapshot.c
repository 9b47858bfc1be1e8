#include "collector/gauge_snapshot.h"

typedef struct {
	Origin *origin;
	guint64 weight;
	guint32 count;
	gboolean is_oom_killed;
} SnapshotRow;

struct GaugeSnapshot {
	guint source;
	guint64 time;
	gint64 wall;
	GArray *rows;
	guint ready; /* how many rows are known to have their stacks */
	gboolean is_merged;
	gsize account; /* of its own origins, which are not a live set's burden */
};

static void row_clear(void *row)
{
	origin_unref(((SnapshotRow *)row)->origin);
}

GaugeSnapshot *gauge_snapshot_new(guint source, guint64 time, gint64 wall)
{
	GaugeSnapshot *snapshot = g_new(GaugeSnapshot, 1);

	*snapshot = (GaugeSnapshot){source, time, wall,
				    .rows = g_array_new(FALSE, FALSE, sizeof(SnapshotRow))};
	g_array_set_clear_func(snapshot->rows, row_clear);
	return snapshot;
}

void gauge_snapshot_free(GaugeSnapshot *snapshot)
{
	if (!snapshot)
		return;
	g_array_unref(snapshot->rows);
	g_free(snapshot);
}

/* With no weight, it says that there is nothing. */
static void add_remainder(GaugeSnapshot *snapshot, const SnapshotSubject *subject, guint64 weight)
{
	SnapshotRow row = {origin_new(subject->head, &snapshot->account), weight, weight != 0,
			   subject->is_oom_killed};

	origin_give(row.origin, resolved_stack_new(0));
	row.origin->head.has_user_stack = FALSE;
	row.origin->head.tid = row.origin->head.process->pid;
	g_strlcpy(row.origin->head.thread, row.origin->head.labels->name,
		  sizeof(row.origin->head.thread));
	row.origin->head.sequel.kind = weight ? SEQUEL_NOT_SEEN : SEQUEL_NONE;
	g_array_append_val(snapshot->rows, row);
}

void gauge_snapshot_add(GaugeSnapshot *snapshot, const LiveSet *set, const SnapshotSubject *subject)
{
	g_autoptr(GPtrArray) ranges = live_set_ranges(set);
	guint64 sum = live_set_total(set), added = 0;
	/* An estimate can lie above the truth. */
	double scale =
		subject->total && sum > *subject->total ? (double)*subject->total / (double)sum : 1;

	for (guint i = 0; i < ranges->len; i++) {
		const LiveRange *range = ranges->pdata[i];
		SnapshotRow row = {range->origin, (guint64)((double)range->counted * scale), 1,
				   subject->is_oom_killed};

		if (!row.weight)
			continue;
		origin_ref(row.origin);
		g_array_append_val(snapshot->rows, row);
		added += row.weight;
	}
	if (subject->total && added < *subject->total)
		add_remainder(snapshot, subject, *subject->total - added);
	else if (!snapshot->rows->len)
		add_remainder(snapshot, subject, 0);
}

static guint row_hash(const void *row)
{
	const Origin *origin = ((const SnapshotRow *)row)->origin;
	guint64 hash = origin->head.tid;

	for (guint i = 0; i < origin->stack->length; i++)
		hash = hash * 31 + origin->stack->items[i].address +
		       (guintptr)origin->stack->items[i].object;
	return g_int64_hash(&hash);
}

static gboolean are_stacks_alike(const ResolvedStack *one, const ResolvedStack *other)
{
	if (one->length != other->length || one->cut != other->cut ||
	    one->thread != other->thread || one->attributes || other->attributes)
		return FALSE;
	for (guint i = 0; i < one->length; i++)
		if (one->items[i].address != other->items[i].address ||
		    one->items[i].object != other->items[i].object)
			return FALSE;
	return TRUE;
}

static gboolean row_equal(const void *a, const void *b)
{
	const Origin *one = ((const SnapshotRow *)a)->origin;
	const Origin *other = ((const SnapshotRow *)b)->origin;

	return one->head.labels == other->head.labels && one->head.process == other->head.process &&
	       one->head.tid == other->head.tid &&
	       one->head.was_walked_in_kernel == other->head.was_walked_in_kernel &&
	       g_str_equal(one->head.thread, other->head.thread) &&
	       one->head.sequel.kind == other->head.sequel.kind &&
	       are_stacks_alike(one->stack, other->stack);
}

static void merge_rows(GaugeSnapshot *snapshot)
{
	g_autoptr(GHashTable) firsts = g_hash_table_new(row_hash, row_equal);

	for (guint i = 0; i < snapshot->rows->len; i++) {
		SnapshotRow *row = &g_array_index(snapshot->rows, SnapshotRow, i);
		SnapshotRow *first = row->origin->stack ? g_hash_table_lookup(firsts, row) : row;

		if (!first) {
			g_hash_table_add(firsts, row);
			continue;
		}
		first->weight += row->weight;
		first->count += row->count;
		g_clear_pointer(&row->origin, origin_unref);
	}
}

gboolean gauge_snapshot_is_ready(GaugeSnapshot *snapshot)
{
	if (snapshot->is_merged)
		return TRUE;
	for (; snapshot->ready < snapshot->rows->len; snapshot->ready++)
		if (!g_array_index(snapshot->rows, SnapshotRow, snapshot->ready).origin->is_given)
			return FALSE;
	merge_rows(snapshot);
	return snapshot->is_merged = TRUE;
}

ResolvedStack *gauge_snapshot_take(GaugeSnapshot *snapshot, SampleHead *head)
{
	ResolvedStack *stack = NULL;

	for (; !stack && snapshot->rows->len;
	     g_array_set_size(snapshot->rows, snapshot->rows->len - 1)) {
		const SnapshotRow *row =
			&g_array_index(snapshot->rows, SnapshotRow, snapshot->rows->len - 1);

		if (!row->origin)
			continue;
		stack = resolved_stack_ref(row->origin->stack);
		*head = sample_head_copy(&row->origin->head);
		head->source = snapshot->source;
		head->time = snapshot->time;
		head->wall = snapshot->wall;
		head->weight = row->weight;
		head->count = row->count;
		head->is_oom_killed = row->is_oom_killed;
		head->is_repeat = TRUE;
	}
	return stack;
}
