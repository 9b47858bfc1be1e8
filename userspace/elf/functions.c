#include "elf/functions.h"

#define BLOCK_SHIFT STRETCH_BLOCK_SHIFT
#define BLOCK_MASK STRETCH_BLOCK_MASK
#define MAX_CODE_BYTES (G_GUINT64_CONSTANT(4) << 30)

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
	gboolean prefer_global;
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

Functions *functions_new(const Image *binary, SymbolTable table)
{
	Functions *functions = g_new0(Functions, 1);

	functions->table = table;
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

const char *functions_find(const Functions *functions, guint64 offset, Stretch *stretch)
{
	guint64 place = offset - functions->start, block = place >> BLOCK_SHIFT;
	const char *best_name = NULL;
	GElf_Sym best = {0};

	if (block > functions->size >> BLOCK_SHIFT)
		return NULL;
	for (guint32 i = block ? functions->ends[block - 1] : 0; i < functions->ends[block]; i++) {
		const FunctionPart *piece = &functions->pieces[i];

		if (!narrow(stretch, piece, place & BLOCK_MASK))
			continue;

		GElf_Sym symbol = symbol_table_at(&functions->table, piece->symbol);
		const char *name = symbol_table_name(&functions->table, &symbol);

		if (!is_name(name, &symbol) ||
		    (best_name && compare_names(functions, &symbol, &best) >= 0))
			continue;
		best = symbol;
		best_name = name;
	}
	return best_name;
}
