#include "elf/tls.h"

#include "elf/symbols.h"

#define PPC64_TLS_BIAS 0x7000
#define ARM64_TCB_SIZE 16

static const struct {
	guint16 machine;
	guint32 type;
	TlsKind kind;
} relocations[] = {
	{EM_X86_64, R_X86_64_TPOFF64, TLS_OFFSET_SLOT},
	{EM_X86_64, R_X86_64_TLSDESC, TLS_DESCRIPTOR},
	{EM_X86_64, R_X86_64_DTPMOD64, TLS_MODULE_SLOT},
	{EM_AARCH64, R_AARCH64_TLS_TPREL, TLS_OFFSET_SLOT},
	{EM_AARCH64, R_AARCH64_TLSDESC, TLS_DESCRIPTOR},
	{EM_AARCH64, R_AARCH64_TLS_DTPMOD, TLS_MODULE_SLOT},
	{EM_PPC64, R_PPC64_TPREL64, TLS_OFFSET_SLOT},
	{EM_PPC64, R_PPC64_DTPMOD64, TLS_MODULE_SLOT},
};

/* A program's own block comes first. */
static gboolean find_in_program(const Image *image, guint64 value, TlsSymbol *found)
{
	GElf_Phdr block;

	for (int i = 0; gelf_getphdr(image->elf, i, &block); i++) {
		guint64 mask = MAX(block.p_align, 1) - 1;

		if (block.p_type != PT_TLS)
			continue;
		if (image->machine == EM_X86_64)
			value -= block.p_memsz + (-(block.p_vaddr + block.p_memsz) & mask);
		else if (image->machine == EM_AARCH64)
			value += (ARM64_TCB_SIZE + mask) & ~mask;
		else
			value -= PPC64_TLS_BIAS;
		*found = (TlsSymbol){0, (gint64)value, TLS_FIXED};
		return TRUE;
	}
	return FALSE;
}

/* One that names no symbol is about the file's own block, and its addend is a place in that. */
static gboolean locates(const SymbolTable *symbols, const Elf64_Rela *relocation, TlsKind kind,
			const char *name, guint64 value)
{
	GElf_Sym symbol = symbol_table_at(symbols, ELF64_R_SYM(relocation->r_info));

	if (ELF64_R_SYM(relocation->r_info))
		return !relocation->r_addend &&
		       !g_strcmp0(symbol_table_name(symbols, &symbol), name);
	return kind == TLS_MODULE_SLOT || (guint64)relocation->r_addend == value;
}

static gboolean find_in_table(const Image *image, Cursor table, const char *name, guint64 value,
			      TlsSymbol *found)
{
	SymbolTable symbols = symbol_table_of(image, SHT_DYNSYM);

	while (cursor_left(&table) >= sizeof(Elf64_Rela)) {
		Elf64_Rela relocation;

		relocation.r_offset = cursor_u64(&table);
		relocation.r_info = cursor_u64(&table);
		relocation.r_addend = (gint64)cursor_u64(&table);
		for (gsize i = 0; i < G_N_ELEMENTS(relocations); i++) {
			if (relocations[i].type != ELF64_R_TYPE(relocation.r_info) ||
			    relocations[i].machine != image->machine ||
			    !locates(&symbols, &relocation, relocations[i].kind, name, value))
				continue;
			*found = (TlsSymbol){relocation.r_offset, (gint64)value,
					     relocations[i].kind};
			return TRUE;
		}
	}
	return FALSE;
}

gboolean tls_find_export(const Image *image, const char *name, TlsSymbol *found)
{
	GElf_Sym symbol;
	GElf_Shdr header;

	if (!symbols_find_export(image, name, &symbol) || GELF_ST_TYPE(symbol.st_info) != STT_TLS)
		return FALSE;
	if (image->is_program)
		return find_in_program(image, symbol.st_value, found);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA &&
		    find_in_table(image, image_section_bytes(image, section), name, symbol.st_value,
				  found))
			return TRUE;
	return FALSE;
}
