#include "collector/kernel_table.h"

#include <zlib.h>

#include "base/clock.h"
#include "base/order.h"
#include "collector/process_state.h"

/*
 * The kernel cannot see one library take another's place. So where that has just happened, and may
 * well happen again, it is told nothing, and userspace walks with the mappings of the moment.
 */
#define REPLACEMENT_HOLD (10 * SECOND)
/* How many neighbouring mappings of generated code go into one entry, each way. */
#define MAX_JOINED 512

struct KernelRow {
	GList link; /* its data is the process while the kernel has it */
	guint32 checksum;
	guint hot_count;
	guint64 hot[]; /* once there are too many mappings: an address in each recent one */
};

struct KernelTable {
	Capture *capture;
	GQueue by_use;
	guint64 generation;
	guint64 evictions;
};

KernelTable *kernel_table_new(Capture *capture)
{
	KernelTable *table = g_new0(KernelTable, 1);

	table->capture = capture;
	return table;
}

void kernel_table_free(KernelTable *table)
{
	while (table && table->by_use.head)
		g_queue_pop_head_link(&table->by_use)->data = NULL;
	g_free(table);
}

static KernelRow *row_of(Process *process)
{
	ProcessState *state = process->state;

	if (!state->kernel_row)
		state->kernel_row = g_malloc0(sizeof(KernelRow) + MAX_MAPPINGS * sizeof(guint64));
	return state->kernel_row;
}

void kernel_table_note(Process *process, const Mapping *mapping)
{
	if (space_length(process->space) <= MAX_MAPPINGS)
		return;

	KernelRow *row = row_of(process);

	for (guint i = 0; i < MIN(row->hot_count, MAX_MAPPINGS); i++)
		if (mapping_holds(mapping, row->hot[i]))
			return;
	row->hot[row->hot_count++ % MAX_MAPPINGS] = mapping->start;
}

static gboolean is_held_back(const Mapping *mapping, guint64 now)
{
	return mapping->original ||
	       (mapping->swaps_files && now < mapping->born + REPLACEMENT_HOLD);
}

static gboolean can_join(const Mapping *mapping, guint64 now)
{
	return mapping && !is_held_back(mapping, now) &&
	       mapping_is_generated(mapping) == ANSWER_READY;
}

/* JITs map their code in many small pieces. One entry serves for a run of them, gaps and all. */
static void join_neighbours(const Space *space, guint64 now, guint64 *start, guint64 *end)
{
	for (guint i = 0; i < MAX_JOINED && can_join(space_before(space, *start), now); i++)
		*start = space_before(space, *start)->start;
	for (guint i = 0; i < MAX_JOINED && can_join(space_after(space, *end), now); i++)
		*end = space_after(space, *end)->end;
}

/* An address in each mapping to be published, in order. */
static guint choose_mappings(Process *process, guint64 addresses[MAX_MAPPINGS])
{
	guint count = 0;

	if (space_length(process->space) > MAX_MAPPINGS) {
		const KernelRow *row = row_of(process);

		count = MIN(row->hot_count, MAX_MAPPINGS);
		memcpy(addresses, row->hot, count * sizeof(guint64));
		qsort(addresses, count, sizeof(guint64), order_u64);
		return count;
	}
	for (const Mapping *at = space_after(process->space, 0); at;
	     at = space_after(process->space, at->end))
		addresses[count++] = at->start;
	return count;
}

static void fill_mappings(Process *process, guint64 now, struct process_entry *entry)
{
	guint64 addresses[MAX_MAPPINGS], reached = 0;
	guint count = choose_mappings(process, addresses), length = 0;
	gboolean needs_userspace = jit_frames_needs_userspace(process);

	for (guint i = 0; i < PROCESS_RUNTIMES; i++)
		needs_userspace &= !(entry->runtimes[i].flags & RUNTIME_CLAIMS_GENERATED);
	for (guint i = 0; i < count; i++) {
		const Mapping *mapping = space_after(process->space, addresses[i]);

		if (addresses[i] < reached || !mapping_holds(mapping, addresses[i]) ||
		    is_held_back(mapping, now) || mapping_is_generated(mapping) == ANSWER_PENDING)
			continue;

		guint64 start = mapping->start, end = mapping->end;
		guint32 object = needs_userspace ? OBJECT_USERSPACE : OBJECT_FRAME_POINTER;

		if (mapping_is_generated(mapping) == ANSWER_READY)
			join_neighbours(process->space, now, &start, &end);
		else
			object = object_id(mapping->object);
		if (start < reached || (end - start) >> 12 > G_MAXUINT32)
			start = MAX(mapping->start, reached), end = mapping->end;
		entry->mappings[length++] = (struct mapping_entry){
			start, mapping->offset, MIN((end - start) >> 12, G_MAXUINT32), object};
		reached = end;
		/* One that was read from /proc can be newer than the last event. */
		if (mapping->object || mapping->is_replacement)
			entry->generation = MAX(entry->generation, mapping->born);
	}
	for (; length < MAX_MAPPINGS; length++)
		entry->mappings[length].start = G_MAXUINT64;
}

static void store(KernelTable *table, Process *process, struct process_entry *entry, guint64 synced)
{
	KernelRow *row = row_of(process);
	guint32 checksum = crc32(0, (const Bytef *)entry, sizeof(*entry));

	if (process->ended || (row->link.data && row->checksum == checksum))
		return;
	if (!row->link.data) {
		if (table->by_use.length == capture_process_room(table->capture)) {
			kernel_table_withdraw(table, table->by_use.head->data);
			table->evictions++;
		}
		row->link.data = process;
		g_queue_push_tail_link(&table->by_use, &row->link);
	}
	row->checksum = checksum;
	entry->generation = table->generation =
		MAX(table->generation + 1, MAX(synced, entry->generation));
	if (!capture_put_process(table->capture, process->pid, entry))
		kernel_table_withdraw(table, process);
}

void kernel_table_publish(KernelTable *table, Process *process, guint64 synced)
{
	const ProcessState *state = process->state;
	struct process_entry entry = {
		.stamp = process->stamp,
		.excluded = state->identity.admission == ADMISSION_NO,
		/* While they are in doubt, its samples wake us. */
		.cgroup = state->identity.left && state->identity.admission == ADMISSION_UNKNOWN
				  ? 0
				  : state->identity.cgroup,
		.loader_slot = state->runtimes.loader_slot,
	};

	if (process->ended)
		return;
	if (entry.excluded) {
		memcpy(entry.name, state->identity.name, sizeof(entry.name));
	} else {
		process_runtimes_entries(&state->runtimes, entry.runtimes);
		jit_frames_hint(process, &entry.perf_map);
		fill_mappings(process, synced, &entry);
	}
	store(table, process, &entry, synced);
}

static GList *link_of(const Process *process)
{
	KernelRow *row = process->state->kernel_row;

	return row && row->link.data ? &row->link : NULL;
}

void kernel_table_withdraw(KernelTable *table, Process *process)
{
	GList *link = link_of(process);

	if (!link)
		return;
	capture_remove_process(table->capture, process->pid);
	g_queue_unlink(&table->by_use, link);
	link->data = NULL;
}

gboolean kernel_table_touch(KernelTable *table, Process *process)
{
	GList *link = link_of(process);

	if (link) {
		g_queue_unlink(&table->by_use, link);
		g_queue_push_tail_link(&table->by_use, link);
	}
	return link != NULL;
}

guint kernel_table_length(const KernelTable *table)
{
	return table->by_use.length;
}

guint64 kernel_table_evictions(const KernelTable *table)
{
	return table->evictions;
}
