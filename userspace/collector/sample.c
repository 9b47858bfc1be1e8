#include "collector/sample.h"

#include "process/table.h"

SampleHead sample_head_copy(const SampleHead *head)
{
	process_ref(head->process);
	process_labels_ref(head->labels);
	if (head->sequel.stack)
		resolved_stack_ref(head->sequel.stack);
	return *head;
}

void sample_head_clear(SampleHead *head)
{
	g_clear_pointer(&head->process, process_unref);
	g_clear_pointer(&head->labels, process_labels_unref);
	g_clear_pointer(&head->sequel.stack, resolved_stack_unref);
}

ResolvedStack *resolved_stack_new(guint room)
{
	ResolvedStack *stack = g_rc_box_alloc(sizeof(*stack) + room * sizeof(StackItem));

	*stack = (ResolvedStack){.cut = CUT_NONE};
	return stack;
}

ResolvedStack *resolved_stack_ref(ResolvedStack *stack)
{
	return g_rc_box_acquire(stack);
}

static void release_items(void *data)
{
	const ResolvedStack *stack = data;

	if (stack->thread)
		g_ref_string_release(stack->thread);
	g_strfreev(stack->attributes);
	for (guint i = 0; i < stack->length; i++) {
		if (stack->items[i].kind == ITEM_FILE)
			object_unref(stack->items[i].object);
		else if (stack->items[i].kind == ITEM_PLACE)
			place_unref(stack->items[i].place);
	}
}

void resolved_stack_unref(ResolvedStack *stack)
{
	if (stack)
		g_rc_box_release_full(stack, release_items);
}
