#include "elf/dwarf_unit.h"

#include <dwarf.h>

#include "base/order.h"
#include "elf/dwarf_names.h"

#define MAX_DEPTH 256

/* A function, or one place where a function was inlined. */
typedef struct {
	Dwarf_Die die;
	guint32 caller; /* a scope, or SPANS_NONE */
	guint32 depth;
	/* The rest is filled in when it is first needed. */
	const char *name, *call_file;
	guint32 start_line, call_line;
} CodeScope;

struct DwarfUnit {
	Dwarf_Die die; /* that has the lines */
	SplitUnit *split;
	GArray *scopes; /* of CodeScope */
	GArray *steps;	/* the innermost scope at each address */
	DwarfNames *names;
	GHashTable *paths; /* libdw's string for a file, to its whole path */
};

static CodeScope *scope_at(const DwarfUnit *unit, guint32 number)
{
	return number == SPANS_NONE ? NULL : &g_array_index(unit->scopes, CodeScope, number);
}

void dwarf_add_spans(Dwarf_Die *die, NestedSpan like, GArray *spans)
{
	Dwarf_Addr base;

	for (ptrdiff_t at = 0;
	     (at = dwarf_ranges(die, at, &base, &like.span.start, &like.span.end)) > 0;)
		spans_add(spans, like);
}

/* Returns its number, or SPANS_NONE if it has no code. */
static guint32 add_scope(DwarfUnit *unit, Dwarf_Die *die, guint32 caller, GArray *spans)
{
	guint32 depth = caller == SPANS_NONE ? 0 : scope_at(unit, caller)->depth + 1;
	NestedSpan like = {.value = unit->scopes->len, .depth = depth};
	guint before = spans->len;
	Dwarf_Attribute list;

	if (depth == FRAMES_MAX)
		return SPANS_NONE;
	if (unit->split && dwarf_attr(die, DW_AT_ranges, &list))
		split_unit_ranges(unit->split, &list, like, spans);
	else
		dwarf_add_spans(die, like, spans);
	if (spans->len == before)
		return SPANS_NONE;
	g_array_append_vals(unit->scopes,
			    &(CodeScope){.die = *die, .caller = caller, .depth = depth}, 1);
	return like.value;
}

static gboolean may_hold_functions(int tag)
{
	return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_class_type ||
	       tag == DW_TAG_structure_type || tag == DW_TAG_union_type ||
	       tag == DW_TAG_lexical_block;
}

static void gather_scopes(DwarfUnit *unit, Dwarf_Die *parent, guint32 caller, GArray *spans,
			  guint depth)
{
	Dwarf_Die child;

	if (depth == MAX_DEPTH || dwarf_child(parent, &child))
		return;
	do {
		int tag = dwarf_tag(&child);
		guint32 inner = caller;

		if (tag == DW_TAG_subprogram && !dwarf_hasattr(&child, DW_AT_declaration))
			inner = add_scope(unit, &child, SPANS_NONE, spans);
		else if (tag == DW_TAG_inlined_subroutine && caller != SPANS_NONE)
			inner = add_scope(unit, &child, caller, spans);
		else if (!may_hold_functions(tag))
			continue;
		gather_scopes(unit, &child, inner, spans, depth + 1);
	} while (!dwarf_siblingof(&child, &child));
}

DwarfUnit *dwarf_unit_new(Dwarf_Die *die, SplitUnit *split)
{
	DwarfUnit *unit = g_new(DwarfUnit, 1);
	g_autoptr(GArray) spans = g_array_new(FALSE, FALSE, sizeof(NestedSpan));
	Dwarf_Die body = split ? split_unit_die(split) : *die;

	*unit = (DwarfUnit){.die = *die,
			    .split = split,
			    .scopes = g_array_new(FALSE, FALSE, sizeof(CodeScope)),
			    .names = dwarf_names_new(&body),
			    .paths = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
	gather_scopes(unit, &body, SPANS_NONE, spans, 0);
	unit->steps = spans_flatten(spans);
	for (guint i = 0; i < unit->scopes->len; i++)
		dwarf_names_add(unit->names, &scope_at(unit, i)->die);
	return unit;
}

void dwarf_unit_free(DwarfUnit *unit)
{
	if (!unit)
		return;
	g_array_unref(unit->scopes);
	g_array_unref(unit->steps);
	dwarf_names_free(unit->names);
	g_hash_table_unref(unit->paths);
	split_unit_free(unit->split);
	g_free(unit);
}

static const char *full_path(DwarfUnit *unit, const char *file)
{
	char *path = file ? g_hash_table_lookup(unit->paths, file) : "";
	Dwarf_Attribute attribute;

	if (path)
		return path;

	const char *folder = dwarf_formstring(dwarf_attr(&unit->die, DW_AT_comp_dir, &attribute));

	if (!folder || g_path_is_absolute(file) || g_str_has_prefix(file, folder))
		folder = "";
	path = g_build_filename(folder, file, NULL);
	g_hash_table_insert(unit->paths, (char *)file, path);
	return path;
}

static CodeScope *described(DwarfUnit *unit, guint32 number)
{
	CodeScope *scope = scope_at(unit, number);
	Dwarf_Attribute attribute;
	Dwarf_Word file, line = 0;
	Dwarf_Files *files;
	int declared = 0;

	if (!scope || scope->name)
		return scope;
	scope->name = dwarf_names_get(unit->names, &scope->die);
	dwarf_decl_line(&scope->die, &declared);
	scope->start_line = declared;
	dwarf_formudata(dwarf_attr(&scope->die, DW_AT_call_line, &attribute), &line);
	scope->call_line = line;
	scope->call_file = "";
	if (!dwarf_formudata(dwarf_attr(&scope->die, DW_AT_call_file, &attribute), &file) &&
	    !dwarf_getsrcfiles(&unit->die, &files, NULL))
		scope->call_file = full_path(unit, dwarf_filesrc(files, file, NULL, NULL));
	return scope;
}

static SourceFrame line_at(DwarfUnit *unit, guint64 address)
{
	Dwarf_Line *line = dwarf_getsrc_die(&unit->die, address);
	int number = 0;

	dwarf_lineno(line, &number);
	return (SourceFrame){"", full_path(unit, dwarf_linesrc(line, NULL, NULL)), number, 0};
}

/* gcc describes a function's `.part` clone as the function inlined into itself, where it begins. */
static gboolean is_split_part(const CodeScope *caller, const CodeScope *call)
{
	return call->call_line && call->call_line == caller->start_line &&
	       g_str_equal(caller->name, call->name);
}

guint dwarf_unit_frames(DwarfUnit *unit, guint64 address, SourceFrame frames[FRAMES_MAX])
{
	const SpanStep *step = spans_find((SpanStep *)unit->steps->data, unit->steps->len, address);
	SourceFrame frame = line_at(unit, address);
	guint length = 0;

	for (const CodeScope *scope = step ? described(unit, step->value) : NULL, *caller; scope;
	     scope = caller) {
		caller = described(unit, scope->caller);
		frame.name = scope->name;
		frame.start_line = scope->start_line;
		if (!caller || is_split_part(caller, scope))
			continue;
		/* Without dwz's file, the names of inlined functions are missing. */
		if (*frame.name)
			frames[length++] = frame;
		frame = (SourceFrame){"", scope->call_file, scope->call_line, 0};
	}
	frames[length++] = frame;
	return length;
}

static int compare_addresses(const void *a, const void *b)
{
	return ORDER(*(const guint64 *)a, *(const guint64 *)b);
}

GArray *dwarf_unit_edges(DwarfUnit *unit)
{
	GArray *edges = g_array_new(FALSE, FALSE, sizeof(guint64));
	Dwarf_Lines *lines;
	size_t count;

	if (dwarf_getsrclines(&unit->die, &lines, &count))
		count = 0;
	for (size_t i = 0; i < count; i++) {
		Dwarf_Addr address,
			last = edges->len ? g_array_index(edges, guint64, edges->len - 1) : 0;

		if (!dwarf_lineaddr(dwarf_onesrcline(lines, i), &address) && address != last)
			g_array_append_val(edges, address);
	}
	for (guint i = 0; i < unit->steps->len; i++)
		g_array_append_val(edges, g_array_index(unit->steps, SpanStep, i).start);
	g_array_sort(edges, compare_addresses);
	return edges;
}
