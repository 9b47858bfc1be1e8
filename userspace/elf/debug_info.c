#include "elf/debug_info.h"

#include <dwarf.h>

#include "base/order.h"
#include "elf/dwarf_names.h"
#include "elf/sections.h"

#define MAX_INFLATED_BYTES (256 << 20)
#define MAX_DEPTH 256
/* How many earlier ranges are tried, in case ranges overlap. */
#define MAX_OVERLAP 8

typedef struct {
	guint64 start, end;
	Dwarf_Off die;
} UnitRange;

struct DebugInfo {
	Dwarf *dwarf, *shared;
	GPtrArray *buffers;	/* of inflated sections */
	GArray *units;		/* of UnitRange */
	gboolean has_all_units; /* even those that .debug_aranges leaves out */
	GHashTable *functions;	/* a unit's offset to its array of UnitRange */
	GHashTable *names;	/* the address of a function's entry to its name */
	GPtrArray *paths;	/* of the last answer */
};

static void add_range(GArray *ranges, UnitRange range)
{
	/* Linkers move the code that they discard to address 0, 1 or -1. */
	if (range.start > 1 && range.start < range.end)
		g_array_append_val(ranges, range);
}

static void add_ranges_of(GArray *ranges, Dwarf_Die *die)
{
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
		add_range(ranges, (UnitRange){start, end, dwarf_dieoffset(die)});
}

static int compare_ranges(const void *a, const void *b)
{
	const UnitRange *left = a, *right = b;

	return ORDER(left->start, right->start);
}

static gboolean find_range(DebugInfo *info, const GArray *ranges, guint64 address, Dwarf_Die *die)
{
	guint low = 0, high = ranges->len;

	while (low < high) {
		guint middle = low + (high - low) / 2;

		if (g_array_index(ranges, UnitRange, middle).start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	for (guint i = low; i > 0 && low - i < MAX_OVERLAP; i--)
		if (address < g_array_index(ranges, UnitRange, i - 1).end)
			return dwarf_offdie(info->dwarf,
					    g_array_index(ranges, UnitRange, i - 1).die,
					    die) != NULL;
	return FALSE;
}

static void index_listed_units(DebugInfo *info)
{
	Dwarf_Aranges *listed;
	size_t count;

	if (dwarf_getaranges(info->dwarf, &listed, &count))
		return;
	for (size_t i = 0; i < count; i++) {
		Dwarf_Addr start;
		Dwarf_Word size;
		Dwarf_Off die;

		if (!dwarf_getarangeinfo(dwarf_onearange(listed, i), &start, &size, &die))
			add_range(info->units, (UnitRange){start, start + size, die});
	}
	g_array_sort(info->units, compare_ranges);
}

/* clang writes no .debug_aranges, and one binary can have units from both compilers. */
static void index_other_units(DebugInfo *info)
{
	g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
	Dwarf_Off next;
	size_t header_size;
	Dwarf_Die unit;

	for (guint i = 0; i < info->units->len; i++)
		g_hash_table_add(listed,
				 GSIZE_TO_POINTER(g_array_index(info->units, UnitRange, i).die));
	for (Dwarf_Off at = 0;
	     !dwarf_nextcu(info->dwarf, at, &next, &header_size, NULL, NULL, NULL); at = next)
		if (!g_hash_table_contains(listed, GSIZE_TO_POINTER(at + header_size)) &&
		    dwarf_offdie(info->dwarf, at + header_size, &unit))
			add_ranges_of(info->units, &unit);
	g_array_sort(info->units, compare_ranges);
	info->has_all_units = TRUE;
}

DebugInfo *debug_info_new(Image *image, Image *shared, Cause *cause)
{
	g_autoptr(GPtrArray) buffers = g_ptr_array_new_with_free_func(g_free);
	gsize room = MAX_INFLATED_BYTES;
	Cause failure = sections_prepare(image, buffers, &room);

	if (failure == CAUSE_NONE && shared)
		failure = sections_prepare(shared, buffers, &room);

	Dwarf *dwarf =
		failure == CAUSE_NONE ? dwarf_begin_elf(image->elf, DWARF_C_READ, NULL) : NULL;

	if (!dwarf) {
		*cause = failure == CAUSE_NONE ? CAUSE_MALFORMED : failure;
		return NULL;
	}

	DebugInfo *info = g_new(DebugInfo, 1);

	*info = (DebugInfo){
		.dwarf = dwarf,
		.buffers = g_steal_pointer(&buffers),
		.shared = shared ? dwarf_begin_elf(shared->elf, DWARF_C_READ, NULL) : NULL,
		.units = g_array_new(FALSE, FALSE, sizeof(UnitRange)),
		.functions = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
		.names = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.paths = g_ptr_array_new_with_free_func(g_free),
	};
	if (info->shared)
		dwarf_setalt(dwarf, info->shared);
	index_listed_units(info);
	return info;
}

void debug_info_free(DebugInfo *info)
{
	if (!info)
		return;
	g_array_unref(info->units);
	g_hash_table_unref(info->functions);
	g_hash_table_unref(info->names);
	g_ptr_array_unref(info->paths);
	dwarf_end(info->dwarf);
	dwarf_end(info->shared);
	g_ptr_array_unref(info->buffers);
	g_free(info);
}

static gboolean may_hold_functions(int tag)
{
	return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_class_type ||
	       tag == DW_TAG_structure_type || tag == DW_TAG_union_type ||
	       tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block;
}

static void index_functions(GArray *ranges, Dwarf_Die *scope, guint depth)
{
	Dwarf_Die child;

	if (depth == MAX_DEPTH || dwarf_child(scope, &child))
		return;
	do {
		int tag = dwarf_tag(&child);

		if (tag == DW_TAG_subprogram && dwarf_hasattr(&child, DW_AT_declaration))
			continue;
		if (tag == DW_TAG_subprogram)
			add_ranges_of(ranges, &child);
		if (may_hold_functions(tag))
			index_functions(ranges, &child, depth + 1);
	} while (!dwarf_siblingof(&child, &child));
}

/* dwarf_getscopes() would walk the whole unit for every address. */
static gboolean find_function(DebugInfo *info, Dwarf_Die *unit, guint64 address, Dwarf_Die *die)
{
	GArray *ranges = g_hash_table_lookup(info->functions, unit->addr);

	if (!ranges) {
		ranges = g_array_new(FALSE, FALSE, sizeof(UnitRange));
		index_functions(ranges, unit, 0);
		g_array_sort(ranges, compare_ranges);
		g_hash_table_insert(info->functions, unit->addr, ranges);
	}
	return find_range(info, ranges, address, die);
}

/* The outermost call that was inlined into `scope` at an address. */
static gboolean find_inlined(Dwarf_Die *scope, guint64 address, Dwarf_Die *call, guint depth)
{
	Dwarf_Die child;

	if (depth == MAX_DEPTH || dwarf_child(scope, &child))
		return FALSE;
	do {
		int tag = dwarf_tag(&child);

		if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(&child, address) > 0) {
			*call = child;
			return TRUE;
		}
		/* A block may have no ranges of its own, or ones that its calls stick out of. */
		if (tag == DW_TAG_lexical_block && find_inlined(&child, address, call, depth + 1))
			return TRUE;
	} while (!dwarf_siblingof(&child, &child));
	return FALSE;
}

static const char *name_of(DebugInfo *info, Dwarf_Die *function)
{
	Dwarf_Attribute link;
	Dwarf_Die origin;

	/* All the inlined copies of a function share its name. */
	if (dwarf_formref_die(dwarf_attr(function, DW_AT_abstract_origin, &link), &origin))
		function = &origin;

	char *name = g_hash_table_lookup(info->names, function->addr);

	if (!name) {
		name = dwarf_function_name(function);
		name = name ? name : g_strdup("");
		g_hash_table_insert(info->names, function->addr, name);
	}
	return name;
}

static const char *full_path(DebugInfo *info, Dwarf_Die *unit, const char *file)
{
	Dwarf_Attribute attribute;
	const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));

	if (!file || !folder || g_path_is_absolute(file) || g_str_has_prefix(file, folder))
		return file ? file : "";
	g_ptr_array_add(info->paths, g_build_filename(folder, file, NULL));
	return info->paths->pdata[info->paths->len - 1];
}

static SourceFrame line_at(DebugInfo *info, Dwarf_Die *unit, guint64 address)
{
	Dwarf_Line *line = dwarf_getsrc_die(unit, address);
	int number = 0;

	dwarf_lineno(line, &number);
	return (SourceFrame){"", full_path(info, unit, dwarf_linesrc(line, NULL, NULL)), number, 0};
}

static SourceFrame call_site(DebugInfo *info, Dwarf_Die *unit, Dwarf_Die *call)
{
	Dwarf_Attribute attribute;
	Dwarf_Word file, line = 0;
	Dwarf_Files *files;
	const char *path = NULL;

	dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line);
	if (!dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &file) &&
	    !dwarf_getsrcfiles(unit, &files, NULL))
		path = dwarf_filesrc(files, file, NULL, NULL);
	return (SourceFrame){"", full_path(info, unit, path), line, 0};
}

/* gcc describes a function's `.part` clone as the function inlined into itself, where it begins. */
static gboolean is_split_part(DebugInfo *info, Dwarf_Die *function, Dwarf_Die *call)
{
	Dwarf_Attribute attribute;
	Dwarf_Word line;
	int declared;

	return !dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line) &&
	       !dwarf_decl_line(function, &declared) && line == (Dwarf_Word)declared &&
	       g_str_equal(name_of(info, function), name_of(info, call));
}

static gboolean find_unit(DebugInfo *info, guint64 address, Dwarf_Die *unit)
{
	if (find_range(info, info->units, address, unit))
		return TRUE;
	if (info->has_all_units)
		return FALSE;
	index_other_units(info);
	return find_range(info, info->units, address, unit);
}

guint debug_info_frames(DebugInfo *info, guint64 address, const char *known,
			SourceFrame frames[FRAMES_MAX])
{
	Dwarf_Die unit, chain[FRAMES_MAX];
	guint depth = 0, length = 0;

	g_ptr_array_set_size(info->paths, 0);
	if (!find_unit(info, address, &unit))
		return 0;
	if (find_function(info, &unit, address, &chain[0]))
		for (depth = 1; depth < FRAMES_MAX; depth++)
			if (!find_inlined(&chain[depth - 1], address, &chain[depth], 0))
				break;

	SourceFrame frame = line_at(info, &unit, address);

	for (guint i = depth; i > 1; i--) {
		if (is_split_part(info, &chain[i - 2], &chain[i - 1]))
			continue;
		frame.name = name_of(info, &chain[i - 1]);
		/* Without dwz's file, the names of inlined functions are missing. */
		if (*frame.name)
			frames[length++] = frame;
		frame = call_site(info, &unit, &chain[i - 1]);
	}
	frame.name = *known || !depth ? known : name_of(info, &chain[0]);
	frames[length++] = frame;
	return length;
}
