#include "runtime/hotspot/method.h"

#include "runtime/hotspot/descriptor.h"
#include "runtime/hotspot/stream.h"

#define MAX_SYMBOL_LENGTH 1024
#define MAX_LINE_TABLE 65536
#define MAX_OVERLOADS 256
#define ARRAY_ELEMENTS 8 /* pointers follow a length of four bytes */
#define HAS_LINE_TABLE 1
#define LONG_LINE_ENTRY 0xff

static gboolean read_links(const JvmLayout *layout, const Memory *memory, guint64 address,
			   JvmMethodLinks *links)
{
	const struct hotspot_layout *walker = &layout->walker;

	links->const_method = memory_peek(memory, address + walker->method_const, 8);
	if (!links->const_method)
		return FALSE;
	links->pool = memory_peek(memory, links->const_method + walker->const_pool, 8);
	links->name_index = memory_peek(memory, links->const_method + walker->const_name, 2);
	links->name =
		memory_peek(memory, links->pool + walker->pool_size + links->name_index * 8ULL, 8);
	links->holder = memory_peek(memory, links->pool + walker->pool_holder, 8);
	links->class_name = memory_peek(memory, links->holder + walker->class_name, 8);
	links->class_hash = memory_peek(memory, links->class_name + walker->symbol_hash, 2);
	links->stamp = hotspot_stamp(links->const_method, links->name, links->class_name,
				     links->class_hash);
	links->blind_stamp = hotspot_stamp(links->const_method, links->name, links->class_name, 0);
	return links->name && links->class_name;
}

gboolean jvm_method_is_there(const JvmLayout *layout, const Memory *memory, const JvmMethod *method)
{
	const struct hotspot_layout *walker = &layout->walker;
	const JvmMethodLinks *links = &method->links;
	const MemoryFact facts[] = {
		{method->address + walker->method_const, links->const_method, 8},
		{links->const_method + walker->const_pool, links->pool, 8},
		{links->const_method + walker->const_name, links->name_index, 2},
		{links->pool + walker->pool_size + links->name_index * 8ULL, links->name, 8},
		{links->pool + walker->pool_holder, links->holder, 8},
		{links->holder + walker->class_name, links->class_name, 8},
		{links->class_name + walker->symbol_hash, links->class_hash, 2},
	};

	G_STATIC_ASSERT(G_N_ELEMENTS(facts) <= MEMORY_MAX_FACTS);
	return memory_confirm(memory, facts, G_N_ELEMENTS(facts));
}

/* Class files spell a character above U+FFFF as two surrogates of three bytes each. */
static void join_surrogates(GString *text)
{
	for (gsize at = 0; at + 6 <= text->len; at++) {
		const guint8 *bytes = (const guint8 *)text->str + at;

		if (bytes[0] != 0xed || bytes[1] >> 4 != 0xa || bytes[3] != 0xed ||
		    bytes[4] >> 4 != 0xb)
			continue;

		gunichar character = 0x10000 + ((bytes[1] & 15) << 16 | (bytes[2] & 63) << 10 |
						(bytes[4] & 15) << 6 | (bytes[5] & 63));

		g_string_insert_unichar(g_string_erase(text, (gssize)at, 6), (gssize)at, character);
	}
}

static GString *read_symbol(const JvmLayout *layout, const Memory *memory, guint64 address)
{
	char text[MAX_SYMBOL_LENGTH];
	gsize length = memory_peek(memory, address + layout->symbol_length, 2);

	length = MIN(length, sizeof(text));
	if (!length || !memory_read(memory, address + layout->symbol_body, text, length) ||
	    memchr(text, 0, length))
		return NULL;

	GString *symbol = g_string_new_len(text, (gssize)length);

	join_surrogates(symbol);
	return symbol;
}

/*
 * Drops the address of a hidden class and the serial number of a lambda's, which differ from run to
 * run. TRUE for a lambda's class or a method handle's, which Java's own traces leave out.
 */
static gboolean tidy_class_name(GString *name)
{
	const char *lambda = strstr(name->str, "$$Lambda");
	const char *cut = strstr(name->str, "+0x");

	if (lambda && strchr("$+", lambda[strlen("$$Lambda")]))
		cut = lambda + strlen("$$Lambda");
	else
		lambda = NULL;
	if (cut)
		g_string_truncate(name, cut - name->str);
	g_strdelimit(name->str, "/", '.');
	return lambda || g_str_has_prefix(name->str, "java.lang.invoke.LambdaForm$") ||
	       (g_str_has_prefix(name->str, "java.lang.invoke.") &&
		g_str_has_suffix(name->str, "$Holder"));
}

char *jvm_class_name(const JvmLayout *layout, const Memory *memory, guint64 klass)
{
	GString *name = read_symbol(layout, memory,
				    memory_peek(memory, klass + layout->walker.class_name, 8));

	if (!name)
		return NULL;
	/* An array's name is a descriptor. */
	if (*name->str == '[') {
		g_autofree char *descriptor = g_strdup_printf("(%s)", name->str);

		jvm_append_parameters(g_string_truncate(name, 0), descriptor);
		g_strstrip(g_strdelimit(name->str, "()", ' '));
		g_string_truncate(name, strlen(name->str));
	}
	tidy_class_name(name);
	return g_string_free(name, FALSE);
}

static char *read_file_name(const JvmLayout *layout, const Memory *memory,
			    const JvmMethodLinks *links)
{
	guint64 owner = layout->is_source_in_pool ? links->pool : links->holder;
	guint64 index = memory_peek(memory, owner + layout->source_index, 2);
	guint64 slot = links->pool + layout->walker.pool_size + index * 8;
	GString *file = index ? read_symbol(layout, memory, memory_peek(memory, slot, 8)) : NULL;

	return file ? g_string_free(file, FALSE) : g_strdup("");
}

/* The table follows the bytecodes. Its entries are steps in index and line, mostly of one byte. */
static GArray *read_lines(const JvmLayout *layout, const Memory *memory, guint64 const_method)
{
	GArray *lines = g_array_new(FALSE, FALSE, 2 * sizeof(guint16));
	guint64 start = layout->walker.const_method_size +
			memory_peek(memory, const_method + layout->const_code_size, 2);
	guint64 end = 8 * memory_peek(memory, const_method + layout->const_total_size, 4);

	if (end <= start ||
	    !(memory_peek(memory, const_method + layout->const_flags, 2) & HAS_LINE_TABLE))
		return lines;

	gsize size = MIN(end - start, MAX_LINE_TABLE);
	g_autofree guint8 *table = g_malloc(size);
	Cursor cursor =
		cursor_of(table, memory_read(memory, const_method + start, table, size) ? size : 0);
	guint16 entry[2] = {0, 0};

	for (guint8 byte; (byte = cursor_u8(&cursor));) {
		entry[0] +=
			byte == LONG_LINE_ENTRY ? jvm_signed_number(&cursor, layout) : byte >> 3U;
		entry[1] +=
			byte == LONG_LINE_ENTRY ? jvm_signed_number(&cursor, layout) : byte & 7U;
		if (!cursor.failed)
			g_array_append_vals(lines, entry, 1);
	}
	return lines;
}

/* Not the lowest line: every constructor has those of the fields' initializers. */
static guint16 first_line_of(const GArray *lines)
{
	const guint16 *first = NULL;

	for (guint i = 0; i < lines->len; i++) {
		const guint16 *entry = (const guint16 *)lines->data + 2UL * i;

		if (!first || entry[0] < first[0])
			first = entry;
	}
	return first ? first[1] : 0;
}

/* Whether an overload starts on the same line, as all do in a class that has no line tables. */
static gboolean has_twin(const JvmLayout *layout, const Memory *memory, const JvmMethod *method)
{
	guint64 array = memory_peek(memory, method->links.holder + layout->class_methods, 8);
	guint count = MIN(memory_peek(memory, array, 4), G_MAXUINT16), own = 0;
	g_autofree guint64 *methods = g_new(guint64, count + 1);

	if (!memory_read(memory, array + ARRAY_ELEMENTS, methods, count * sizeof(*methods)))
		return FALSE;
	while (own < count && methods[own] != method->address)
		own++;
	/* A class keeps the methods of one name side by side. */
	for (int step = -1; own < count && step <= 1; step += 2) {
		for (guint i = own + step, n = 0; i < count && n < MAX_OVERLOADS; i += step, n++) {
			JvmMethodLinks other;

			if (!read_links(layout, memory, methods[i], &other) ||
			    other.name != method->links.name)
				break;

			g_autoptr(GArray) lines = read_lines(layout, memory, other.const_method);

			if (first_line_of(lines) == method->first_line)
				return TRUE;
		}
	}
	return FALSE;
}

static void append_parameters(GString *name, const JvmLayout *layout, const Memory *memory,
			      const JvmMethodLinks *links)
{
	guint64 index = memory_peek(memory, links->const_method + layout->const_signature, 2);
	guint64 slot = links->pool + layout->walker.pool_size + index * 8;
	g_autoptr(GString) descriptor = read_symbol(layout, memory, memory_peek(memory, slot, 8));

	if (descriptor)
		jvm_append_parameters(name, descriptor->str);
}

JvmMethod *jvm_method_read(const JvmLayout *layout, const Memory *memory, guint64 address)
{
	JvmMethodLinks links;

	if (!read_links(layout, memory, address, &links))
		return NULL;

	g_autoptr(GString) class_name = read_symbol(layout, memory, links.class_name);
	g_autoptr(GString) name = read_symbol(layout, memory, links.name);

	if (!class_name || !name)
		return NULL;

	g_autofree char *file = read_file_name(layout, memory, &links);
	g_autoptr(GArray) lines = read_lines(layout, memory, links.const_method);
	JvmMethod *method = g_rc_box_alloc0(sizeof(*method) + lines->len * sizeof(*method->lines));

	method->address = address;
	method->links = links;
	method->is_plumbing = tidy_class_name(class_name);
	g_string_append_printf(class_name, ".%s", name->str);
	method->first_line = first_line_of(lines);
	if (!method->is_plumbing && has_twin(layout, memory, method))
		append_parameters(class_name, layout, memory, &links);
	method->name = g_ref_string_new_intern(class_name->str);
	method->file = g_ref_string_new_intern(file);
	method->line_count = lines->len;
	if (lines->len)
		memcpy(method->lines, lines->data, lines->len * sizeof(*method->lines));
	return method;
}

JvmMethod *jvm_method_ref(JvmMethod *method)
{
	return g_rc_box_acquire(method);
}

static void method_clear(void *data)
{
	JvmMethod *method = data;

	g_ref_string_release(method->name);
	g_ref_string_release(method->file);
}

void jvm_method_unref(JvmMethod *method)
{
	if (method)
		g_rc_box_release_full(method, method_clear);
}

gsize jvm_method_size(const JvmMethod *method)
{
	return g_rc_box_get_size((void *)method) + g_ref_string_length(method->name) +
	       g_ref_string_length(method->file);
}

guint32 jvm_method_line(const JvmMethod *method, guint32 bytecode)
{
	guint32 start = 0, line = 0;

	for (guint i = 0; i < method->line_count; i++) {
		if (method->lines[i].bytecode == bytecode)
			return method->lines[i].line;
		if (method->lines[i].bytecode < bytecode && method->lines[i].bytecode >= start) {
			start = method->lines[i].bytecode;
			line = method->lines[i].line;
		}
	}
	return line;
}
