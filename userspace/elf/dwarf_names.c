#include "elf/dwarf_names.h"

#include <dwarf.h>

#include "elf/demangle.h"
#include "elf/facts.h"

#define MAX_LINKS 8
#define MAX_SCOPES 64
#define RUST_CLOSURE "{{closure}}"

/* A function, whichever of its copies is meant. */
typedef struct NamedFunction {
	Dwarf_Die die;
	struct NamedFunction *next; /* of those whose own name, without scopes, is the same */
	char *plain, *distinct;	    /* each made when first needed */
	const char *chosen;
} NamedFunction;

struct DwarfNames {
	GHashTable *by_entry;
	GHashTable *by_own_name; /* to the first of a list; NULL for a language without overloads */
};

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
	return name && is_mangled(name) ? name : NULL;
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

static void add_scope(GString *name, Dwarf_Die *scope, gboolean is_called, guint depth)
{
	int tag = dwarf_tag(scope);
	const char *own = dwarf_diename(scope);
	int line, column = 0;

	if (tag == DW_TAG_lexical_block)
		return;
	if (tag == DW_TAG_subprogram) {
		g_autofree char *outer = depth < MAX_LINKS ? name_of(scope, depth + 1) : NULL;

		g_string_assign(name, outer ? outer : "{unnamed}");
	} else if (own) {
		g_string_append_len(name, own, (gssize)strnlen(own, NAME_MAX_BYTES));
	} else if (is_called && tag != DW_TAG_namespace && !dwarf_decl_line(scope, &line)) {
		dwarf_decl_column(scope, &column);
		g_string_append_printf(name, "{lambda:%d:%d}", line, column);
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

/* In Rust's older mangling only a hash tells closures apart. DWARF numbers them: `{closure#1}`. */
static char *with_closure_number(char *name, const char *own)
{
	g_autofree char *taken = name;

	if (!own || *own != '{' || !g_str_has_suffix(name, RUST_CLOSURE))
		return g_steal_pointer(&taken);
	return g_strdup_printf("%.*s%.*s}", (int)(strlen(name) - strlen(RUST_CLOSURE)), name,
			       (int)MIN(strcspn(own, "}"), NAME_MAX_BYTES), own);
}

static char *name_of(Dwarf_Die *function, guint depth)
{
	const char *mangled = linkage_name(function);
	const char *own = string_of(function, DW_AT_name);

	if (mangled)
		return with_closure_number(demangle(mangled), own);
	if (!own || !*own)
		return NULL;
	if (g_str_has_prefix(own, "__pyx_"))
		return demangle(own);

	/* gcc gives no linkage name to what has internal linkage, such as a lambda. */
	g_autoptr(GString) name = g_string_new("");
	Dwarf_Die declaration = declaration_of(*function), scope;

	if (dwarf_diecu(&declaration, &scope, NULL, NULL) && has_scopes(&scope))
		for (guint i = 0; i < MAX_SCOPES && enter_child_holding(&scope, &declaration); i++)
			add_scope(name, &scope, g_str_has_prefix(own, "operator()"), depth);
	g_string_append_len(name, own, (gssize)strnlen(own, NAME_MAX_BYTES));
	return g_strndup(name->str, MIN(name->len, NAME_MAX_BYTES));
}

static void named_function_free(void *data)
{
	NamedFunction *function = data;

	g_free(function->plain);
	g_free(function->distinct);
	g_free(function);
}

DwarfNames *dwarf_names_new(Dwarf_Die *unit)
{
	DwarfNames names = {g_hash_table_new_full(NULL, NULL, NULL, named_function_free),
			    has_scopes(unit) ? g_hash_table_new(g_str_hash, g_str_equal) : NULL};

	return g_memdup2(&names, sizeof(names));
}

void dwarf_names_free(DwarfNames *names)
{
	g_hash_table_unref(names->by_entry);
	g_clear_pointer(&names->by_own_name, g_hash_table_unref);
	g_free(names);
}

static NamedFunction *function_of(DwarfNames *names, Dwarf_Die *copy)
{
	Dwarf_Attribute link;
	Dwarf_Die die;

	if (!dwarf_formref_die(dwarf_attr(copy, DW_AT_abstract_origin, &link), &die))
		die = *copy;

	NamedFunction *function = g_hash_table_lookup(names->by_entry, die.addr);

	if (function)
		return function;
	function = g_new0(NamedFunction, 1);
	function->die = die;
	g_hash_table_insert(names->by_entry, die.addr, function);

	const char *own = names->by_own_name ? string_of(&die, DW_AT_name) : NULL;

	if (own) {
		function->next = g_hash_table_lookup(names->by_own_name, own);
		g_hash_table_insert(names->by_own_name, (char *)own, function);
	}
	return function;
}

void dwarf_names_add(DwarfNames *names, Dwarf_Die *function)
{
	if (names->by_own_name)
		function_of(names, function);
}

static const char *plain_name(NamedFunction *function)
{
	if (!function->plain)
		function->plain = name_of(&function->die, 0) ?: g_strdup("");
	return function->plain;
}

static const char *distinct_name(NamedFunction *function)
{
	int line = 0;

	if (function->distinct)
		return function->distinct;

	const char *mangled = linkage_name(&function->die);
	g_autofree char *full = mangled ? demangle_with_parameters(mangled) : NULL;

	if (full && g_str_has_prefix(full, plain_name(function)) && full[strlen(function->plain)])
		return function->distinct = g_steal_pointer(&full);
	dwarf_decl_line(&function->die, &line);
	return function->distinct = line ? g_strdup_printf("%s:%d", plain_name(function), line)
					 : g_strdup(plain_name(function));
}

const char *dwarf_names_get(DwarfNames *names, Dwarf_Die *copy)
{
	NamedFunction *function = function_of(names, copy);

	if (function->chosen)
		return function->chosen;

	const char *own = names->by_own_name ? string_of(&function->die, DW_AT_name) : NULL;

	for (NamedFunction *other = own ? g_hash_table_lookup(names->by_own_name, own) : NULL;
	     other; other = other->next)
		if (other != function && g_str_equal(plain_name(other), plain_name(function)) &&
		    !g_str_equal(distinct_name(other), distinct_name(function)))
			return function->chosen = function->distinct;
	return function->chosen = plain_name(function);
}

const char *dwarf_names_choose(const char *symbol, const char *described, const char *file)
{
	gsize length = strlen(symbol);

	if (!length || (*described && strstr(symbol, RUST_CLOSURE)))
		return described;
	/* Each unit can have a copy of a header's static function, and they are all one. */
	if (*described && g_str_has_suffix(file, ".h") && g_str_has_prefix(symbol, described) &&
	    strspn(symbol + strlen(described), "@#"))
		return described;
	/* Its overloads were all inlined, so the symbol table knows of none. */
	return g_str_has_prefix(described, symbol) && described[length] == '(' ? described : symbol;
}
