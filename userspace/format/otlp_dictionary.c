#include "format/otlp_dictionary.h"

#include "base/hash.h"
#include "base/interner.h"
#include "format/otlp.h"
#include "runtime/languages.h"

/* Messages in the order of their indices, found by a few numbers. */
typedef struct {
	const ProtobufCMessageDescriptor *type;
	GPtrArray *messages;
	Interner keys; /* of Key */
} DictionaryTable;

typedef struct {
	guint32 first, second;
	guint64 third;
	gint32 index; /* 0 until the message exists */
	guint32 unused;
} Key;

enum {
	MAPPINGS,
	LOCATIONS,
	FUNCTIONS,
	LINKS,
	ATTRIBUTES,
	STACKS,
	TABLE_COUNT
};

struct OtlpDictionary {
	const Profile *profile;
	Parts *parts;
	GPtrArray *strings;
	GHashTable *string_indices;
	GHashTable *attribute_values; /* text to a number, for ATTRIBUTES and LINKS */
	DictionaryTable tables[TABLE_COUNT];
};

OtlpDictionary *otlp_dictionary_new(const Profile *profile, Parts *parts)
{
	static const ProtobufCMessageDescriptor *const types[TABLE_COUNT] = {
		[MAPPINGS] = &otlp__mapping__descriptor,
		[LOCATIONS] = &otlp__location__descriptor,
		[FUNCTIONS] = &otlp__function__descriptor,
		[LINKS] = &otlp__link__descriptor,
		[ATTRIBUTES] = &otlp__attribute__descriptor,
		[STACKS] = &otlp__stack__descriptor,
	};
	OtlpDictionary *dictionary = g_new0(OtlpDictionary, 1);

	dictionary->profile = profile;
	dictionary->parts = parts;
	dictionary->strings = g_ptr_array_new_with_free_func(g_free);
	dictionary->string_indices = g_hash_table_new(hash_text, g_str_equal);
	dictionary->attribute_values = g_hash_table_new(hash_text, g_str_equal);
	otlp_string(dictionary, "");
	for (guint i = 0; i < TABLE_COUNT; i++) {
		DictionaryTable *table = &dictionary->tables[i];

		table->type = types[i];
		table->messages = g_ptr_array_new();
		g_ptr_array_add(table->messages, parts_message(dictionary->parts, types[i]));
		interner_init(&table->keys, sizeof(Key), offsetof(Key, index));
	}
	return dictionary;
}

void otlp_dictionary_free(OtlpDictionary *dictionary)
{
	if (!dictionary)
		return;
	for (guint i = 0; i < TABLE_COUNT; i++) {
		g_ptr_array_unref(dictionary->tables[i].messages);
		interner_clear(&dictionary->tables[i].keys);
	}
	g_hash_table_unref(dictionary->attribute_values);
	g_hash_table_unref(dictionary->string_indices);
	g_ptr_array_unref(dictionary->strings);
	g_free(dictionary);
}

Otlp__AnyValue *otlp_value(Parts *parts, const char *text, gboolean is_number)
{
	Otlp__AnyValue *value = parts_message(parts, &otlp__any_value__descriptor);

	if (is_number) {
		value->value_case = OTLP__ANY_VALUE__VALUE_NUMBER;
		value->number = g_ascii_strtoll(text, NULL, 10);
	} else {
		value->value_case = OTLP__ANY_VALUE__VALUE_TEXT;
		value->text = (char *)text;
	}
	return value;
}

gint32 otlp_string(OtlpDictionary *dictionary, const char *text)
{
	gpointer index;

	if (!g_hash_table_lookup_extended(dictionary->string_indices, text, NULL, &index)) {
		char *copy = g_strdup(text);

		index = GINT_TO_POINTER(dictionary->strings->len);
		g_ptr_array_add(dictionary->strings, copy);
		g_hash_table_insert(dictionary->string_indices, copy, index);
	}
	return GPOINTER_TO_INT(index);
}

static gint32 add_string_id(OtlpDictionary *dictionary, StringId id)
{
	return otlp_string(dictionary, profile_string(dictionary->profile, id));
}

/* Sets `index` to that of the message with this key. Returns the message only if it is new. */
static void *table_add(OtlpDictionary *dictionary, guint which, Key wanted, gint32 *index)
{
	DictionaryTable *table = &dictionary->tables[which];
	Key *key = interner_at(&table->keys, interner_add(&table->keys, &wanted));
	void *message = NULL;

	if (!key->index) {
		key->index = (gint32)table->messages->len;
		message = parts_message(dictionary->parts, table->type);
		g_ptr_array_add(table->messages, message);
	}
	*index = key->index;
	return message;
}

static guint number_value(OtlpDictionary *dictionary, const char *value)
{
	guint number = GPOINTER_TO_UINT(g_hash_table_lookup(dictionary->attribute_values, value));

	if (!number) {
		number = g_hash_table_size(dictionary->attribute_values) + 1;
		g_hash_table_insert(dictionary->attribute_values, (char *)value,
				    GUINT_TO_POINTER(number));
	}
	return number;
}

gint32 otlp_attribute(OtlpDictionary *dictionary, const char *key, const char *value,
		      gboolean is_number)
{
	guint number = number_value(dictionary, value);
	gint32 key_index = otlp_string(dictionary, key), index;
	Otlp__Attribute *attribute = table_add(dictionary, ATTRIBUTES,
					       (Key){.first = key_index, .second = number}, &index);
	if (attribute) {
		attribute->key = key_index;
		attribute->value = otlp_value(dictionary->parts, value, is_number);
	}
	return index;
}

/* A list of the one attribute, or of none if there is no value. */
static gint32 *list_attribute(OtlpDictionary *dictionary, const char *key, const char *value,
			      gsize *length)
{
	gint32 *list;

	if (!value || !*value)
		return NULL;
	list = parts_array(dictionary->parts, 1, sizeof(*list));
	list[0] = otlp_attribute(dictionary, key, value, FALSE);
	*length = 1;
	return list;
}

/* Zeros if there is no such id. */
static ProtobufCBinaryData id_bytes(Parts *parts, const char *hex, gsize size)
{
	guint8 *bytes = parts_array(parts, size, 1);

	for (gsize i = 0; strlen(hex) == 2 * size && i < size; i++)
		bytes[i] = g_ascii_xdigit_value(hex[2 * i]) * 16 +
			   g_ascii_xdigit_value(hex[2 * i + 1]);
	return (ProtobufCBinaryData){size, bytes};
}

gint32 otlp_link(OtlpDictionary *dictionary, const char *trace_id, const char *span_id)
{
	Otlp__Link *link;
	gint32 index;

	if (!*trace_id && !*span_id)
		return 0;

	Key key = {.first = number_value(dictionary, trace_id)};

	key.second = number_value(dictionary, span_id);
	link = table_add(dictionary, LINKS, key, &index);
	if (link) {
		link->trace_id = id_bytes(dictionary->parts, trace_id, TRACE_ID_SIZE);
		link->span_id = id_bytes(dictionary->parts, span_id, SPAN_ID_SIZE);
	}
	return index;
}

static gint32 add_mapping(OtlpDictionary *dictionary, const Frame *frame)
{
	Key key = {.first = frame->module, .second = frame->build_id};
	Otlp__Mapping *mapping;
	gint32 index;

	if (!frame->module && !frame->build_id)
		return 0;
	mapping = table_add(dictionary, MAPPINGS, key, &index);
	if (mapping) {
		mapping->filename = add_string_id(dictionary, frame->module);
		mapping->attributes =
			list_attribute(dictionary, "process.executable.build_id.gnu",
				       profile_string(dictionary->profile, frame->build_id),
				       &mapping->n_attributes);
	}
	/* Addresses are file offsets, as if the whole file were mapped at 0. */
	mapping = dictionary->tables[MAPPINGS].messages->pdata[index];
	mapping->memory_limit = MAX(mapping->memory_limit, frame->address + 1);
	return index;
}

static Otlp__Line *make_line(OtlpDictionary *dictionary, const Frame *frame)
{
	Otlp__Line *line = parts_message(dictionary->parts, &otlp__line__descriptor);
	Key key = {.first = frame->name, .second = frame->file, .third = frame->start_line};
	Otlp__Function *function;

	line->line = frame->line;
	if (!frame->name && !frame->file)
		return line;
	function = table_add(dictionary, FUNCTIONS, key, &line->function);
	if (function) {
		function->name = add_string_id(dictionary, frame->name);
		function->filename = add_string_id(dictionary, frame->file);
		function->start_line = frame->start_line;
	}
	return line;
}

static void fill_location(OtlpDictionary *dictionary, Otlp__Location *location, StackId leaf,
			  guint lines)
{
	const Frame *frame = NULL;

	location->lines = parts_array(dictionary->parts, lines, sizeof(Otlp__Line *));
	do {
		StackNode node = profile_stack(dictionary->profile, leaf);

		frame = profile_frame(dictionary->profile, node.frame);
		location->lines[location->n_lines++] = make_line(dictionary, frame);
		leaf = node.caller;
	} while (location->n_lines < lines);
	location->mapping = add_mapping(dictionary, frame);
	location->address = frame->address;
	/* Elastic's exporter fails a whole profile for one frame without a type. */
	location->attributes = list_attribute(dictionary, "profile.frame.type",
					      language_of(frame->kind)->otlp_type ?: "native",
					      &location->n_attributes);
}

/*
 * Takes a location off the leaf end of `stack`: the inlined frames there, and the frame that holds
 * them. Its key is the last of a chain of keys, one for each frame.
 */
static gint32 take_location(OtlpDictionary *dictionary, StackId *stack)
{
	StackId leaf = *stack;
	Otlp__Location *location;
	guint lines = 0;
	Key key = {0};
	gint32 index;

	for (;;) {
		StackNode node = profile_stack(dictionary->profile, *stack);

		*stack = node.caller;
		key.second = node.frame;
		lines++;
		if (!*stack ||
		    !(profile_frame(dictionary->profile, node.frame)->flags & FRAME_INLINED))
			break;
		key.first = interner_add(&dictionary->tables[LOCATIONS].keys, &key) + 1;
	}
	location = table_add(dictionary, LOCATIONS, key, &index);
	if (location)
		fill_location(dictionary, location, leaf, lines);
	return index;
}

gint32 otlp_stack(OtlpDictionary *dictionary, StackId id)
{
	Otlp__Stack *stack;
	guint depth = 0;
	gint32 index;

	if (!id)
		return 0;
	stack = table_add(dictionary, STACKS, (Key){.first = id}, &index);
	if (!stack)
		return index;
	for (StackId at = id; at; at = profile_stack(dictionary->profile, at).caller)
		depth++;
	stack->locations = parts_array(dictionary->parts, depth, sizeof(gint32));
	while (id)
		stack->locations[stack->n_locations++] = take_location(dictionary, &id);
	return index;
}

static void *table_messages(const OtlpDictionary *dictionary, guint which, gsize *length)
{
	*length = dictionary->tables[which].messages->len;
	return dictionary->tables[which].messages->pdata;
}

Otlp__Dictionary *otlp_dictionary_message(OtlpDictionary *dictionary)
{
	Otlp__Dictionary *message = parts_message(dictionary->parts, &otlp__dictionary__descriptor);

	message->mappings = table_messages(dictionary, MAPPINGS, &message->n_mappings);
	message->locations = table_messages(dictionary, LOCATIONS, &message->n_locations);
	message->functions = table_messages(dictionary, FUNCTIONS, &message->n_functions);
	message->links = table_messages(dictionary, LINKS, &message->n_links);
	message->attributes = table_messages(dictionary, ATTRIBUTES, &message->n_attributes);
	message->stacks = table_messages(dictionary, STACKS, &message->n_stacks);
	message->strings = (char **)dictionary->strings->pdata;
	message->n_strings = dictionary->strings->len;
	return message;
}
