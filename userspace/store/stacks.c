#include "store/stacks.h"

StackCopier stack_copier_of(const Dictionary *dictionary, Profile *target)
{
	StackCopier copier = {dictionary, target,
			      .path = g_array_new(FALSE, FALSE, sizeof(StackId))};

	id_map_set(&copier.stacks, 0, 0);
	return copier;
}

void stack_copier_clear(StackCopier *copier)
{
	id_map_clear(&copier->strings);
	id_map_clear(&copier->frames);
	id_map_clear(&copier->stacks);
	g_clear_pointer(&copier->path, g_array_unref);
}

static StringId copy_string(StackCopier *copier, StringId id)
{
	if (id_map_has(&copier->strings, id))
		return id_map_get(&copier->strings, id);

	const char *text = copier->dictionary->strings->pdata[id];

	return id_map_set(&copier->strings, id, profile_add_string(copier->target, text));
}

static FrameId copy_frame(StackCopier *copier, FrameId id)
{
	if (id_map_has(&copier->frames, id))
		return id_map_get(&copier->frames, id);
	if (id == STACK_LOST ||
	    g_array_index(copier->dictionary->frames, Frame, id).kind == FRAME_LOST)
		return profile_add_frame(
			copier->target,
			&(Frame){.name = profile_add_string(copier->target, STORE_DAMAGED),
				 .kind = FRAME_MARKER});

	Frame frame = g_array_index(copier->dictionary->frames, Frame, id);
	StringId *strings[] = {&frame.name, &frame.file, &frame.module, &frame.build_id};

	for (guint i = 0; i < G_N_ELEMENTS(strings); i++)
		*strings[i] = copy_string(copier, *strings[i]);
	return id_map_set(&copier->frames, id, profile_add_frame(copier->target, &frame));
}

StackId stack_copier_copy(StackCopier *copier, StackId id)
{
	const StackNode *nodes = (StackNode *)copier->dictionary->stacks->data;
	guint depth = 0;

	for (; !id_map_has(&copier->stacks, id); id = nodes[id].caller) {
		if (depth == copier->path->len)
			g_array_set_size(copier->path, 2 * depth + 64);
		g_array_index(copier->path, StackId, depth++) = id;
	}

	StackId stack = id_map_get(&copier->stacks, id);

	while (depth--) {
		id = g_array_index(copier->path, StackId, depth);
		stack = profile_add_call(copier->target, stack,
					 copy_frame(copier, nodes[id].frame));
		id_map_set(&copier->stacks, id, stack);
	}
	return stack;
}
