#include "collector/live_set.h"

/* What an origin's range, its node in the tree and malloc's headers add. */
#define ORIGIN_OVERHEAD 192

struct LiveSet {
	GTree *ranges;
};

static gsize stack_bytes(const ResolvedStack *stack)
{
	return stack ? sizeof(*stack) + stack->length * sizeof(StackItem) : 0;
}

Origin *origin_new(const SampleHead *head, gsize *account)
{
	Origin origin = {.head = sample_head_copy(head), .account = account};

	*account += sizeof(origin) + ORIGIN_OVERHEAD;
	return g_rc_box_dup(sizeof(origin), &origin);
}

Origin *origin_ref(Origin *origin)
{
	return g_rc_box_acquire(origin);
}

static void origin_clear(void *data)
{
	Origin *origin = data;

	*origin->account -= sizeof(*origin) + ORIGIN_OVERHEAD + stack_bytes(origin->stack);
	sample_head_clear(&origin->head);
	resolved_stack_unref(origin->stack);
}

void origin_unref(Origin *origin)
{
	if (origin)
		g_rc_box_release_full(origin, origin_clear);
}

void origin_give(Origin *origin, ResolvedStack *stack)
{
	origin->stack = stack;
	origin->is_given = TRUE;
	*origin->account += stack_bytes(stack);
}

/* Ranges of one kind never overlap in the tree, so one that does is taken for equal. */
static int compare_ranges(const void *a, const void *b, G_GNUC_UNUSED void *context)
{
	const LiveRange *one = a, *other = b;

	if (one->kind != other->kind)
		return one->kind < other->kind ? -1 : 1;
	if (one->address < other->address)
		return other->address - one->address < one->size ? 0 : -1;
	return one->address - other->address < other->size ? 0 : 1;
}

static void range_free(void *range)
{
	origin_unref(((LiveRange *)range)->origin);
	g_free(range);
}

LiveSet *live_set_new(void)
{
	return g_memdup2(&(LiveSet){g_tree_new_full(compare_ranges, NULL, range_free, NULL)},
			 sizeof(LiveSet));
}

void live_set_free(LiveSet *set)
{
	if (!set)
		return;
	g_tree_unref(set->ranges);
	g_free(set);
}

static void insert(LiveSet *set, const LiveRange *range)
{
	LiveRange *copy = g_memdup2(range, sizeof(*range));

	origin_ref(copy->origin);
	g_tree_insert(set->ranges, copy, copy);
}

void live_set_add(LiveSet *set, const LiveRange *range)
{
	LiveRange added = *range;

	added.size = CLAMP(added.size, 1, G_MAXUINT64 - added.address ?: 1);
	if (added.kind == RANGE_MAPPING)
		live_set_unmap(set, added.address, added.size);
	while (g_tree_remove(set->ranges, &added))
		continue;
	insert(set, &added);
}

void live_set_remove(LiveSet *set, enum range_kind kind, guint64 address)
{
	const LiveRange *found = g_tree_lookup(set->ranges, &(LiveRange){address, 1, .kind = kind});

	if (found && found->address == address)
		g_tree_remove(set->ranges, found);
}

static void insert_part(LiveSet *set, const LiveRange *whole, guint64 start, guint64 end)
{
	LiveRange part = *whole;

	if (start >= end)
		return;
	part.address = start;
	part.size = end - start;
	part.counted = part.weight =
		(guint64)((double)whole->weight * (double)part.size / (double)whole->size);
	insert(set, &part);
}

void live_set_unmap(LiveSet *set, guint64 address, guint64 size)
{
	LiveRange hole = {address, MIN(size, G_MAXUINT64 - address), .kind = RANGE_MAPPING}, *found;

	while (hole.size && (found = g_tree_lookup(set->ranges, &hole))) {
		g_tree_steal(set->ranges, found);
		insert_part(set, found, found->address, address);
		insert_part(set, found, address + hole.size, found->address + found->size);
		range_free(found);
	}
}

static gboolean list_range(void *range, G_GNUC_UNUSED void *value, void *list)
{
	g_ptr_array_add(list, range);
	return FALSE;
}

GPtrArray *live_set_ranges(const LiveSet *set)
{
	GPtrArray *list = g_ptr_array_sized_new(g_tree_nnodes(set->ranges));

	g_tree_foreach(set->ranges, list_range, list);
	return list;
}

static gboolean add_counted(void *range, G_GNUC_UNUSED void *value, void *sum)
{
	*(guint64 *)sum += ((const LiveRange *)range)->counted;
	return FALSE;
}

guint64 live_set_total(const LiveSet *set)
{
	guint64 sum = 0;

	g_tree_foreach(set->ranges, add_counted, &sum);
	return sum;
}

LiveSet *live_set_copy(const LiveSet *set)
{
	g_autoptr(GPtrArray) ranges = live_set_ranges(set);
	LiveSet *copy = live_set_new();

	for (guint i = 0; i < ranges->len; i++)
		insert(copy, ranges->pdata[i]);
	return copy;
}

gboolean live_range_survives(LiveRange *range, guint64 least)
{
	if (range->weight >= least)
		return TRUE;

	double chance = (double)range->weight / (double)least;

	if (g_random_double() >= chance)
		return FALSE;
	range->counted = range->counted == range->weight
				 ? least
				 : (guint64)((double)range->counted / chance);
	range->weight = least;
	return TRUE;
}

guint live_set_thin(LiveSet *set, guint64 least)
{
	g_autoptr(GPtrArray) ranges = live_set_ranges(set);
	guint count = 0;

	for (guint i = 0; i < ranges->len; i++)
		if (!live_range_survives(ranges->pdata[i], least))
			count += g_tree_remove(set->ranges, ranges->pdata[i]);
	return count;
}
