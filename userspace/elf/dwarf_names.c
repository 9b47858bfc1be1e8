#include "elf/dwarf_names.h"

#include <dwarf.h>

#include "elf/demangle.h"
#include "elf/facts.h"

#define MAX_LINKS 8
#define MAX_SCOPES 64

static const char *string_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static const char *linkage_name(Dwarf_Die *die)
{
	const char *name = string_of(die, DW_AT_linkage_name);

	if (!name)
		name = string_of(die, DW_AT_MIPS_linkage_name);
	/* C has them too, for an asm label: glibc's `__GI_` names. */
	return name && (g_str_has_prefix(name, "_Z") || g_str_has_prefix(name, "_R")) ? name : NULL;
}

/* The entry that lies among the function's scopes. */
static Dwarf_Die declaration_of(Dwarf_Die die)
{
	Dwarf_Attribute link;

	for (guint i = 0; i < MAX_LINKS; i++)
		if (!(dwarf_attr(&die, DW_AT_abstract_origin, &link) ||
		      dwarf_attr(&die, DW_AT_specification, &link)) ||
		    !dwarf_formref_die(&link, &die))
			break;
	return die;
}

/* Entries are stored depth first, so it is in the last child that does not start after it. */
static gboolean enter_child_holding(Dwarf_Die *scope, const Dwarf_Die *target)
{
	Dwarf_Die child, next;

	if (dwarf_child(scope, &child))
		return FALSE;
	while (!dwarf_siblingof(&child, &next) && next.addr <= target->addr)
		child = next;
	*scope = child;
	return child.addr < target->addr;
}

static char *name_of(Dwarf_Die *function, guint depth);

static void add_scope(GString *name, Dwarf_Die *scope, guint depth)
{
	int tag = dwarf_tag(scope);
	const char *own = dwarf_diename(scope);

	if (tag == DW_TAG_lexical_block)
		return;
	if (tag == DW_TAG_subprogram) {
		g_autofree char *outer = depth < MAX_LINKS ? name_of(scope, depth + 1) : NULL;

		g_string_assign(name, outer ? outer : "{unnamed}");
	} else if (own) {
		g_string_append_len(name, own, (gssize)strnlen(own, NAME_MAX_BYTES));
	} else {
		g_string_append(name,
				tag == DW_TAG_namespace ? "(anonymous namespace)" : "{unnamed}");
	}
	g_string_append(name, "::");
}

static gboolean has_scopes(Dwarf_Die *unit)
{
	int language = dwarf_srclang(unit);

	return language != DW_LANG_C89 && language != DW_LANG_C && language != DW_LANG_C99 &&
	       language != DW_LANG_C11 && language != DW_LANG_Mips_Assembler;
}

static char *name_of(Dwarf_Die *function, guint depth)
{
	const char *mangled = linkage_name(function);
	const char *own = string_of(function, DW_AT_name);

	if (mangled)
		return demangle(mangled);
	if (!own || !*own)
		return NULL;

	/* gcc gives no linkage name to what has internal linkage, such as a lambda. */
	g_autoptr(GString) name = g_string_new("");
	Dwarf_Die declaration = declaration_of(*function), scope;

	if (dwarf_diecu(&declaration, &scope, NULL, NULL) && has_scopes(&scope))
		for (guint i = 0; i < MAX_SCOPES && enter_child_holding(&scope, &declaration); i++)
			add_scope(name, &scope, depth);
	g_string_append_len(name, own, (gssize)strnlen(own, NAME_MAX_BYTES));
	return g_strndup(name->str, MIN(name->len, NAME_MAX_BYTES));
}

char *dwarf_function_name(Dwarf_Die *function)
{
	return name_of(function, 0);
}
