#include "runtime/ruby/names.h"

#include "runtime/ruby/objects.h"

#define MAX_TEXT_SIZE 4096
#define MAX_VARIABLES 1024

/* Where a class keeps its instance variables in 3.1, and in 3.2. */
#define CLASS_EXTENSION 24
#define EXTENSION_TABLE 8
#define TABLE_BOUNDS 32
#define CLASS_VARIABLES 32
#define SHAPE_OF_VARIABLE 1

char *ruby_read_string(const RubyHeap *heap, guint64 string, guint64 *hash)
{
	struct ruby_text text = ruby_text(&heap->build.walker, &heap->memory, string);
	char bytes[MAX_TEXT_SIZE];

	if (!text.address || text.size > sizeof(bytes) ||
	    (text.size && !memory_read(&heap->memory, text.address, bytes, text.size)))
		return NULL;
	if (hash)
		*hash = script_hash_bytes(bytes, text.size);
	return g_utf8_make_valid(bytes, text.size);
}

char *ruby_read_id(const RubyHeap *heap, guint64 id)
{
	return ruby_read_string(
		heap, ruby_id_string(&heap->build.walker, &heap->memory, heap->bias, id), NULL);
}

static gboolean is_named(const RubyHeap *heap, guint64 id, const char *name)
{
	g_autofree char *found = ruby_read_id(heap, id);

	return !g_strcmp0(found, name);
}

static guint64 variable_by_table(const RubyHeap *heap, guint64 class, const char *name)
{
	const Memory *memory = &heap->memory;
	guint64 table =
		ruby_peek(memory, ruby_peek(memory, class + CLASS_EXTENSION) + EXTENSION_TABLE);
	struct {
		guint64 start, end, entries;
	} bounds;
	struct {
		guint64 hash, id, value;
	} entry;

	if (!memory_read(memory, table + TABLE_BOUNDS, &bounds, sizeof(bounds)))
		return 0;
	for (guint64 i = bounds.start; i < bounds.end && i - bounds.start < MAX_VARIABLES; i++)
		if (memory_read(memory, bounds.entries + i * sizeof(entry), &entry,
				sizeof(entry)) &&
		    entry.hash != G_MAXUINT64 /* deleted */ && is_named(heap, entry.id, name))
			return entry.value;
	return 0;
}

/* A shape is its parent and one more variable. */
static guint64 variable_by_shape(const RubyHeap *heap, guint64 class, const char *name)
{
	const Memory *memory = &heap->memory;
	guint64 shapes = ruby_peek(memory, ruby_peek(memory, heap->bias + heap->build.vm) +
						   heap->build.vm_shapes);
	struct {
		guint64 edges, id;
		guint32 count, capacity;
		guint8 type;
		guint32 parent;
	} shape = {.parent = ruby_peek(memory, class) >> 32};

	for (guint i = 0; heap->build.vm_shapes && i < MAX_VARIABLES; i++) {
		if (shape.parent == G_MAXUINT32 ||
		    !memory_read(memory, shapes + shape.parent * sizeof(shape), &shape,
				 sizeof(shape)))
			break;
		if (shape.type == SHAPE_OF_VARIABLE && is_named(heap, shape.id, name))
			return ruby_peek(memory, ruby_peek(memory, class + CLASS_VARIABLES) +
							 8 * (shape.count - 1ULL));
	}
	return 0;
}

/* What is now a field of a class was once an instance variable with a hidden name. */
static guint64 class_field(const RubyHeap *heap, guint64 class, guint32 offset, const char *name)
{
	if (offset)
		return ruby_peek(&heap->memory, class + offset);
	return heap->build.walker.version == 301 ? variable_by_table(heap, class, name)
						 : variable_by_shape(heap, class, name);
}

char *ruby_read_owner(const RubyHeap *heap, guint64 class)
{
	const RubyBuild *build = &heap->build;
	guint64 flags = ruby_peek(&heap->memory, class);
	gboolean is_singleton = RUBY_TYPE(flags) == RUBY_CLASS && flags & build->singleton_flag;

	if (is_singleton)
		class = class_field(heap, class, build->class_attached, "__attached__");
	else if (RUBY_TYPE(flags) == RUBY_INCLUDED_MODULE)
		class = ruby_peek(&heap->memory, class + 8);
	flags = ruby_peek(&heap->memory, class);
	if (RUBY_TYPE(flags) != RUBY_CLASS && RUBY_TYPE(flags) != RUBY_MODULE)
		return NULL;

	g_autofree char *path = ruby_read_string(
		heap, class_field(heap, class, build->class_path, "__classpath__"), NULL);

	/* Inside an anonymous module, a path starts with that one's address. */
	return path && *path && *path != '#' ? g_strconcat(path, is_singleton ? "." : "#", NULL)
					     : NULL;
}
