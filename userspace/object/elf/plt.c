#include "object/elf/plt.h"

#include "object/elf/symbols.h"

static gboolean slot_in_section(const Image *image, const char *name, guint64 address,
				guint64 *slot)
{
	Elf_Scn *section = image_section_named(image, name);
	GElf_Shdr header;

	if (!section || !gelf_getshdr(section, &header) ||
	    address - header.sh_addr >= header.sh_size)
		return FALSE;
	return (image->header.e_machine == EM_X86_64 ? plt_slot_x86_64 : plt_slot_arm64)(
		image_section_bytes(image, section), header.sh_addr, address - header.sh_addr,
		slot);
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
	static const char *const sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};

	if (image->header.e_machine == EM_PPC64)
		return plt_slot_ppc64le(image, address, slot);
	if (image->header.e_machine != EM_X86_64 && image->header.e_machine != EM_AARCH64)
		return FALSE;
	for (gsize i = 0; i < G_N_ELEMENTS(sections); i++)
		if (slot_in_section(image, sections[i], address, slot))
			return TRUE;
	return FALSE;
}

gboolean plt_target(const Image *image, guint64 address, PltTarget *target)
{
	guint64 slot;

	return find_slot(image, address, &slot) &&
	       (target_in_section(image, ".rela.plt", slot, target) ||
		target_in_section(image, ".rela.dyn", slot, target));
}
