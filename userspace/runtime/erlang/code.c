#include "runtime/erlang/code.h"

#include "runtime/erlang/frame_size.h"
#include "runtime/snapshot.h"

#define HEADER_LINES 72
#define FUNCTION_NAME 16
#define MAX_FUNCTIONS (1 << 18)
#define MAX_LINES (1 << 18)
#define FILE_SHIFT 24
#define LINE_MASK ((1U << FILE_SHIFT) - 1)
#define PLACE_SIZE 96 /* beside its strings */

/* What a key's second word stands for. */
enum {
	KEY_MODULE,
	KEY_FUNCTION,
	KEY_FILE,
	KEY_RETURN,
	KEY_INSTRUCTION,
	KEY_NIF,
};

typedef struct {
	guint64 files; /* an array of strings */
	guint32 location_size, padding;
	guint64 locations;
	/* For each function and one more, a pointer into an array of the lines' addresses. */
	guint64 first_function;
} ErlangLineTable;

typedef struct {
	guint64 line_table;
	guint count;
	guint32 starts[]; /* of its functions, and the last one's end */
} ErlangModule;

typedef struct {
	guint32 start, location; /* file << FILE_SHIFT | line, or 0 */
} ErlangLine;

typedef struct {
	char *name;
	guint count;
	ErlangLine lines[];
} ErlangFunction;

/* One module, while something of it is looked up. */
typedef struct {
	const ErlangNode *node;
	ErlangModuleId id;
	Snapshot pages;
	const ErlangModule *module;
} ModuleReading;

static NameKey key_of(const ErlangNode *node, guint64 identity, guint kind, guint32 number)
{
	return (NameKey){script_mix(node->salt, identity) | 1, (guint64)kind << 32 | number};
}

static gboolean is_listed(const ErlangNode *node, guint64 header)
{
	const struct erlang_layout *layout = &node->build.walker;
	guint64 index = memory_peek(&node->memory, node->bias + layout->active_index, 4);
	struct erlang_ranges table = {0};
	struct erlang_range range;

	memory_read(&node->memory, node->bias + layout->ranges + index * sizeof(table), &table,
		    sizeof(table));
	for (guint64 low = 0, high = (guint32)table.count; low < high;) {
		guint64 middle = (low + high) / 2;

		if (!memory_read(&node->memory, table.modules + middle * sizeof(range), &range,
				 sizeof(range)))
			return FALSE;
		if (range.start == header)
			return range.end > range.start;
		if (range.start < header)
			low = middle + 1;
		else
			high = middle;
	}
	return FALSE;
}

/* Asked after a read. If the sampled module is still there, then what was read was its own. */
static gboolean is_still_loaded(const ModuleReading *reading)
{
	const ErlangNode *node = reading->node;
	guint64 header = reading->id.header;
	__u64 md5[2];

	return is_listed(node, header) &&
	       memory_read(&node->memory,
			   memory_peek(&node->memory, header + node->build.walker.module_md5, 8),
			   md5, sizeof(md5)) &&
	       erlang_identity(header, md5) == reading->id.identity;
}

static const ErlangModule *find_module(ModuleReading *reading)
{
	const ErlangNode *node = reading->node;
	const Memory *memory = &reading->pages.memory;
	NameKey key = key_of(node, reading->id.identity, KEY_MODULE, 0);
	ErlangModule *module = name_cache_find(node->names, key);

	if (module)
		return module;

	guint64 header = reading->id.header, count = memory_peek(memory, header, 8);

	if (!count || count > MAX_FUNCTIONS)
		return NULL;

	g_autofree guint64 *starts = g_new(guint64, count + 1);
	guint64 line_table = memory_peek(memory, header + HEADER_LINES, 8);
	gsize size = sizeof(*module) + (count + 1) * sizeof(*module->starts);

	if (!memory_read(&node->memory, header + node->build.module_functions, starts,
			 (count + 1) * sizeof(*starts)) ||
	    !is_still_loaded(reading))
		return NULL;
	module = g_malloc(size);
	*module = (ErlangModule){line_table, count};
	for (guint i = 0; i <= count; i++)
		module->starts[i] = starts[i] - header;
	return name_cache_add(node->names, key, module, size, g_free);
}

static char *read_name(const ErlangNode *node, const Memory *memory, const guint64 terms[3])
{
	ErlangAtoms atoms = erlang_atoms(&node->build, node->bias);
	g_autofree char *module = erlang_read_atom(memory, &atoms, terms[0]);
	g_autofree char *function = erlang_read_atom(memory, &atoms, terms[1]);

	return module && function ? g_strdup_printf("%s:%s/%u", module, function, (guint8)terms[2])
				  : NULL;
}

/* A module may have no lines. NULL if they cannot be read. */
static ErlangFunction *read_lines(ModuleReading *reading, guint index)
{
	const Memory *memory = &reading->pages.memory;
	guint64 address = reading->module->line_table, bounds[2] = {0};
	ErlangLineTable table = {.location_size = 4};

	if (address &&
	    (!memory_read(memory, address, &table, sizeof(table)) ||
	     !memory_read(memory,
			  address + offsetof(ErlangLineTable, first_function) + index * 8ULL,
			  bounds, sizeof(bounds))))
		return NULL;

	guint64 count = (bounds[1] - bounds[0]) / 8, first = (bounds[0] - table.first_function) / 8;

	if (count > MAX_LINES || (table.location_size != 2 && table.location_size != 4))
		return NULL;

	ErlangFunction *function = g_malloc0(sizeof(*function) + count * sizeof(ErlangLine));

	function->count = count;
	for (guint64 i = 0; i < count; i++)
		function->lines[i] = (ErlangLine){
			memory_peek(memory, bounds[0] + i * 8, 8) - reading->id.header,
			memory_peek(memory, table.locations + (first + i) * table.location_size,
				    table.location_size)};
	return function;
}

static void function_free(void *function)
{
	g_free(((ErlangFunction *)function)->name);
	g_free(function);
}

static const char *find_file(ModuleReading *reading, guint32 location)
{
	const ErlangNode *node = reading->node;
	const Memory *memory = &reading->pages.memory;
	guint64 index = location >> FILE_SHIFT;
	NameKey key = key_of(node, reading->id.identity, KEY_FILE, index);
	const char *known = name_cache_find(node->names, key);

	if (known || !location)
		return location ? known : NULL;

	guint64 files = memory_peek(memory, reading->module->line_table, 8);
	g_autofree char *file =
		erlang_read_string(memory, memory_peek(memory, files + index * 8, 8));

	if (!file || !is_still_loaded(reading))
		return NULL;

	gsize size = strlen(file);

	return name_cache_add(node->names, key, g_steal_pointer(&file), size, g_free);
}

static const ErlangFunction *find_function(ModuleReading *reading, guint index)
{
	const ErlangNode *node = reading->node;
	const Memory *memory = &reading->pages.memory;
	NameKey key = key_of(node, reading->id.identity, KEY_FUNCTION, index);
	ErlangFunction *function = name_cache_find(node->names, key);
	guint64 terms[3];

	if (function)
		return function;
	if (!memory_read(memory,
			 reading->id.header + reading->module->starts[index] + FUNCTION_NAME, terms,
			 sizeof(terms)) ||
	    !(function = read_lines(reading, index)))
		return NULL;
	function->name = read_name(node, memory, terms);
	if (!function->name || !is_still_loaded(reading)) {
		function_free(function);
		return NULL;
	}
	if (function->count)
		find_file(reading, function->lines[0].location);
	return name_cache_add(node->names, key, function,
			      strlen(function->name) + function->count * sizeof(ErlangLine),
			      function_free);
}

/* The first function that ends after `offset`, or their count. */
static guint function_after(const ErlangModule *module, guint32 offset)
{
	guint low = 0;

	for (guint high = module->count; low < high;) {
		guint middle = (low + high) / 2;

		if (module->starts[middle + 1] <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* No later sample near `offset` wakes the collector, and by its next tick the code may be gone. */
static void read_neighbours(ModuleReading *reading, guint32 offset)
{
	const ErlangModule *module = reading->module;
	guint32 stretch = offset >> ERLANG_NOTICE_SHIFT;

	for (guint i = function_after(module, stretch << ERLANG_NOTICE_SHIFT);
	     i < module->count && module->starts[i] >> ERLANG_NOTICE_SHIFT <= stretch; i++)
		if (!find_function(reading, i))
			return;
}

static void site_free(void *site)
{
	place_unref(((ErlangSite *)site)->place);
	g_free(site);
}

static ErlangSite *add_site(ModuleReading *reading, NameKey key, guint32 offset)
{
	const ErlangModule *module = reading->module;
	guint index = function_after(module, offset);

	if (index == module->count || offset < module->starts[index])
		return name_cache_add(reading->node->names, key, g_new0(ErlangSite, 1),
				      sizeof(ErlangSite), g_free);

	const ErlangFunction *function = find_function(reading, index);

	if (!function)
		return NULL;

	guint32 first = function->count ? function->lines[0].location : 0, location = first;

	for (guint i = 1; i < function->count && function->lines[i].start <= offset; i++)
		location = function->lines[i].location;

	const char *file = find_file(reading, location ?: first);
	PlaceFrame frame = {function->name, file, file ? location & LINE_MASK : 0,
			    .kind = FRAME_ERLANG};
	ErlangSite *site = g_new(ErlangSite, 1);

	if (file && (!location || location >> FILE_SHIFT == first >> FILE_SHIFT))
		frame.start_line = first & LINE_MASK;
	*site = (ErlangSite){place_new(&frame, 1),
			     {reading->id.header + module->starts[index],
			      module->starts[index + 1] - module->starts[index]},
			     -1};
	return name_cache_add(reading->node->names, key, site,
			      PLACE_SIZE + sizeof(*site) + strlen(frame.name) + strlen(file ?: ""),
			      site_free);
}

ErlangSite *erlang_find_site(const ErlangNode *node, ErlangModuleId module, guint32 offset,
			     gboolean is_exact)
{
	NameKey key =
		key_of(node, module.identity, is_exact ? KEY_INSTRUCTION : KEY_RETURN, offset);
	ErlangSite *site = name_cache_find(node->names, key);
	ModuleReading reading = {node, .id = module};

	if (site)
		return site;
	snapshot_init(&reading.pages, &node->memory);
	reading.module = find_module(&reading);
	if (reading.module) {
		site = add_site(&reading, key, offset - !is_exact);
		read_neighbours(&reading, offset);
	}
	snapshot_clear(&reading.pages);
	return site;
}

Place *erlang_find_nif(const ErlangNode *node, guint64 module, guint64 function, guint8 arity)
{
	NameKey key = key_of(node, module << 32 ^ function, KEY_NIF, arity);
	Place *place = name_cache_find(node->names, key);

	if (place)
		return place;

	g_autofree char *name =
		read_name(node, &node->memory, (guint64[]){module, function, arity});

	return name ? name_cache_add(node->names, key,
				     place_new(&(PlaceFrame){name, .kind = FRAME_ERLANG}, 1),
				     PLACE_SIZE + strlen(name), (GDestroyNotify)place_unref)
		    : NULL;
}

guint erlang_frame_size(const ErlangNode *node, ErlangSite *site, guint64 pc)
{
	if (site->frame_size < 0) {
		g_auto(Snapshot) pages;

		snapshot_init(&pages, &node->memory);
		site->frame_size = (gint)erlang_read_frame_size(&pages.memory, site->function, pc);
	}
	return site->frame_size;
}
