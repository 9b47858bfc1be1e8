#include "runtime/v8/wasm_module.h"

#include <zlib.h>

#include "base/cursor.h"

#define MAGIC 0x6d736100 /* "\0asm" */
#define HEADER_SIZE 8
#define SECTION_CUSTOM 0
#define SECTION_EXPORTS 7
#define NAMES_OF_MODULE 0
#define NAMES_OF_FUNCTIONS 1
#define EXPORTED_FUNCTION 0

#define MAX_MODULE (1ULL << 30) /* V8's own limits */
#define MAX_FUNCTIONS 2000000U
#define MAX_SECTIONS 1024
#define MAX_NAME 1024
#define NUMBER_SIZE 5

struct WasmModule {
	guint64 bytes, size;
	char *file;
	GArray *names; /* by function: the offset of its name, or 0 */
};

/* A part of the module. */
typedef struct {
	const Memory *memory;
	guint64 at, end;
	gboolean *has_failed; /* to read the process; bytes that make no sense only end the part */
} WasmBytes;

static guint32 take_number(WasmBytes *from)
{
	guint8 bytes[NUMBER_SIZE] = {0};
	gsize size = MIN(from->end - from->at, sizeof(bytes));
	Cursor cursor = cursor_of(bytes, size);

	if (size && !memory_read(from->memory, from->at, bytes, size)) {
		*from->has_failed = TRUE;
		from->at = from->end;
		return 0;
	}

	guint32 number = cursor_uleb(&cursor);

	from->at = cursor.failed ? from->end : from->at + size - cursor_left(&cursor);
	return number;
}

/* A size, and that many bytes. */
static WasmBytes take_part(WasmBytes *from)
{
	guint64 size = take_number(from);
	WasmBytes part = *from;

	part.end = from->at += MIN(size, from->end - from->at);
	return part;
}

static char *take_name(WasmBytes *from)
{
	WasmBytes part = take_part(from);
	char text[MAX_NAME + 1] = "";
	gsize size = MIN(part.end - part.at, MAX_NAME);

	*from->has_failed |= size && !memory_read(from->memory, part.at, text, size);
	return g_utf8_make_valid(text, -1);
}

static void set_name(WasmModule *module, guint32 function, guint64 name, gboolean replaces)
{
	if (function >= MAX_FUNCTIONS)
		return;
	if (function >= module->names->len)
		g_array_set_size(module->names, function + 1);

	guint32 *offset = &g_array_index(module->names, guint32, function);

	if (replaces || !*offset)
		*offset = name - module->bytes;
}

static void read_exports(WasmModule *module, WasmBytes list)
{
	for (guint32 i = 0, count = take_number(&list);
	     i < MIN(count, MAX_FUNCTIONS) && list.at < list.end; i++) {
		guint64 name = list.at;

		take_part(&list);

		guint32 kind = take_number(&list), index = take_number(&list);

		if (kind == EXPORTED_FUNCTION)
			set_name(module, index, name, FALSE);
	}
}

static void read_function_names(WasmModule *module, WasmBytes list)
{
	for (guint32 i = 0, count = take_number(&list);
	     i < MIN(count, MAX_FUNCTIONS) && list.at < list.end; i++) {
		guint32 function = take_number(&list);

		set_name(module, function, list.at, TRUE);
		take_part(&list);
	}
}

/* Its parts come in the order of their kinds, each once at most. */
static char *read_name_section(WasmModule *module, WasmBytes section)
{
	g_autofree char *title = NULL;

	for (guint i = 0; i <= NAMES_OF_FUNCTIONS && section.at < section.end; i++) {
		guint32 kind = take_number(&section);
		WasmBytes part = take_part(&section);

		if (kind == NAMES_OF_MODULE && !title)
			title = take_name(&part);
		else if (kind == NAMES_OF_FUNCTIONS)
			read_function_names(module, part);
	}
	return g_steal_pointer(&title);
}

/* For a module that has no name: the same in every run, and unlike another module's. */
static char *make_title(const WasmModule *module, const Memory *memory, gboolean *has_failed)
{
	guint8 start[MEMORY_PAGE];
	gsize size = MIN(module->size, sizeof(start));

	if (memory_read(memory, module->bytes, start, size))
		return g_strdup_printf("%08lx", crc32(module->size, start, size));
	*has_failed = TRUE;
	return g_strdup("");
}

WasmModule *wasm_module_read(const Memory *memory, guint64 bytes, guint64 size)
{
	if (size < HEADER_SIZE || size > MAX_MODULE || bytes + size < bytes ||
	    memory_peek(memory, bytes, 4) != MAGIC)
		return NULL;

	WasmModule *module = g_new(WasmModule, 1);
	gboolean has_failed = FALSE, has_exports = FALSE, has_names = FALSE;
	WasmBytes rest = {memory, bytes + HEADER_SIZE, bytes + size, &has_failed};
	g_autofree char *title = NULL;

	*module = (WasmModule){bytes, size, NULL, g_array_new(FALSE, TRUE, sizeof(guint32))};
	for (guint i = 0; i < MAX_SECTIONS && rest.at < rest.end; i++) {
		guint32 kind = take_number(&rest);
		WasmBytes section = take_part(&rest);
		g_autofree char *custom = kind == SECTION_CUSTOM ? take_name(&section) : NULL;

		if (kind == SECTION_EXPORTS && !has_exports) {
			has_exports = TRUE;
			read_exports(module, section);
		} else if (!g_strcmp0(custom, "name") && !has_names) {
			has_names = TRUE;
			title = read_name_section(module, section);
		}
	}

	g_autofree char *hash = make_title(module, memory, &has_failed);

	module->file = g_strconcat("wasm://wasm/", title && *title ? title : hash, NULL);
	if (has_failed)
		g_clear_pointer(&module, wasm_module_free);
	return module;
}

void wasm_module_free(WasmModule *module)
{
	if (!module)
		return;
	g_array_unref(module->names);
	g_free(module->file);
	g_free(module);
}

gsize wasm_module_size(const WasmModule *module)
{
	return 3 * sizeof(*module) + strlen(module->file) + module->names->len * sizeof(guint32);
}

Place *wasm_module_place(const WasmModule *module, const Memory *memory, guint32 function)
{
	guint32 offset =
		function < module->names->len ? g_array_index(module->names, guint32, function) : 0;
	gboolean has_failed = FALSE;
	WasmBytes from = {memory, module->bytes + offset, module->bytes + module->size,
			  &has_failed};
	g_autofree char *name = offset ? take_name(&from) : NULL;
	g_autofree char *numbered = g_strdup_printf("wasm-function[%u]", function);
	PlaceFrame frame = {name && *name ? name : numbered, module->file, .kind = FRAME_JAVASCRIPT,
			    .flags = FRAME_COMPILED};

	return has_failed ? NULL : place_new(&frame, 1);
}
