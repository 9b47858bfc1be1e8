#include "unwind/starts.h"

#include <gelf.h>
#include <string.h>

#include "base/order.h"

static gboolean is_function(Elf *elf, const GElf_Shdr *table, const GElf_Sym *symbol)
{
	int type = GELF_ST_TYPE(symbol->st_info);

	if (symbol->st_shndx == SHN_UNDEF)
		return FALSE;
	/* Assembly often leaves out the type, but an exported label is there to be called. */
	if (GELF_ST_BIND(symbol->st_info) != STB_LOCAL)
		return type == STT_FUNC || type == STT_NOTYPE;
	const char *name =
		type == STT_FUNC ? elf_strptr(elf, table->sh_link, symbol->st_name) : NULL;

	/* The cold part of a function is jumped to, with the frame already built. */
	return name && !strstr(name, ".cold");
}

GArray *starts_read(Elf *elf)
{
	GArray *starts = g_array_new(FALSE, FALSE, sizeof(guint64));
	guint tables = 0;
	GElf_Shdr header;
	GElf_Sym symbol;

	for (Elf_Scn *section = NULL; tables < 2 && (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header) ||
		    (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
			continue;
		Elf_Data *data = elf_getdata(section, NULL);

		tables++;
		for (int i = 0; gelf_getsym(data, i, &symbol); i++)
			if (is_function(elf, &header, &symbol))
				g_array_append_val(starts, symbol.st_value);
	}
	g_array_sort(starts, order_u64);
	return starts;
}

gboolean starts_have(GArray *starts, guint64 address)
{
	return g_array_binary_search(starts, &address, order_u64, NULL);
}
