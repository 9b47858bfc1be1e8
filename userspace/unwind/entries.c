#include "unwind/entries.h"

#include <dwarf.h>

#include "base/order.h"

/* A CIE is run for every entry that uses it. Real ones have a few dozen bytes. */
#define CIE_MAX 1024

typedef struct {
	guint64 start;
	guint32 offset;
} Indexed;

struct Entries {
	Cursor section;
	guint64 address;
	gboolean is_debug;
	guint32 count;
	/* The linker's search table, of pairs of offsets from `table_base`; or else our own. */
	const guint8 *table;
	guint64 table_base;
	GArray *index;
	/* Neighbours nearly always share their CIE. */
	guint64 cie_offset;
	Cie cie;
};

/* `here` is the address of the cursor's next byte. */
static guint64 read_encoded(Cursor *cursor, guint8 encoding, guint64 here)
{
	guint64 base = (encoding & 0x70) == DW_EH_PE_pcrel ? here : 0;

	if ((encoding & 0x70) > DW_EH_PE_pcrel)
		cursor_fail(cursor);
	switch (encoding & 0x0f) {
	case DW_EH_PE_sdata4:
		return base + (gint32)cursor_u32(cursor);
	case DW_EH_PE_udata4:
		return base + cursor_u32(cursor);
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return base + cursor_u64(cursor);
	case DW_EH_PE_sdata2:
		return base + (gint16)cursor_u16(cursor);
	case DW_EH_PE_udata2:
		return base + cursor_u16(cursor);
	case DW_EH_PE_uleb128:
		return base + cursor_uleb(cursor);
	case DW_EH_PE_sleb128:
		return base + cursor_sleb(cursor);
	default:
		cursor_fail(cursor);
		return 0;
	}
}

guint64 fde_read_address(const Fde *fde, Cursor *cursor)
{
	return read_encoded(cursor, fde->cie.address_encoding,
			    fde->section_address + (cursor->at - fde->section));
}

#define IS_CIE G_MAXUINT64

/* Steps over one record and returns its contents. `cie` gets its CIE's offset, or IS_CIE. */
static Cursor read_record(const Entries *entries, Cursor *section, guint64 *cie)
{
	guint64 length = cursor_u32(section);
	gboolean wide = length == G_MAXUINT32;

	if (wide)
		length = cursor_u64(section);
	guint64 offset = cursor_offset(section);
	Cursor record = cursor_slice(section, length);
	guint64 id = wide && entries->is_debug ? cursor_u64(&record) : cursor_u32(&record);

	if (entries->is_debug)
		*cie = !wide && id == G_MAXUINT32 ? IS_CIE : id;
	else
		*cie = id == 0 ? IS_CIE : offset - id;
	return record;
}

static gboolean read_augmentation(Cie *cie, const char *letters, Cursor data)
{
	for (; *letters; letters++) {
		if (*letters == 'R')
			cie->address_encoding = cursor_u8(&data);
		else if (*letters == 'L')
			cursor_bytes(&data, 1);
		else if (*letters == 'P')
			read_encoded(&data, cursor_u8(&data) & 0x0f, 0);
		else if (*letters == 'S')
			cie->is_signal = TRUE;
		else if (*letters != 'B' && *letters != 'G') /* arm64's key and tag marks */
			return FALSE;
	}
	return !data.failed;
}

static gboolean read_cie(const Entries *entries, guint64 offset, Cie *cie)
{
	Cursor section = entries->section;
	guint64 id;

	cursor_seek(&section, offset);
	Cursor record = read_record(entries, &section, &id);

	if (id != IS_CIE || cursor_left(&record) > CIE_MAX)
		return FALSE;
	guint8 version = cursor_u8(&record);
	const char *letters = cursor_string(&record);

	if (version != 1 && version != 3 && version != 4)
		return FALSE;
	if (version == 4 && cursor_u16(&record) != 8) /* 8-byte addresses, and no segments */
		return FALSE;
	*cie = (Cie){.has_augmentation = letters[0] == 'z'};
	cie->code_factor = cursor_uleb(&record);
	cie->data_factor = cursor_sleb(&record);
	cie->return_register = version == 1 ? cursor_u8(&record) : cursor_uleb(&record);
	Cursor data = cursor_slice(&record, cie->has_augmentation ? cursor_uleb(&record) : 0);

	cie->program = record;
	return read_augmentation(cie, letters + cie->has_augmentation, data);
}

static gboolean read_fde(Entries *entries, Cursor *section, Fde *fde)
{
	guint64 cie;
	Cursor record = read_record(entries, section, &cie);

	if (record.failed || cie == IS_CIE)
		return FALSE;
	if (cie != entries->cie_offset) {
		entries->cie_offset = read_cie(entries, cie, &entries->cie) ? cie : IS_CIE;
		if (entries->cie_offset == IS_CIE)
			return FALSE;
	}
	fde->cie = entries->cie;
	fde->section = entries->section.start;
	fde->section_address = entries->address;
	fde->span.start = fde_read_address(fde, &record);
	fde->span.end =
		fde->span.start + read_encoded(&record, fde->cie.address_encoding & 0x0f, 0);
	if (fde->cie.has_augmentation)
		cursor_bytes(&record, cursor_uleb(&record));
	fde->program = record;
	/* The linker leaves the entries of discarded functions in .debug_frame, at address 0. */
	return !record.failed && fde->span.start < fde->span.end &&
	       (fde->span.start != 0 || !entries->is_debug);
}

static Entries *entries_new(Cursor bytes, guint64 address, gboolean is_debug)
{
	Entries *entries = g_new0(Entries, 1);

	entries->section = cursor_slice(&bytes, MIN(cursor_left(&bytes), G_MAXINT32));
	entries->address = address;
	entries->is_debug = is_debug;
	entries->cie_offset = IS_CIE;
	return entries;
}

void entries_free(Entries *entries)
{
	if (!entries)
		return;
	if (entries->index)
		g_array_unref(entries->index);
	g_free(entries);
}

static int compare_starts(const void *a, const void *b)
{
	const Indexed *left = a, *right = b;

	return ORDER(left->start, right->start);
}

static Entries *build_index(Entries *entries, gboolean size_is_known)
{
	Cursor section = entries->section;
	Fde fde;

	entries->index = g_array_new(FALSE, FALSE, sizeof(Indexed));
	while (cursor_left(&section) > 0) {
		Indexed indexed = {.offset = cursor_offset(&section)};

		if (read_fde(entries, &section, &fde)) {
			indexed.start = fde.span.start;
			g_array_append_val(entries->index, indexed);
		} else if (!size_is_known && cursor_offset(&section) == indexed.offset + 4) {
			break; /* the terminator */
		}
	}
	g_array_sort(entries->index, compare_starts);
	entries->count = entries->index->len;
	return entries;
}

Entries *entries_from_bytes(Cursor bytes, guint64 address)
{
	return build_index(entries_new(bytes, address, FALSE), FALSE);
}

static Entries *entries_from_header(const Image *image)
{
	Cursor header = image_at(image, image->eh_frame_hdr);
	guint8 version = cursor_u8(&header);
	guint8 pointer_encoding = cursor_u8(&header);
	guint8 count_encoding = cursor_u8(&header);
	guint8 table_encoding = cursor_u8(&header);
	guint64 address = read_encoded(&header, pointer_encoding, image->eh_frame_hdr + 4);

	if (header.failed || version != 1)
		return NULL;
	Entries *entries = entries_new(image_at(image, address), address, FALSE);

	entries->count = read_encoded(&header, count_encoding, 0);
	entries->table = cursor_bytes(&header, (guint64)entries->count * 8);
	entries->table_base = image->eh_frame_hdr;
	if (entries->table && entries->count &&
	    table_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4))
		return entries;
	return build_index(entries, FALSE);
}

Entries *entries_from_eh_frame(const Image *image)
{
	Entries *entries = image->eh_frame_hdr ? entries_from_header(image) : NULL;
	GElf_Shdr header;

	if (entries || !image_section(image, ".eh_frame", &header))
		return entries;
	Cursor bytes = image_at(image, header.sh_addr);

	bytes = cursor_slice(&bytes, MIN(header.sh_size, cursor_left(&bytes)));
	return build_index(entries_new(bytes, header.sh_addr, FALSE), TRUE);
}

Entries *entries_from_debug_frame(const Image *image)
{
	GElf_Shdr header;
	Elf_Scn *section = image_section(image, ".debug_frame", &header);

	if (section && (header.sh_flags & SHF_COMPRESSED) && elf_compress(section, 0, 0) < 0)
		return NULL;
	/* This fails harmlessly if libdw has inflated the section already. */
	if (!section && (section = image_section(image, ".zdebug_frame", &header)))
		elf_compress_gnu(section, 0, 0);
	const Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;

	if (!data || !data->d_buf)
		return NULL;
	return build_index(entries_new(cursor_of(data->d_buf, data->d_size), 0, TRUE), TRUE);
}

guint32 entries_count(const Entries *entries)
{
	return entries->count;
}

static guint64 table_address(const Entries *entries, guint32 index, guint field)
{
	gint32 offset;

	memcpy(&offset, entries->table + ((gsize)index * 2 + field) * 4, sizeof(offset));
	return entries->table_base + offset;
}

/* How many entries start below an address. */
static guint32 count_below(const Entries *entries, guint64 address, guint64 *last_start)
{
	guint32 low = 0, high = entries->count;

	while (low < high) {
		guint32 middle = low + (high - low) / 2;
		guint64 start = entries->index
					? g_array_index(entries->index, Indexed, middle).start
					: table_address(entries, middle, 0);

		if (start < address) {
			low = middle + 1;
			*last_start = start;
		} else {
			high = middle;
		}
	}
	return low;
}

guint32 entries_find(const Entries *entries, guint64 address)
{
	guint64 start = 0;

	/* An empty function shares its address with the next one. */
	count_below(entries, address + 1, &start);
	return count_below(entries, start, &start);
}

gboolean entries_get(Entries *entries, guint32 index, Fde *fde)
{
	Cursor section = entries->section;

	if (index >= entries->count)
		return FALSE;
	cursor_seek(&section, entries->index ? g_array_index(entries->index, Indexed, index).offset
					     : table_address(entries, index, 1) - entries->address);
	return read_fde(entries, &section, fde);
}
