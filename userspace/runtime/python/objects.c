#include "runtime/python/objects.h"

#include "runtime/python/code.h"
#include "runtime/snapshot.h"
#include "runtime/thread_names.h"

/* Counted from a type's name, or from the end of an object's header, which differs by build. */
#define TYPE_BASIC_SIZE 8
#define TYPE_FLAGS 144
#define TYPE_DICT_OFFSET 264
#define DICT_KEYS 16
#define DICT_VALUES 24
#define INT_DIGITS 8

#define HAS_INLINE_VALUES 4
#define HAS_MANAGED_DICT 16
#define PLAIN_HEADER 16
#define MAX_ATTRIBUTES 1024
#define MAX_KEY_LENGTH 1024

typedef struct {
	const PythonLayout *layout;
	const Memory *memory;
	guint64 keys;
	guint64 values; /* their array, or 0 if they lie beside their keys */
} Attributes;

static guint64 word_at(const Attributes *from, guint64 address)
{
	return memory_peek(from->memory, address, 8);
}

static guint header_size(const PythonLayout *layout)
{
	return layout->walker.object_type + 8;
}

/* From 3.11, an object makes no dictionary until one is asked for, and uses its type's keys. */
static guint64 find_dict(Attributes *found, guint64 object)
{
	const PythonLayout *layout = found->layout;
	guint64 name =
		word_at(found, object + layout->walker.object_type) + layout->walker.type_name;
	guint64 flags = word_at(found, name + TYPE_FLAGS);

	if (layout->minor < 11 || !(flags & HAS_MANAGED_DICT))
		return word_at(found, object + word_at(found, name + TYPE_DICT_OFFSET));

	guint64 dict = word_at(found, object - (header_size(layout) > PLAIN_HEADER ? 8 : 24));

	found->keys = word_at(found, name + layout->type_keys);
	if (layout->minor == 11)
		found->values = word_at(found, object - 32);
	else if (layout->minor == 12)
		found->values = dict & 1 ? dict + 1 : 0;
	else if (!dict && flags & HAS_INLINE_VALUES)
		found->values = object + word_at(found, name + TYPE_BASIC_SIZE) + 8;
	return found->values ? 0 : dict;
}

static Attributes attributes_of(const PythonLayout *layout, const Memory *memory, guint64 object)
{
	Attributes found = {layout, memory, 0, 0};
	guint64 dict = find_dict(&found, object);

	if (dict) {
		found.keys = word_at(&found, dict + header_size(layout) + DICT_KEYS);
		found.values = word_at(&found, dict + header_size(layout) + DICT_VALUES);
		found.values += found.values && layout->minor >= 13 ? 8 : 0;
	}
	return found;
}

/* A table of keys is a header, a hash table of indexes, and then the entries. */
static guint64 find_entries(const Attributes *from, guint64 *count, guint *size)
{
	if (from->layout->minor >= 11) {
		*count = word_at(from, from->keys + 24);
		*size = memory_peek(from->memory, from->keys + 10, 1) ? 16 : 24;
		return from->keys + 32 +
		       (1ULL << memory_peek(from->memory, from->keys + 9, 1) % 32);
	}

	guint64 slots = word_at(from, from->keys + 8);

	*count = word_at(from, from->keys + 32);
	*size = 24;
	return from->keys + 40 + slots * (slots > G_MAXUINT8 ? 2 : 1);
}

/* 0 if there is none. */
static guint64 find_attribute(const Attributes *from, const char *name)
{
	const struct python_layout *walker = &from->layout->walker;
	guint64 count, length = strlen(name);
	guint size;
	guint64 entries = find_entries(from, &count, &size);
	char text[16];

	/* The object of a thread that has ended may be anything by now, so nonsense ends this. */
	for (guint64 i = 0; from->keys && count <= MAX_ATTRIBUTES && i < count; i++) {
		/* An entry ends with its key and its value. */
		guint64 end = entries + (i + 1) * size, key = word_at(from, end - 16);
		guint64 key_length = key ? word_at(from, key + walker->text_length) : 1;

		if (!key_length || key_length > MAX_KEY_LENGTH)
			return 0;
		if (key_length == length &&
		    memory_read(from->memory, key + walker->text_ascii_size, text, length) &&
		    !memcmp(text, name, length))
			return word_at(from, from->values ? from->values + 8 * i : end - 8);
	}
	return 0;
}

static char *read_name(const PythonLayout *layout, const Memory *memory, guint64 thread,
		       guint32 tid)
{
	g_auto(Snapshot) snapshot;
	guint64 hash;

	snapshot_init(&snapshot, memory);
	/* With the GIL, an object starts with its count of references. */
	if (header_size(layout) == PLAIN_HEADER && !memory_peek(&snapshot.memory, thread, 4))
		return NULL;

	Attributes attributes = attributes_of(layout, &snapshot.memory, thread);
	guint64 id = find_attribute(&attributes, "_native_id");

	/* A thread's id fits one digit of an int. */
	if (!id || memory_peek(&snapshot.memory, id + header_size(layout) + INT_DIGITS, 4) != tid)
		return NULL;
	return python_read_text(&layout->walker, &snapshot.memory,
				find_attribute(&attributes, "_name"), &hash);
}

char *python_thread_name(const PythonLayout *layout, const Memory *memory, guint64 thread,
			 guint32 tid)
{
	/* A string that was replaced while it was read does not come twice. */
	g_autofree char *name = read_name(layout, memory, thread, tid);
	g_autofree char *again = name ? read_name(layout, memory, thread, tid) : NULL;

	return again && g_str_equal(name, again)
		       ? g_utf8_substring(name, 0, MIN(g_utf8_strlen(name, -1), THREAD_NAME_MAX))
		       : NULL;
}
