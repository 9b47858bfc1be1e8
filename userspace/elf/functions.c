#include "elf/functions.h"

#include "elf/demangle.h"
#include "elf/namesakes.h"

#define BLOCK_SHIFT STRETCH_BLOCK_SHIFT
#define BLOCK_MASK STRETCH_BLOCK_MASK
#define MAX_CODE_BYTES (G_GUINT64_CONSTANT(4) << 30)
/* Of the functions that were folded into one, no more are told apart. */
#define MAX_FOLDED 64

/* The part of a function that lies in one block of the file. */
typedef struct {
	guint32 symbol;
	guint16 first, last;
} FunctionPart;

struct Functions {
	SymbolTable table;
	guint64 start, size; /* the file's stretch of code */
	guint32 *ends;	     /* for each block, where its pieces end */
	FunctionPart *pieces;
	SymbolNamesakes *namesakes;
	gboolean prefer_global, linker_can_fold;
};

/* Where a function lies, counted from the start of the code. */
static gboolean extent_of(const Functions *functions, const Image *binary, const GElf_Sym *symbol,
			  guint64 *first, guint64 *last)
{
	guint type = GELF_ST_TYPE(symbol->st_info);

	if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) ||
	    symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS || !symbol->st_name)
		return FALSE;

	const Segment *segment = image_segment(binary, symbol->st_value);

	if (!segment || !segment->executable)
		return FALSE;
	*first = segment_offset(segment, symbol->st_value) - functions->start;
	if (*first >= functions->size || symbol->st_size > functions->size - *first)
		return FALSE;
	*last = *first + MAX(symbol->st_size, 1) - 1;
	return TRUE;
}

/* Counts each block's pieces, or with `pieces` files them. Returns how many there are. */
static gsize distribute(Functions *functions, const Image *binary)
{
	/* Symbols that all claim to cover everything must not cost their number times its size. */
	gsize room = 2 * functions->table.length + 8 * (functions->size >> BLOCK_SHIFT) + 8;
	gsize total = 0;

	for (gsize i = 0; i < MIN(functions->table.length, G_MAXINT32 / 2); i++) {
		GElf_Sym symbol = symbol_table_at(&functions->table, i);
		guint64 first, last;

		if (!extent_of(functions, binary, &symbol, &first, &last) ||
		    (last >> BLOCK_SHIFT) - (first >> BLOCK_SHIFT) >= room - total)
			continue;
		for (guint64 at = first; at <= last; at = (at | BLOCK_MASK) + 1, total++) {
			guint32 place = functions->ends[at >> BLOCK_SHIFT]++;

			if (functions->pieces)
				functions->pieces[place] =
					(FunctionPart){i, at & BLOCK_MASK,
						       MIN(last, at | BLOCK_MASK) & BLOCK_MASK};
		}
	}
	return total;
}

static void measure_code(Functions *functions, const Image *binary)
{
	guint64 start = binary->size, end = 0;

	for (guint i = 0; i < binary->segment_count; i++) {
		const Segment *segment = &binary->segments[i];

		if (segment->executable) {
			start = MIN(start, segment->offset);
			end = MAX(end, segment->offset + span_size(segment->span));
		}
	}
	start &= ~(guint64)BLOCK_MASK;
	functions->start = start;
	functions->size = end > start ? MIN(end - start, MAX_CODE_BYTES) : 0;
}

/* GNU ld cannot. The others leave their name in the file. */
static gboolean linker_can_fold(const Image *image)
{
	Cursor comments = image_section_bytes(image, image_section_named(image, ".comment"));

	while (cursor_left(&comments)) {
		const char *comment = cursor_string(&comments);

		if (strstr(comment, "LLD ") || g_str_has_prefix(comment, "mold "))
			return TRUE;
	}
	return image_section_named(image, ".note.gnu.gold-version") != NULL;
}

Functions *functions_new(const Image *binary, const Image *holder, guint32 table_type)
{
	Functions *functions = g_new0(Functions, 1);
	SymbolTable table = symbol_table_of(holder, table_type);

	functions->table = table;
	functions->namesakes = namesakes_new(table);
	functions->linker_can_fold = linker_can_fold(holder);
	/* The vDSO's plain names would be mistaken for libc's, which call them. */
	functions->prefer_global = !binary->mapped;
	if (table.length)
		measure_code(functions, binary);

	gsize blocks = (functions->size >> BLOCK_SHIFT) + 1;

	functions->ends = g_new0(guint32, blocks);

	gsize total = distribute(functions, binary);

	for (gsize i = 0, start = 0; i < blocks; i++) {
		gsize count = functions->ends[i];

		functions->ends[i] = start;
		start += count;
	}
	functions->pieces = g_new0(FunctionPart, total + 1);
	distribute(functions, binary);
	return functions;
}

void functions_free(Functions *functions)
{
	if (!functions)
		return;
	namesakes_free(functions->namesakes);
	g_free(functions->ends);
	g_free(functions->pieces);
	g_free(functions);
}

/* Below 0 if `a` is the better name: the tighter fit, and then the alias that people know. */
static int compare_names(const Functions *functions, const GElf_Sym *a, const GElf_Sym *b)
{
	const GElf_Sym *symbols[] = {a, b};
	const char *names[2];
	guint64 flaws[2][7];

	for (guint i = 0; i < 2; i++) {
		guint binding = GELF_ST_BIND(symbols[i]->st_info);
		const char *name = names[i] = symbol_table_name(&functions->table, symbols[i]);
		guint64 list[] = {
			symbols[i]->st_size - 1,
			GELF_ST_TYPE(symbols[i]->st_info) == STT_NOTYPE,
			functions->prefer_global ? binding != STB_GLOBAL : binding == STB_LOCAL,
			strspn(name, "_"),
			strchr(name, '@') && !strstr(name, "@@"),
			binding == STB_WEAK,
			strcspn(name, "@"),
		};

		memcpy(flaws[i], list, sizeof(list));
	}
	for (gsize i = 0; i < G_N_ELEMENTS(flaws[0]); i++)
		if (flaws[0][i] != flaws[1][i])
			return flaws[0][i] < flaws[1][i] ? -1 : 1;
	return strcmp(names[0], names[1]);
}

/* ARM marks code and data with $x and $d. PowerPC's linker numbers its stubs, which we can name. */
static gboolean is_name(const char *name, const GElf_Sym *symbol)
{
	return *name && (*name != '$' || symbol->st_size) &&
	       !(g_ascii_isdigit(*name) && strstr(name, ".plt_call."));
}

/* Leaves `stretch` wholly inside the piece or wholly outside it, as `at` is. */
static gboolean narrow(Stretch *stretch, const FunctionPart *piece, guint16 at)
{
	if (at < piece->first)
		stretch->last = MIN(stretch->last, piece->first - 1);
	else if (at > piece->last)
		stretch->first = MAX(stretch->first, piece->last + 1);
	else
		*stretch = (Stretch){MAX(stretch->first, piece->first),
				     MIN(stretch->last, piece->last)};
	return at >= piece->first && at <= piece->last;
}

/*
 * Whether two symbols at one address are different functions, rather than aliases. Compilers fold
 * C++ and Rust themselves. In C, an alias is weak, reserved, or the other name with something
 * added.
 */
static gboolean are_folded(const Functions *functions, const GElf_Sym *a, const GElf_Sym *b)
{
	const char *left = symbol_table_name(&functions->table, a);
	const char *right = symbol_table_name(&functions->table, b);

	if (a->st_size != b->st_size || !a->st_size || GELF_ST_TYPE(b->st_info) != STT_FUNC ||
	    left == right)
		return FALSE;
	if (is_mangled(left) && is_mangled(right))
		return TRUE;
	for (guint i = 0; i < 2; i++) {
		const char *name = i ? left : right;

		if (!is_mangled(name) && (*name == '_' || strstr(i ? right : left, name) ||
					  GELF_ST_BIND((i ? a : b)->st_info) == STB_WEAK))
			return FALSE;
	}
	return functions->linker_can_fold;
}

static int compare_spellings(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

static char *spell(Functions *functions, const FunctionPart *piece, const FunctionPart *end,
		   guint32 chosen, gboolean *is_folded)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
	GElf_Sym best = symbol_table_at(&functions->table, chosen);

	g_ptr_array_add(names, namesakes_spell(functions->namesakes, chosen));
	for (; piece < end && names->len < MAX_FOLDED; piece++) {
		GElf_Sym other = symbol_table_at(&functions->table, piece->symbol);
		g_autofree char *name =
			other.st_value == best.st_value && are_folded(functions, &best, &other)
				? namesakes_spell(functions->namesakes, piece->symbol)
				: NULL;

		if (name && !g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
			g_ptr_array_add(names, g_steal_pointer(&name));
	}
	*is_folded = names->len > 1;
	g_ptr_array_sort(names, compare_spellings);

	char **name = (char **)names->pdata;

	if (names->len == 1)
		return g_strdup(name[0]);
	if (names->len <= 3)
		return g_strjoin(" or ", name[0], name[1], names->len == 3 ? name[2] : NULL, NULL);
	if (names->len == MAX_FOLDED)
		return g_strdup_printf("%s or %s or many others", name[0], name[1]);
	return g_strdup_printf("%s or %s or %u others", name[0], name[1], names->len - 2);
}

char *functions_name(Functions *functions, guint64 offset, Stretch *stretch, gboolean *is_folded)
{
	guint64 place = offset - functions->start, block = place >> BLOCK_SHIFT;
	const FunctionPart *chosen = NULL;
	GElf_Sym best = {0};

	if (block > functions->size >> BLOCK_SHIFT)
		return NULL;

	const FunctionPart *first = functions->pieces + (block ? functions->ends[block - 1] : 0);
	const FunctionPart *end = functions->pieces + functions->ends[block];

	for (const FunctionPart *piece = first; piece < end; piece++) {
		if (!narrow(stretch, piece, place & BLOCK_MASK))
			continue;

		GElf_Sym symbol = symbol_table_at(&functions->table, piece->symbol);

		if (!is_name(symbol_table_name(&functions->table, &symbol), &symbol) ||
		    (chosen && compare_names(functions, &symbol, &best) >= 0))
			continue;
		best = symbol;
		chosen = piece;
	}
	return chosen ? spell(functions, first, end, chosen->symbol, is_folded) : NULL;
}
