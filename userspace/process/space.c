#include "process/space.h"

#include "base/order.h"

/* Beyond this, the oldest history goes early, and samples from then lose their names. */
#define MAX_PAST 16384

struct Space {
	guint references;
	GTree *present; /* Mappings, keyed by their own `end` */
	GQueue past;	/* the last to end comes first */
};

static int compare_addresses(const void *a, const void *b, G_GNUC_UNUSED void *data)
{
	return order_u64(a, b);
}

static Mapping *mapping_copy(const Mapping *mapping)
{
	if (mapping->object)
		object_ref(mapping->object);
	if (mapping->original)
		object_ref(mapping->original);
	return g_memdup2(mapping, sizeof(*mapping));
}

static void mapping_free(void *data)
{
	Mapping *mapping = data;

	if (mapping->object)
		object_unref(mapping->object);
	if (mapping->original)
		object_unref(mapping->original);
	g_free(mapping);
}

static void insert(Space *space, Mapping *mapping)
{
	g_tree_insert(space->present, &mapping->end, mapping);
}

Space *space_new(void)
{
	Space *space = g_new0(Space, 1);

	space->references = 1;
	space->present = g_tree_new_full(compare_addresses, NULL, NULL, mapping_free);
	return space;
}

Space *space_ref(Space *space)
{
	space->references++;
	return space;
}

void space_unref(Space *space)
{
	if (!space || --space->references)
		return;
	g_tree_unref(space->present);
	g_queue_clear_full(&space->past, mapping_free);
	g_free(space);
}

Space *space_unshare(Space *space)
{
	if (space->references == 1)
		return space;

	Space *copy = space_new();

	for (GTreeNode *at = g_tree_node_first(space->present); at; at = g_tree_node_next(at))
		insert(copy, mapping_copy(g_tree_node_value(at)));
	for (const GList *at = space->past.head; at; at = at->next)
		g_queue_push_tail(&copy->past, mapping_copy(at->data));
	space->references--;
	return copy;
}

const Mapping *space_after(const Space *space, guint64 address)
{
	GTreeNode *node = g_tree_upper_bound(space->present, &address);

	return node ? g_tree_node_value(node) : NULL;
}

const Mapping *space_before(const Space *space, guint64 address)
{
	GTreeNode *next = g_tree_upper_bound(space->present, &address);
	GTreeNode *node = next ? g_tree_node_previous(next) : g_tree_node_last(space->present);

	return node ? g_tree_node_value(node) : NULL;
}

static Mapping *mapping_part(const Mapping *mapping, guint64 start, guint64 end)
{
	Mapping *part = mapping_copy(mapping);

	part->offset = mapping_offset(mapping, start);
	part->start = start;
	part->end = end;
	return part;
}

void space_unmap(Space *space, guint64 start, guint64 end, guint64 time)
{
	const Mapping *old;

	while (start < end && (old = space_after(space, start)) && old->start < end) {
		Mapping *gone = mapping_part(old, MAX(old->start, start), MIN(old->end, end));
		Mapping *below = old->start < start ? mapping_part(old, old->start, start) : NULL;
		Mapping *above = old->end > end ? mapping_part(old, end, old->end) : NULL;

		g_tree_remove(space->present, &old->end);
		if (below)
			insert(space, below);
		if (above)
			insert(space, above);
		gone->died = time;
		if (gone->born < time)
			g_queue_push_head(&space->past, gone);
		else
			mapping_free(gone);
		if (space->past.length > MAX_PAST)
			mapping_free(g_queue_pop_tail(&space->past));
	}
}

static gboolean same_code(const Mapping *a, const Mapping *b)
{
	return a->object == b->object &&
	       (!a->object || a->start - a->offset == b->start - b->offset);
}

/* A JIT's memory file is a new object each time that it has grown. */
static gboolean displaces(const Mapping *mapping, const Mapping *old)
{
	return old->object != mapping->object && !(old->in_memory && mapping->in_memory);
}

gboolean space_has(const Space *space, const Mapping *mapping)
{
	guint64 start = mapping->start;
	const Mapping *old = space_after(space, start);

	while (mapping_holds(old, start) && same_code(old, mapping)) {
		if (old->end >= mapping->end)
			return TRUE;
		start = old->end;
		old = space_after(space, start);
	}
	return FALSE;
}

/* Takes generated code for what may be a copy of the file's code that `file` would run on into. */
static void suspect_copy(Mapping *mapping, const Mapping *file)
{
	if (mapping->object || mapping->original || mapping->in_memory || !file->object ||
	    file->in_memory)
		return;
	mapping->original = object_ref(file->object);
	mapping->offset = mapping_offset(file, mapping->start);
}

void space_suspect_copies(Space *space)
{
	Mapping *before = NULL;

	for (GTreeNode *at = g_tree_node_first(space->present); at; at = g_tree_node_next(at)) {
		Mapping *mapping = g_tree_node_value(at);

		if (before && before->end == mapping->start) {
			suspect_copy(mapping, before);
			suspect_copy(before, mapping);
		}
		before = mapping;
	}
}

void mapping_settle(const Mapping *mapping, gboolean is_copy)
{
	Mapping *settled = (Mapping *)mapping;

	if (is_copy)
		settled->object = g_steal_pointer(&settled->original);
	else
		g_clear_pointer(&settled->original, object_unref);
}

void mapping_note_difference(const Mapping *mapping, guint64 now)
{
	((Mapping *)mapping)->compared = now;
}

void space_map(Space *space, const Mapping *mapping)
{
	/* JITs make the same memory executable again and again. */
	if (space_has(space, mapping))
		return;

	const Mapping *old = space_after(space, mapping->start);
	Mapping *added = mapping_copy(mapping);

	if (old && space_has(space, &(Mapping){mapping->start, mapping->end,
					       .offset = mapping_offset(old, mapping->start),
					       .object = old->object}))
		suspect_copy(added, old);
	for (; old && old->start < mapping->end; old = space_after(space, old->end)) {
		added->is_replacement |= old->is_replacement || displaces(mapping, old);
		added->swaps_files |= mapping->object && old->object &&
				      (old->swaps_files || displaces(mapping, old));
	}
	space_unmap(space, mapping->start, mapping->end, mapping->born);
	insert(space, added);
}

void space_forget(Space *space, guint64 time)
{
	while (space->past.tail && ((const Mapping *)space->past.tail->data)->died < time)
		mapping_free(g_queue_pop_tail(&space->past));
}

const Mapping *space_find(const Space *space, guint64 address, guint64 time)
{
	const Mapping *mapping = space_after(space, address);

	if (mapping_holds(mapping, address) && mapping->born <= time)
		return mapping;
	for (const GList *at = space->past.head; at; at = at->next) {
		mapping = at->data;
		if (mapping->died <= time)
			break;
		if (mapping_holds(mapping, address) && mapping->born <= time)
			return mapping;
	}
	return NULL;
}

Answer mapping_is_generated(const Mapping *mapping)
{
	guint64 address;

	if (!mapping->object)
		return ANSWER_READY;
	if (!mapping->in_memory)
		return ANSWER_NONE;

	Answer is_elf = object_address(mapping->object, mapping->offset, &address);

	if (is_elf == ANSWER_PENDING)
		return is_elf;
	/* Most such files are a JIT's, so one that cannot be read is taken for that until it can.
	 */
	return is_elf == ANSWER_READY ? ANSWER_NONE : ANSWER_READY;
}

guint space_length(const Space *space)
{
	return g_tree_nnodes(space->present);
}
