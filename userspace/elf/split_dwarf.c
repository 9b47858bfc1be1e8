#include "elf/split_dwarf.h"

#include <dwarf.h>

#include "elf/sections.h"
#include "elf/split_tables.h"

typedef enum {
	SPLIT_INFO,
	SPLIT_ABBREV,
	SPLIT_STR_OFFSETS,
	SPLIT_RNGLISTS,
	SPLIT_STR,
	SPLIT_ADDR,
	SPLIT_PARTS
} SplitPart;

static const struct {
	char name[24];
	guint32 column; /* in a package's index, or 0 if all units share the section */
} parts[SPLIT_PARTS] = {
	{".debug_info.dwo", 1},	    {".debug_abbrev.dwo", 3}, {".debug_str_offsets.dwo", 6},
	{".debug_rnglists.dwo", 8}, {".debug_str.dwo", 0},    {".debug_addr.dwo", 0},
};

/* An ELF file with one empty section for each part, after the null one and their names. */
typedef struct {
	Elf64_Ehdr header;
	Elf64_Shdr sections[2 + SPLIT_PARTS];
	char names[1 + SPLIT_PARTS][sizeof(parts->name)];
} ElfShell;

struct SplitUnit {
	ElfShell shell;
	Elf *elf;
	Dwarf *dwarf;
	Dwarf_Die die;
	Cursor parts[SPLIT_PARTS];
	RangeLists lists;
};

static const char *string_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

char *split_unit_path(Dwarf_Die *unit)
{
	const char *name = string_of(unit, DW_AT_dwo_name) ?: string_of(unit, DW_AT_GNU_dwo_name);
	const char *folder = string_of(unit, DW_AT_comp_dir);

	if (!name)
		return NULL;
	return g_build_filename(folder && !g_path_is_absolute(name) ? folder : "", name, NULL);
}

gboolean split_is_package(const Image *image)
{
	return image_section_named(image, ".debug_cu_index") != NULL;
}

static void fill_shell(ElfShell *shell)
{
	shell->header = (Elf64_Ehdr){
		.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			    EV_CURRENT},
		.e_type = ET_REL,
		.e_version = EV_CURRENT,
		.e_shoff = offsetof(ElfShell, sections),
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = G_N_ELEMENTS(shell->sections),
		.e_shstrndx = 1,
	};
	shell->sections[1] = (Elf64_Shdr){.sh_type = SHT_STRTAB,
					  .sh_offset = offsetof(ElfShell, names),
					  .sh_size = sizeof(shell->names)};
	for (SplitPart part = 0; part < SPLIT_PARTS; part++) {
		memcpy(shell->names[1 + part], parts[part].name, sizeof(parts->name));
		shell->sections[2 + part] =
			(Elf64_Shdr){.sh_name = (1 + part) * sizeof(parts->name),
				     .sh_type = SHT_PROGBITS,
				     .sh_size = 1};
	}
}

static gboolean open_unit(SplitUnit *split, guint64 id)
{
	fill_shell(&split->shell);
	split->elf = elf_memory((char *)&split->shell, sizeof(split->shell));
	for (SplitPart part = 0; part < SPLIT_PARTS; part++)
		if (!section_replace_bytes(elf_getscn(split->elf, 2 + part), split->parts[part].at,
					   cursor_left(&split->parts[part])))
			return FALSE;
	split->dwarf = dwarf_begin_elf(split->elf, DWARF_C_READ, NULL);
	for (Dwarf_CU *unit = NULL;
	     split->dwarf && !dwarf_get_units(split->dwarf, unit, &unit, NULL, NULL, NULL, NULL);) {
		uint64_t found = 0;

		if (!dwarf_cu_info(unit, NULL, NULL, &split->die, NULL, &found, NULL, NULL) &&
		    found == id)
			return TRUE;
	}
	return FALSE;
}

/* A section of the skeleton's file, from where one of its attributes points. */
static Cursor section_from(const Image *holder, const char *name, Dwarf_Die *skeleton,
			   unsigned int base)
{
	Cursor bytes = sections_bytes(holder, name);
	Dwarf_Attribute attribute;
	Dwarf_Word offset = 0;

	dwarf_formudata(dwarf_attr(skeleton, base, &attribute), &offset);
	cursor_bytes(&bytes, offset);
	return cursor_slice(&bytes, cursor_left(&bytes));
}

SplitUnit *split_unit_new(Dwarf_Die *skeleton, const Image *holder, const Image *file)
{
	g_autoptr(SplitUnit) split = g_new0(SplitUnit, 1);
	RangeLists *lists = &split->lists;
	Cursor index = sections_bytes(file, ".debug_cu_index");
	uint64_t id = 0;

	if (dwarf_cu_info(skeleton->cu, &lists->version, NULL, NULL, NULL, &id,
			  &lists->address_size, NULL))
		return NULL;
	for (SplitPart part = 0; part < SPLIT_PARTS; part++) {
		split->parts[part] = sections_bytes(file, parts[part].name);
		if (parts[part].column && split_is_package(file))
			split->parts[part] =
				package_part(index, id, parts[part].column, split->parts[part]);
	}
	lists->addresses = split->parts[SPLIT_ADDR] =
		section_from(holder, ".debug_addr", skeleton,
			     lists->version < 5 ? DW_AT_GNU_addr_base : DW_AT_addr_base);
	lists->bytes = lists->version < 5 ? section_from(holder, ".debug_ranges", skeleton,
							 DW_AT_GNU_ranges_base)
					  : split->parts[SPLIT_RNGLISTS];
	dwarf_lowpc(skeleton, &lists->base);
	return open_unit(split, id) ? g_steal_pointer(&split) : NULL;
}

void split_unit_free(SplitUnit *split)
{
	if (!split)
		return;
	dwarf_end(split->dwarf);
	elf_end(split->elf);
	g_free(split);
}

Dwarf_Die split_unit_die(const SplitUnit *split)
{
	return split->die;
}

void split_unit_ranges(const SplitUnit *split, Dwarf_Attribute *list, NestedSpan like,
		       GArray *spans)
{
	Cursor value = split->parts[SPLIT_INFO];
	gboolean is_index = dwarf_whatform(list) == DW_FORM_rnglistx;

	cursor_seek(&value, list->valp - value.start);
	range_list_read(&split->lists, is_index ? cursor_uleb(&value) : cursor_u32(&value),
			is_index, like, spans);
}
