#include "elf/namesakes.h"

#include "base/hash.h"
#include "base/order.h"
#include "elf/demangle.h"

/* More are copies of one header's function, or of one generic closure, and stay together. */
#define MAX_NAMESAKES 64
/* A constructor has up to three linker names, so an overload is no further away than this. */
#define MAX_VARIANTS 4

typedef struct {
	guint32 symbol;
	guint32 file; /* the STT_FILE symbol that it comes after, or 0 */
	guint32 hash; /* which all its namesakes have too */
} FiledSymbol;

/* Demangling a whole table takes too long. Its names are hashed, and a bucket is sorted when used.
 */
struct SymbolNamesakes {
	SymbolTable table;
	guint32 bucket_count;
	guint32 *ends; /* for each bucket, where its members end */
	guint8 *is_sorted;
	FiledSymbol *members;
};

/* One of the functions that share a linker name, or a clone of one. */
typedef struct {
	guint64 address;
	guint32 file;
	guint64 lto_number;
	const char *label;
	gboolean is_global, is_clone;
} Bearer;

SymbolNamesakes *namesakes_new(SymbolTable table)
{
	return g_memdup2(&(SymbolNamesakes){.table = table}, sizeof(SymbolNamesakes));
}

void namesakes_free(SymbolNamesakes *namesakes)
{
	if (!namesakes)
		return;
	g_free(namesakes->ends);
	g_free(namesakes->is_sorted);
	g_free(namesakes->members);
	g_free(namesakes);
}

static const char *name_at(const SymbolNamesakes *namesakes, guint32 index)
{
	GElf_Sym symbol = symbol_table_at(&namesakes->table, index);

	return symbol_table_name(&namesakes->table, &symbol);
}

/* Overloads can differ in the qualifiers that open a C++ name: const, &&, static. */
static const char *past_qualifiers(const char *name)
{
	if (name[0] != '_' || name[1] != 'Z')
		return name;
	for (name += 2; *name == 'N' || *name == 'K' || *name == 'V' || *name == 'R' ||
			*name == 'O' || *name == 'L' || *name == 'Z';)
		name++;
	return name;
}

/* How much of a name all its namesakes have too: for C++, the plain identifiers at its start. */
static gsize shared_length(const char *name)
{
	const char *start = past_qualifiers(name), *at = start;

	if (start == name)
		return stem_length(name);
	at += at[0] == 'S' && at[1] == 't' ? 2 : 0;
	for (guint most = memchr(name, 'N', start - name) ? 5 : 1; most && g_ascii_isdigit(*at);
	     most--) {
		const char *text = at;
		gsize length = 0;

		while (g_ascii_isdigit(*text))
			length = length * 10 + (*text++ - '0');
		if (length == 17 && *text == 'h') /* Rust's hash */
			break;
		at = text + strnlen(text, length);
	}
	return at - start;
}

static guint32 hash_of(const char *name)
{
	return hash_bytes(past_qualifiers(name), shared_length(name));
}

static void index_table(SymbolNamesakes *namesakes)
{
	guint32 length = MIN(namesakes->table.length, G_MAXINT32), count = 0, file = 0;
	g_autofree FiledSymbol *functions = g_new(FiledSymbol, length);

	namesakes->bucket_count = length / 4 + 1;
	namesakes->ends = g_new0(guint32, namesakes->bucket_count);
	namesakes->is_sorted = g_new0(guint8, namesakes->bucket_count);
	for (guint32 i = 0; i < length; i++) {
		GElf_Sym symbol = symbol_table_at(&namesakes->table, i);

		if (GELF_ST_TYPE(symbol.st_info) == STT_FILE)
			file = i;
		if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF)
			continue;
		functions[count] = (FiledSymbol){
			i, file, hash_of(symbol_table_name(&namesakes->table, &symbol))};
		namesakes->ends[functions[count++].hash % namesakes->bucket_count]++;
	}
	for (guint32 i = 0, total = 0; i < namesakes->bucket_count; i++) {
		total += namesakes->ends[i];
		namesakes->ends[i] = total - namesakes->ends[i];
	}
	namesakes->members = g_new0(FiledSymbol, count + 1);
	for (const FiledSymbol *at = functions; at < functions + count; at++)
		namesakes->members[namesakes->ends[at->hash % namesakes->bucket_count]++] = *at;
}

/* Whatever follows a stem begins with a dot, an @ or a number, so those with one stem are a run. */
static int compare_members(const void *a, const void *b, void *namesakes)
{
	const FiledSymbol *left = a, *right = b;

	if (left->hash != right->hash || left->symbol == right->symbol)
		return ORDER(left->hash, right->hash);
	return strcmp(past_qualifiers(name_at(namesakes, left->symbol)),
		      past_qualifiers(name_at(namesakes, right->symbol)))
		       ?: ORDER(left->symbol, right->symbol);
}

/* The sorted bucket of a symbol, and the symbol's place in it. */
typedef struct {
	const FiledSymbol *first, *own, *end;
} Neighbours;

static gboolean find_neighbours(SymbolNamesakes *namesakes, guint32 symbol, Neighbours *found)
{
	if (!namesakes->members)
		index_table(namesakes);

	FiledSymbol own = {symbol, 0, hash_of(name_at(namesakes, symbol))};
	guint32 bucket = own.hash % namesakes->bucket_count;
	FiledSymbol *low = namesakes->members + (bucket ? namesakes->ends[bucket - 1] : 0);
	FiledSymbol *high = namesakes->members + namesakes->ends[bucket];

	if (!namesakes->is_sorted[bucket])
		qsort_r(low, high - low, sizeof(*low), compare_members, namesakes);
	namesakes->is_sorted[bucket] = TRUE;
	*found = (Neighbours){low, NULL, high};
	while (low < high && !found->own) {
		FiledSymbol *middle = low + (high - low) / 2;
		int order = compare_members(&own, middle, namesakes);

		if (!order)
			found->own = middle;
		*(order < 0 ? &high : &low) = order < 0 ? middle : middle + 1;
	}
	return found->own != NULL;
}

static gboolean have_one_stem(const char *a, const char *b)
{
	gsize length = stem_length(a);

	return length == stem_length(b) && !memcmp(a, b, length);
}

/* The mangled names of overloads differ only at their ends, so one of them is next to this one. */
static gboolean has_overload(const SymbolNamesakes *namesakes, Neighbours around,
			     const char *readable, int step)
{
	const char *name = name_at(namesakes, around.own->symbol), *last = name;
	guint variants = 0;

	for (gssize i = around.own - around.first + step;
	     i >= 0 && i < around.end - around.first && variants < MAX_VARIANTS; i += step) {
		if (around.first[i].hash != around.own->hash)
			return FALSE;

		const char *other = name_at(namesakes, around.first[i].symbol);

		if (have_one_stem(other, last))
			continue;

		g_autofree char *theirs = demangle(other);

		if (!g_str_equal(theirs, readable))
			return FALSE;

		g_autofree char *ours_in_full = demangle_with_parameters(name);
		g_autofree char *theirs_in_full = demangle_with_parameters(other);

		if (!g_str_equal(ours_in_full, theirs_in_full))
			return TRUE;
		last = other;
		variants++;
	}
	return FALSE;
}

static Bearer bearer_of(const SymbolNamesakes *namesakes, const FiledSymbol *member)
{
	GElf_Sym symbol = symbol_table_at(&namesakes->table, member->symbol);
	const char *name = name_at(namesakes, member->symbol), *rest = name + stem_length(name);
	const char *lto = strstr(rest, ".lto_priv."), *file = name_at(namesakes, member->file);
	/* Their stem leaves out a number that is the function's own. */
	gboolean is_numbered = *rest && *rest != '.' && *rest != '@';

	return (Bearer){
		.address = symbol.st_value,
		.file = member->file,
		.lto_number = lto ? strtoull(lto + strlen(".lto_priv."), NULL, 10) + 1 : 0,
		.label = is_numbered || lto || *file == '<' ? "" : basename(file),
		.is_global = GELF_ST_BIND(symbol.st_info) != STB_LOCAL && !is_numbered && !lto,
		.is_clone = strstr(rest, ".cold") || strstr(rest, ".part") ||
			    strstr(rest, ".isra") || strstr(rest, ".constprop") ||
			    strstr(rest, ".localalias") || strstr(rest, ".specialized") ||
			    strstr(rest, ".__part"),
	};
}

/* The function that a symbol is, or is a clone of. */
static const Bearer *find_bearer(const GArray *bearers, const Bearer *symbol)
{
	const Bearer *found = NULL;

	for (guint i = 0; i < bearers->len; i++) {
		const Bearer *bearer = &g_array_index(bearers, Bearer, i);

		if (symbol->is_clone ? bearer->file != symbol->file ||
					       bearer->lto_number != symbol->lto_number
				     : bearer->address != symbol->address)
			continue;
		if (found)
			return NULL;
		found = bearer;
	}
	return found;
}

/* Any unit can have a clone of a C++ inline function, and they are all that one function. */
static gboolean may_be_static(const char *name)
{
	return past_qualifiers(name) == name || g_str_has_prefix(name, "_ZL") ||
	       strstr(name, "_GLOBAL__N_");
}

/* Gathers the functions that are not global. Returns whether there is a global one too. */
static gboolean gather_bearers(const SymbolNamesakes *namesakes, Neighbours around, GArray *bearers)
{
	const char *name = name_at(namesakes, around.own->symbol);
	const FiledSymbol *first = around.own, *end = around.own + 1;
	gboolean has_global = FALSE;

	while (first > around.first && have_one_stem(name, name_at(namesakes, first[-1].symbol)))
		first--;
	while (end < around.end && have_one_stem(name, name_at(namesakes, end->symbol)))
		end++;
	/* Of a static function, only clones may be left. */
	for (gboolean clones = FALSE; clones <= (!has_global && may_be_static(name)); clones++) {
		for (const FiledSymbol *at = first; at < end && bearers->len <= MAX_NAMESAKES;
		     at++) {
			Bearer bearer = bearer_of(namesakes, at);

			has_global |= bearer.is_global;
			if (!bearer.is_global && bearer.is_clone == clones &&
			    !find_bearer(bearers, &bearer))
				g_array_append_val(bearers, bearer);
		}
	}
	return has_global;
}

static void add_distinction(const SymbolNamesakes *namesakes, Neighbours around, GString *name)
{
	g_autoptr(GArray) bearers = g_array_new(FALSE, FALSE, sizeof(Bearer));
	Bearer symbol = bearer_of(namesakes, around.own);
	gboolean has_global = !symbol.is_global && gather_bearers(namesakes, around, bearers);
	const Bearer *own = find_bearer(bearers, &symbol);

	if (!own || bearers->len + has_global < 2 || bearers->len > MAX_NAMESAKES)
		return;

	guint alike = has_global && !*own->label, number = alike + 1;

	for (guint i = 0; i < bearers->len; i++) {
		const Bearer *other = &g_array_index(bearers, Bearer, i);
		gboolean is_alike = g_str_equal(other->label, own->label);

		alike += is_alike;
		number += is_alike && other->address < own->address;
	}
	if (*own->label)
		g_string_append_printf(name, "@%.255s", own->label);
	if (alike > 1)
		g_string_append_printf(name, "#%u", number);
}

char *namesakes_spell(SymbolNamesakes *namesakes, guint32 symbol)
{
	const char *name = name_at(namesakes, symbol);
	g_autofree char *readable = demangle(name);
	gboolean is_cpp = past_qualifiers(name) != name;
	Neighbours around;

	if ((!is_cpp && bearer_of(namesakes, &(FiledSymbol){.symbol = symbol}).is_global) ||
	    !find_neighbours(namesakes, symbol, &around))
		return g_steal_pointer(&readable);
	if (is_cpp && (has_overload(namesakes, around, readable, -1) ||
		       has_overload(namesakes, around, readable, 1))) {
		g_free(readable);
		readable = demangle_with_parameters(name);
	}

	GString *spelling = g_string_new(readable);

	add_distinction(namesakes, around, spelling);
	return g_string_free(spelling, FALSE);
}
