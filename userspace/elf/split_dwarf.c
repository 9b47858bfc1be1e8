#include "elf/split_dwarf.h"

#include <dwarf.h>

#include "elf/sections.h"

/* The header of a 32-bit .debug_rnglists, after which its table of offsets starts. */
#define RANGE_LISTS_HEADER 12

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
	Dwarf_Half version;
	guint8 address_size;
	guint64 base; /* that ranges count from */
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

/* The row of a unit in a package's hash table, from 1; or 0. */
static guint32 find_row(Cursor ids, Cursor rows, guint32 slots, guint64 id)
{
	guint32 slot = id & (slots - 1);

	for (guint32 tries = 0; tries < slots && !ids.failed; tries++) {
		cursor_seek(&ids, slot * 8ULL);
		cursor_seek(&rows, slot * 4ULL);

		guint32 row = cursor_u32(&rows);

		if (!row || cursor_u64(&ids) == id)
			return row;
		slot = (slot + ((id >> 32 & (slots - 1)) | 1)) & (slots - 1);
	}
	return 0;
}

/* Narrows a package's sections to what one unit has put in them. */
static gboolean narrow_to_unit(SplitUnit *split, Cursor index, guint64 id)
{
	cursor_bytes(&index, 4); /* the version: 2 and 5 agree in all that is read here */

	guint64 row_size = cursor_u32(&index) * 4ULL, units = cursor_u32(&index);
	guint32 slots = cursor_u32(&index);
	Cursor ids = cursor_slice(&index, slots * 8ULL);
	guint32 row = find_row(ids, cursor_slice(&index, slots * 4ULL), slots, id);
	Cursor columns = cursor_slice(&index, row_size);
	Cursor offsets = cursor_slice(&index, row_size * units), sizes = index;

	cursor_bytes(&offsets, (row - 1) * row_size);
	cursor_bytes(&sizes, (row - 1) * row_size);
	while (row && cursor_left(&columns)) {
		guint32 column = cursor_u32(&columns);
		guint32 offset = cursor_u32(&offsets), size = cursor_u32(&sizes);

		for (SplitPart part = 0; column && part < SPLIT_PARTS; part++) {
			if (parts[part].column != column)
				continue;
			cursor_bytes(&split->parts[part], offset);
			split->parts[part] = cursor_slice(&split->parts[part], size);
		}
	}
	return row && !offsets.failed && !sizes.failed;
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
	for (SplitPart part = 0; part < SPLIT_PARTS; part++) {
		Elf_Data *data = elf_getdata(elf_getscn(split->elf, 2 + part), NULL);

		if (!data)
			return FALSE;
		data->d_buf = (void *)split->parts[part].at;
		data->d_size = cursor_left(&split->parts[part]);
	}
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
	uint64_t id = 0;

	if (dwarf_cu_info(skeleton->cu, &split->version, NULL, NULL, NULL, &id,
			  &split->address_size, NULL))
		return NULL;
	for (SplitPart part = 0; part < SPLIT_PARTS; part++)
		split->parts[part] = sections_bytes(file, parts[part].name);
	if (split_is_package(file) &&
	    !narrow_to_unit(split, sections_bytes(file, ".debug_cu_index"), id))
		return NULL;
	split->parts[SPLIT_ADDR] =
		section_from(holder, ".debug_addr", skeleton,
			     split->version < 5 ? DW_AT_GNU_addr_base : DW_AT_addr_base);
	dwarf_lowpc(skeleton, &split->base);
	if (!open_unit(split, id))
		return NULL;
	if (split->version < 5)
		split->parts[SPLIT_RNGLISTS] =
			section_from(holder, ".debug_ranges", skeleton, DW_AT_GNU_ranges_base);
	return g_steal_pointer(&split);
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

static guint64 indexed_address(const SplitUnit *split, Cursor *list)
{
	Cursor addresses = split->parts[SPLIT_ADDR];

	cursor_bytes(&addresses, (guint32)cursor_uleb(list) * (guint64)split->address_size);
	return cursor_uint(&addresses, split->address_size);
}

/* Reads one entry of DWARF 4, which is a range or a new base. FALSE at the end. */
static gboolean next_old_range(const SplitUnit *split, Cursor *list, guint64 *base, Span *span)
{
	guint64 start = cursor_uint(list, split->address_size);
	guint64 end = cursor_uint(list, split->address_size);

	if (start == (split->address_size == 4 ? G_MAXUINT32 : G_MAXUINT64))
		*base = end;
	else
		*span = (Span){*base + start, *base + end};
	return start || end;
}

/* Split units have no relocations, so they use only these kinds of entry. */
static gboolean next_range(const SplitUnit *split, Cursor *list, guint64 *base, Span *span)
{
	switch (cursor_u8(list)) {
	case DW_RLE_base_addressx:
		*base = indexed_address(split, list);
		return TRUE;
	case DW_RLE_startx_endx:
		span->start = indexed_address(split, list);
		span->end = indexed_address(split, list);
		return TRUE;
	case DW_RLE_startx_length:
		span->start = indexed_address(split, list);
		span->end = span->start + cursor_uleb(list);
		return TRUE;
	case DW_RLE_offset_pair:
		span->start = *base + cursor_uleb(list);
		span->end = *base + cursor_uleb(list);
		return TRUE;
	default:
		return FALSE;
	}
}

void split_unit_ranges(const SplitUnit *split, Dwarf_Attribute *list, NestedSpan like,
		       GArray *spans)
{
	Cursor value = split->parts[SPLIT_INFO], entries = split->parts[SPLIT_RNGLISTS];
	guint64 base = split->base;

	cursor_seek(&value, list->valp - value.start);
	if (dwarf_whatform(list) == DW_FORM_rnglistx) {
		cursor_seek(&entries, RANGE_LISTS_HEADER + (guint32)cursor_uleb(&value) * 4ULL);
		cursor_seek(&entries, RANGE_LISTS_HEADER + (guint64)cursor_u32(&entries));
	} else {
		cursor_seek(&entries, cursor_u32(&value));
	}
	for (like.span = (Span){0};
	     (split->version < 5 ? next_old_range : next_range)(split, &entries, &base, &like.span);
	     like.span = (Span){0})
		spans_add(spans, like);
}
