#include "elf/plt.h"

#include "elf/symbols.h"

/* The section of stubs that holds an address, or NULL. */
static Elf_Scn *stubs_at(const Image *image, guint64 address, GElf_Shdr *header)
{
	static const char *const names[] = {".plt", ".plt.sec", ".plt.got", ".iplt", NULL};

	for (Elf_Scn *at = NULL; (at = elf_nextscn(image->elf, at)) && gelf_getshdr(at, header);)
		if (header->sh_flags & SHF_EXECINSTR && address - header->sh_addr < header->sh_size)
			return g_strv_contains(names, image_section_name(image, header)) ? at
											 : NULL;
	return NULL;
}

gboolean plt_may_hold(const Image *image, guint64 address)
{
	return image->header.e_machine == EM_PPC64 || stubs_at(image, address, &(GElf_Shdr){0});
}

static gboolean target_in_section(const Image *image, const char *name, guint64 slot,
				  PltTarget *target)
{
	Cursor relocations = image_section_bytes(image, image_section_named(image, name));

	while (cursor_left(&relocations)) {
		guint64 place = cursor_u64(&relocations), info = cursor_u64(&relocations);
		guint64 addend = cursor_u64(&relocations);

		if (place != slot)
			continue;

		SymbolTable table = symbol_table_of(image, SHT_DYNSYM);
		GElf_Sym symbol = symbol_table_at(&table, ELF64_R_SYM(info));

		*target = (PltTarget){symbol.st_name ? symbol_table_name(&table, &symbol) : NULL,
				      addend};
		return TRUE;
	}
	return FALSE;
}

static gboolean find_slot(const Image *image, guint64 address, guint64 *slot)
{
	guint16 machine = image->header.e_machine;
	GElf_Shdr header;

	if (machine == EM_PPC64)
		return plt_slot_ppc64le(image, address, slot);

	Elf_Scn *stubs = stubs_at(image, address, &header);

	return stubs && (machine == EM_X86_64 || machine == EM_AARCH64) &&
	       (machine == EM_X86_64 ? plt_slot_x86_64 : plt_slot_arm64)(
		       image_section_bytes(image, stubs), header.sh_addr, address - header.sh_addr,
		       slot);
}

gboolean plt_target(const Image *image, guint64 address, PltTarget *target)
{
	guint64 slot;

	return find_slot(image, address, &slot) &&
	       (target_in_section(image, ".rela.plt", slot, target) ||
		target_in_section(image, ".rela.dyn", slot, target));
}
