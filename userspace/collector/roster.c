#include "collector/roster.h"

#include <bpf/bpf.h>
#include <zlib.h>

#include "base/clock.h"
#include "base/order.h"

/*
 * The kernel cannot see one library take another's place. So where that has just happened, and may
 * well happen again, it is told nothing, and userspace walks with the mappings of the moment.
 */
#define REPLACEMENT_HOLD (10 * SECOND)
/* How many neighbouring mappings of generated code go into one entry, each way. */
#define MAX_JOINED 512

typedef struct {
	GList link; /* its data is the process while the kernel has it */
	guint32 checksum;
	guint hot_count;
	guint64 hot[]; /* once there are too many mappings: an address in each recent one */
} Published;

struct Roster {
	int map;
	guint capacity;
	JitFrames *jit;
	GQueue by_use;
	guint64 generation;
	guint64 evictions;
};

Roster *roster_new(int map, guint capacity, JitFrames *jit)
{
	Roster *roster = g_new0(Roster, 1);

	roster->map = map;
	roster->capacity = capacity;
	roster->jit = jit;
	return roster;
}

void roster_free(Roster *roster)
{
	while (roster && roster->by_use.head)
		g_queue_pop_head_link(&roster->by_use)->data = NULL;
	g_free(roster);
}

static Published *published_of(Process *process)
{
	return process_slot(process, SLOT_KERNEL_ENTRY,
			    sizeof(Published) + MAX_MAPPINGS * sizeof(guint64), g_free);
}

void roster_note(Process *process, const Mapping *mapping)
{
	if (space_length(process->space) <= MAX_MAPPINGS)
		return;

	Published *published = published_of(process);

	for (guint i = 0; i < MIN(published->hot_count, MAX_MAPPINGS); i++)
		if (mapping_holds(mapping, published->hot[i]))
			return;
	published->hot[published->hot_count++ % MAX_MAPPINGS] = mapping->start;
}

static gboolean is_on_probation(const Mapping *mapping, guint64 now)
{
	return mapping->is_replacement && now < mapping->born + REPLACEMENT_HOLD;
}

static gboolean can_join(const Mapping *mapping, guint64 now)
{
	return mapping && !is_on_probation(mapping, now) &&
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
		const Published *published = published_of(process);

		count = MIN(published->hot_count, MAX_MAPPINGS);
		memcpy(addresses, published->hot, count * sizeof(guint64));
		qsort(addresses, count, sizeof(guint64), order_u64);
		return count;
	}
	for (const Mapping *at = space_after(process->space, 0); at;
	     at = space_after(process->space, at->end))
		addresses[count++] = at->start;
	return count;
}

static void fill_mappings(Roster *roster, Process *process, guint64 now,
			  struct process_entry *entry)
{
	guint64 addresses[MAX_MAPPINGS], reached = 0;
	guint count = choose_mappings(process, addresses), length = 0;
	gboolean has_rules = !(entry->runtime.flags & RUNTIME_CLAIMS_GENERATED) &&
			     jit_frames_has_rules(roster->jit, process);

	for (guint i = 0; i < count; i++) {
		const Mapping *mapping = space_after(process->space, addresses[i]);

		if (addresses[i] < reached || !mapping_holds(mapping, addresses[i]) ||
		    is_on_probation(mapping, now) ||
		    mapping_is_generated(mapping) == ANSWER_PENDING)
			continue;

		guint64 start = mapping->start, end = mapping->end;
		guint32 object = has_rules ? OBJECT_USERSPACE : OBJECT_FRAME_POINTER;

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

static void store(Roster *roster, Process *process, struct process_entry *entry, guint64 synced)
{
	Published *published = published_of(process);
	guint32 checksum = crc32(0, (const Bytef *)entry, sizeof(*entry));

	if (process->ended || (published->link.data && published->checksum == checksum))
		return;
	if (!published->link.data) {
		if (roster->by_use.length == roster->capacity) {
			roster_withdraw(roster, roster->by_use.head->data);
			roster->evictions++;
		}
		published->link.data = process;
		g_queue_push_tail_link(&roster->by_use, &published->link);
	}
	published->checksum = checksum;
	entry->generation = roster->generation =
		MAX(roster->generation + 1, MAX(synced, entry->generation));
	if (bpf_map_update_elem(roster->map, &process->pid, entry, BPF_ANY))
		roster_withdraw(roster, process);
}

void roster_publish(Roster *roster, Process *process, const struct runtime_entry *runtime,
		    guint64 synced)
{
	struct process_entry entry = {.stamp = process->stamp};

	if (process->ended)
		return;
	if (runtime)
		entry.runtime = *runtime;
	jit_frames_hint(roster->jit, process, &entry.perf_map);
	fill_mappings(roster, process, synced, &entry);
	store(roster, process, &entry, synced);
}

void roster_exclude(Roster *roster, Process *process, guint64 cgroup)
{
	struct process_entry entry = {.stamp = process->stamp, .excluded = 1, .cgroup = cgroup};

	store(roster, process, &entry, 0);
}

static GList *link_of(const Process *process)
{
	Published *published = process->slots[SLOT_KERNEL_ENTRY].data;

	return published && published->link.data ? &published->link : NULL;
}

void roster_withdraw(Roster *roster, Process *process)
{
	GList *link = link_of(process);

	if (!link)
		return;
	bpf_map_delete_elem(roster->map, &process->pid);
	g_queue_unlink(&roster->by_use, link);
	link->data = NULL;
}

gboolean roster_touch(Roster *roster, Process *process)
{
	GList *link = link_of(process);

	if (link) {
		g_queue_unlink(&roster->by_use, link);
		g_queue_push_tail_link(&roster->by_use, link);
	}
	return link != NULL;
}

guint roster_length(const Roster *roster)
{
	return roster->by_use.length;
}

guint64 roster_evictions(const Roster *roster)
{
	return roster->evictions;
}
