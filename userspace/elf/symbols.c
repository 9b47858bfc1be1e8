#include "elf/symbols.h"

#define HIDDEN_VERSION 0x8000

SymbolTable symbol_table_of(const Image *image, guint32 type)
{
	Elf_Scn *section = image ? image_section_of_type(image, type) : NULL;
	SymbolTable table = {cursor_of(NULL, 0), cursor_of(NULL, 0), 0, FALSE};
	GElf_Shdr header;

	if (!section || !gelf_getshdr(section, &header))
		return table;
	table.entries = image_section_bytes(image, section);
	table.strings = image_section_bytes(image, elf_getscn(image->elf, header.sh_link));
	table.wide = image->header.e_ident[EI_CLASS] == ELFCLASS64;
	table.length =
		cursor_left(&table.entries) / (table.wide ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym));
	return table;
}

GElf_Sym symbol_table_at(const SymbolTable *table, gsize index)
{
	GElf_Sym wide = {0};
	Elf32_Sym narrow;

	if (index >= table->length)
		return wide;
	if (table->wide)
		return *(GElf_Sym *)memcpy(&wide, table->entries.at + index * sizeof(wide),
					   sizeof(wide));
	memcpy(&narrow, table->entries.at + index * sizeof(narrow), sizeof(narrow));
	return (GElf_Sym){narrow.st_name,  narrow.st_info,  narrow.st_other,
			  narrow.st_shndx, narrow.st_value, narrow.st_size};
}

const char *symbol_table_name(const SymbolTable *table, const GElf_Sym *symbol)
{
	Cursor strings = table->strings;

	cursor_seek(&strings, symbol->st_name);
	/* Whole tables are gone over, so do not look for each name's end if the last has one. */
	if (cursor_left(&strings) && !strings.end[-1])
		return (const char *)strings.at;
	return cursor_string(&strings);
}

static gboolean is_defined(const GElf_Sym *symbol)
{
	return symbol->st_shndx != SHN_UNDEF && GELF_ST_TYPE(symbol->st_info) != STT_FILE;
}

/* The symbols that .gnu.hash files under a name are a run, whose last has an odd hash. */
static void narrow_by_hash(const SymbolTable *table, Cursor hash, const char *name, gsize *first,
			   gsize *end)
{
	guint32 bucket_count = cursor_u32(&hash), skipped = cursor_u32(&hash);
	guint64 filter_words = cursor_u32(&hash);

	cursor_bytes(&hash, 4 + filter_words * (table->wide ? 8 : 4));

	Cursor buckets = cursor_slice(&hash, (guint64)bucket_count * 4);

	if (buckets.failed || !bucket_count)
		return;
	cursor_seek(&buckets, elf_gnu_hash(name) % bucket_count * 4);
	*first = *end = cursor_u32(&buckets);
	if (!*first || *first < skipped)
		return;
	cursor_bytes(&hash, (*first - skipped) * 4);
	do
		++*end;
	while (!(cursor_u32(&hash) & 1) && !hash.failed);
}

gboolean symbols_find_export(const Image *image, const char *name, GElf_Sym *symbol)
{
	SymbolTable table = symbol_table_of(image, SHT_DYNSYM);
	Cursor hash = image_section_bytes(image, image_section_of_type(image, SHT_GNU_HASH));
	gsize first = 0, end = table.length;
	gboolean found = FALSE;

	narrow_by_hash(&table, hash, name, &first, &end);
	for (gsize i = first; i < end; i++) {
		GElf_Sym candidate = symbol_table_at(&table, i);

		if (!is_defined(&candidate) ||
		    !g_str_equal(symbol_table_name(&table, &candidate), name))
			continue;
		*symbol = candidate;
		found = TRUE;

		Cursor versions =
			image_section_bytes(image, image_section_of_type(image, SHT_GNU_versym));

		cursor_seek(&versions, i * 2);
		if (!(cursor_u16(&versions) & HIDDEN_VERSION))
			break;
	}
	return found;
}

static guint16 first_two(const char *name)
{
	return name[0] ? (guint8)name[0] << 8 | (guint8)name[1] : 0;
}

void symbols_find_all(const SymbolTable *table, GHashTable *wanted)
{
	/* Most names can be passed over without hashing them. */
	guint8 beginnings[(G_MAXUINT16 + 1) / 8] = {0};
	guint8 lengths[G_MAXUINT8 + 1] = {0};
	GHashTableIter names;
	void *name;

	g_hash_table_iter_init(&names, wanted);
	while (g_hash_table_iter_next(&names, &name, NULL)) {
		beginnings[first_two(name) / 8] |= 1 << first_two(name) % 8;
		lengths[(guint8)strlen(name)] = TRUE;
	}
	for (gsize i = 0; i < table->length; i++) {
		GElf_Sym symbol = symbol_table_at(table, i);
		const char *text = is_defined(&symbol) ? symbol_table_name(table, &symbol) : "";
		guint16 beginning = first_two(text);
		GElf_Sym *slot = beginning && beginnings[beginning / 8] & 1 << beginning % 8 &&
						 lengths[(guint8)strlen(text)]
					 ? g_hash_table_lookup(wanted, text)
					 : NULL;

		/* Global symbols come last, and win. */
		if (slot)
			*slot = symbol;
	}
}
