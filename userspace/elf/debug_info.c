#include "elf/debug_info.h"

#include "elf/sections.h"

/* Going over the headers of this many units can map a few megabytes. */
#define UNITS_BETWEEN_TRIMS 32

struct DebugInfo {
	Image *image, *shared_image;
	Dwarf *dwarf, *shared;
	Inflation inflation;
	GArray *steps;		/* the offset of the unit at each address */
	gboolean has_all_units; /* even those that .debug_aranges leaves out */
	GHashTable *units;	/* by offset, those that have been read */
	GPtrArray *split_files;
	const Image *package; /* one of them, or NULL */
};

static GArray *listed_units(DebugInfo *info)
{
	GArray *spans = g_array_new(FALSE, FALSE, sizeof(NestedSpan));
	Dwarf_Aranges *listed;
	size_t count;

	if (dwarf_getaranges(info->dwarf, &listed, &count))
		count = 0;
	for (size_t i = 0; i < count; i++) {
		Dwarf_Addr start;
		Dwarf_Word size;
		Dwarf_Off die;

		if (!dwarf_getarangeinfo(dwarf_onearange(listed, i), &start, &size, &die) &&
		    die < SPANS_NONE)
			spans_add(spans, (NestedSpan){{start, start + size}, die, 1});
	}
	return spans;
}

/* clang writes no .debug_aranges, and one binary can have units from both compilers. */
static void add_other_units(DebugInfo *info, GArray *spans)
{
	g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
	guint count = 0;
	Dwarf_Off next;
	size_t header_size;
	Dwarf_Die unit;

	for (guint i = 0; i < spans->len; i++)
		g_hash_table_add(listed,
				 GUINT_TO_POINTER(g_array_index(spans, NestedSpan, i).value));
	for (Dwarf_Off at = 0;
	     !dwarf_nextcu(info->dwarf, at, &next, &header_size, NULL, NULL, NULL) &&
	     at + header_size < SPANS_NONE;
	     at = next) {
		if (!g_hash_table_contains(listed, GSIZE_TO_POINTER(at + header_size)) &&
		    dwarf_offdie(info->dwarf, at + header_size, &unit))
			dwarf_add_spans(&unit, (NestedSpan){.value = at + header_size}, spans);
		if (++count % UNITS_BETWEEN_TRIMS == 0)
			debug_info_trim(info, FALSE);
	}
}

static void index_units(DebugInfo *info, gboolean all)
{
	g_autoptr(GArray) spans = listed_units(info);

	if (all)
		add_other_units(info, spans);
	g_clear_pointer(&info->steps, g_array_unref);
	info->steps = spans_flatten(spans);
	info->has_all_units = all;
}

static gboolean begin(DebugInfo *info)
{
	info->dwarf = dwarf_begin_elf(info->image->elf, DWARF_C_READ, NULL);
	if (info->shared_image)
		info->shared = dwarf_begin_elf(info->shared_image->elf, DWARF_C_READ, NULL);
	if (info->dwarf && info->shared)
		dwarf_setalt(info->dwarf, info->shared);
	return info->dwarf != NULL;
}

static void end(DebugInfo *info)
{
	g_hash_table_remove_all(info->units);
	dwarf_end(g_steal_pointer(&info->dwarf));
	dwarf_end(g_steal_pointer(&info->shared));
}

DebugInfo *debug_info_new(Image *image, Image *shared, int scratch, guint64 room, Cause *cause)
{
	g_autoptr(DebugInfo) info = g_new(DebugInfo, 1);

	*info = (DebugInfo){
		.image = image,
		.shared_image = shared,
		.inflation = {.scratch = scratch, .room = room},
		.units = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)dwarf_unit_free),
		.split_files = g_ptr_array_new_with_free_func((GDestroyNotify)image_free),
	};

	Cause failure = sections_prepare(image, &info->inflation);

	if (failure == CAUSE_NONE && shared)
		failure = sections_prepare(shared, &info->inflation);
	if (failure != CAUSE_NONE || !begin(info)) {
		*cause = failure == CAUSE_NONE ? CAUSE_MALFORMED : failure;
		return NULL;
	}
	return g_steal_pointer(&info);
}

void debug_info_free(DebugInfo *info)
{
	if (!info)
		return;
	end(info);
	g_clear_pointer(&info->steps, g_array_unref);
	g_hash_table_unref(info->units);
	g_ptr_array_unref(info->split_files);
	inflation_clear(&info->inflation);
	g_free(info);
}

void debug_info_trim(DebugInfo *info, gboolean afresh)
{
	guint count = 0;

	if (afresh) {
		end(info);
		begin(info);
	}
	/* libdw would go over them all at once, on its way to the first that it is asked for. */
	for (Dwarf_CU *unit = NULL;
	     afresh && !dwarf_get_units(info->dwarf, unit, &unit, NULL, NULL, NULL, NULL);)
		if (++count % UNITS_BETWEEN_TRIMS == 0)
			debug_info_trim(info, FALSE);
	image_trim(info->image);
	image_trim(info->shared_image);
	inflation_trim(&info->inflation);
}

const GArray *debug_info_all_units(DebugInfo *info)
{
	if (!info->has_all_units)
		index_units(info, TRUE);
	return info->steps;
}

/* Returns its offset, or 0. */
static guint32 find_unit(DebugInfo *info, guint64 address, Dwarf_Die *die)
{
	if (!info->steps)
		index_units(info, FALSE);

	const SpanStep *step = spans_find((SpanStep *)info->steps->data, info->steps->len, address);

	if (!step && !info->has_all_units) {
		index_units(info, TRUE);
		return find_unit(info, address, die);
	}
	return step && dwarf_offdie(info->dwarf, step->value, die) ? step->value : 0;
}

static DwarfUnit *keep_unit(DebugInfo *info, Dwarf_Die *die, SplitUnit *split)
{
	DwarfUnit *unit = dwarf_unit_new(die, split);

	g_hash_table_insert(info->units, GSIZE_TO_POINTER(dwarf_dieoffset(die)), unit);
	return unit;
}

guint debug_info_frames(DebugInfo *info, guint64 address, SourceFrame frames[FRAMES_MAX])
{
	Dwarf_Die die;
	guint32 offset = find_unit(info, address, &die);
	DwarfUnit *unit = g_hash_table_lookup(info->units, GUINT_TO_POINTER(offset));

	return offset ? dwarf_unit_frames(unit ?: keep_unit(info, &die, NULL), address, frames) : 0;
}

char *debug_info_split_path(DebugInfo *info, guint64 address)
{
	Dwarf_Die die;
	guint32 offset = find_unit(info, address, &die);

	if (!offset || g_hash_table_contains(info->units, GUINT_TO_POINTER(offset)))
		return NULL;

	g_autofree char *path = split_unit_path(&die);
	SplitUnit *split =
		path && info->package ? split_unit_new(&die, info->image, info->package) : NULL;

	if (split)
		keep_unit(info, &die, split);
	return split ? NULL : g_steal_pointer(&path);
}

gboolean debug_info_supply_split(DebugInfo *info, guint64 address, Image *file)
{
	g_autoptr(Image) taken = file;
	SplitUnit *split = NULL;
	Dwarf_Die die;

	/* A package that we have already would only be inflated again. */
	if (!find_unit(info, address, &die) || (file && info->package && split_is_package(file)))
		return FALSE;
	if (file && sections_prepare(file, &info->inflation) == CAUSE_NONE) {
		split = split_unit_new(&die, info->image, file);
		if (split_is_package(file))
			info->package = file;
		if (split || info->package == file)
			g_ptr_array_add(info->split_files, g_steal_pointer(&taken));
	}
	if (split || !file)
		keep_unit(info, &die, split);
	return split != NULL;
}

DwarfUnit *debug_info_read_unit(DebugInfo *info, guint32 offset, gboolean *is_split)
{
	Dwarf_Die die;

	if (!dwarf_offdie(info->dwarf, offset, &die))
		return NULL;

	g_autofree char *path = split_unit_path(&die);

	*is_split = path != NULL;
	return path ? NULL : dwarf_unit_new(&die, NULL);
}
