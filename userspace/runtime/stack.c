#include "runtime/stack.h"

void runtime_stack_init(RuntimeStack *stack)
{
	*stack = (RuntimeStack){
		.frames = g_array_new(FALSE, FALSE, sizeof(StackFrame)),
		.read = g_array_new(FALSE, FALSE, sizeof(StackFrame)),
		.places = g_ptr_array_new_with_free_func((GDestroyNotify)place_unref),
		.attributes = g_ptr_array_new_with_free_func(g_free),
	};
}

void runtime_stack_clear(RuntimeStack *stack)
{
	g_array_unref(stack->frames);
	g_array_unref(stack->read);
	g_ptr_array_unref(stack->places);
	g_clear_pointer(&stack->thread, g_ref_string_release);
	g_ptr_array_unref(stack->attributes);
}

/* A stack pointer gives the frame before it its size. */
static void note_stack_pointer(GArray *frames, guint64 sp)
{
	StackFrame *last = &g_array_index(frames, StackFrame, frames->len - 1);

	last->sp = sp;
	if (frames->len > 1 && last[-1].sp && last[-1].sp < sp)
		last[-1].size = sp - last[-1].sp;
}

void runtime_stack_start(RuntimeStack *stack, const __u64 *words, guint count, gboolean is_whole)
{
	guint8 owner = RUNTIME_NONE;

	g_array_set_size(stack->frames, 0);
	g_ptr_array_set_size(stack->places, 0);
	stack->is_whole = is_whole;
	stack->lacks_frames = FALSE;
	g_clear_pointer(&stack->thread, g_ref_string_release);
	stack->unnamed = stack->cut_attributes = 0;
	g_ptr_array_set_size(stack->attributes, 0);
	for (guint i = 0; i < count && word_span(words[i]) <= count - i; i += word_span(words[i])) {
		guint64 tag = WORD_TAG(words[i]);

		if (!tag)
			runtime_stack_add_address(stack, words[i], PLUMBING_BY_NAME);
		else if (tag >= TAG_RUNTIME)
			runtime_stack_keep(stack,
					   &(StackFrame){.words = words + i, .owner = owner});
		else if (tag == TAG_OWNER)
			owner = words[i];
		else if (tag == TAG_SP && stack->frames->len)
			note_stack_pointer(stack->frames, WORD_VALUE(words[i]));
	}
}

void runtime_stack_pass(RuntimeStack *stack, RuntimeSample *sample)
{
	GArray *frames = stack->frames;

	stack->frames = g_array_set_size(stack->read, 0);
	stack->read = frames;
	sample->frames = (StackFrame *)frames->data;
	sample->frame_count = frames->len;
}

void runtime_stack_keep(RuntimeStack *stack, const StackFrame *frame)
{
	g_array_append_vals(stack->frames, frame, 1);
}

void runtime_stack_add_address(RuntimeStack *stack, guint64 address, Plumbing plumbing)
{
	runtime_stack_keep(stack, &(StackFrame){.address = address, .plumbing = plumbing});
}

void runtime_stack_add_place(RuntimeStack *stack, Place *place, Plumbing plumbing)
{
	g_ptr_array_add(stack->places, place_ref(place));
	runtime_stack_keep(stack, &(StackFrame){.place = place, .plumbing = plumbing});
}

void runtime_stack_keep_all(RuntimeStack *stack, const RuntimeSample *sample)
{
	g_array_append_vals(stack->frames, sample->frames, sample->frame_count);
}

void runtime_stack_add_attribute(RuntimeStack *stack, const char *key, gsize key_length,
				 const char *value, gsize value_length)
{
	if (!key_length || !*key)
		return;
	g_ptr_array_add(stack->attributes,
			g_strcanon(g_strndup(key, key_length),
				   G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS ".", '_'));
	g_ptr_array_add(stack->attributes, g_strndup(value, value_length));
}

GStrv runtime_stack_take_attributes(RuntimeStack *stack)
{
	if (!stack->attributes->len)
		return NULL;
	g_ptr_array_add(stack->attributes, NULL);
	return (GStrv)g_ptr_array_steal(stack->attributes, NULL);
}
