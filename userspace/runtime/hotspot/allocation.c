#include "runtime/hotspot/allocation.h"

#include "runtime/hotspot/method.h"

#define MAX_CLASSES 4096

GHashTable *jvm_classes_new(void)
{
	return g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)place_unref);
}

/* A class can be unloaded, so the remembered name serves only once the JVM cannot be read. */
static Place *find_class(GHashTable *classes, const JvmLayout *layout, const Memory *memory,
			 guint64 klass)
{
	g_autofree char *name = jvm_class_name(layout, memory, klass);
	Place *place = g_hash_table_lookup(classes, GSIZE_TO_POINTER(klass));

	if (place && (!name || g_str_equal(place_frames(place, &(guint){0})->name, name)))
		return place;
	if (g_hash_table_size(classes) == MAX_CLASSES)
		g_hash_table_remove_all(classes);
	place = place_new(&(PlaceFrame){.name = name ?: "[unknown class]", .kind = FRAME_MARKER},
			  1);
	g_hash_table_insert(classes, GSIZE_TO_POINTER(klass), place);
	return place;
}

static gboolean is_java(const StackFrame *frame)
{
	return frame->place && place_frames(frame->place, &(guint){0})->kind == FRAME_JAVA;
}

void jvm_name_allocation(GHashTable *classes, const JvmLayout *layout, const Memory *memory,
			 guint64 klass, RuntimeStack *stack)
{
	GArray *frames = stack->frames;
	guint first = 0;

	while (first < frames->len && !is_java(&g_array_index(frames, StackFrame, first)))
		first++;
	if (first < frames->len)
		g_array_remove_range(frames, 0, first);
	runtime_stack_add_place(stack, find_class(classes, layout, memory, klass), PLUMBING_NO);

	StackFrame leaf = g_array_index(frames, StackFrame, frames->len - 1);

	g_array_set_size(frames, frames->len - 1);
	g_array_prepend_val(frames, leaf);
}
