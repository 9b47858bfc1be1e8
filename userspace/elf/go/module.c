#include "elf/go/module.h"

static const guint32 magics[] = {
	[GO_1_2] = 0xfffffffb,
	[GO_1_16] = 0xfffffffa,
	[GO_1_18] = 0xfffffff0,
	[GO_1_20] = 0xfffffff1,
};

/* The words of `runtime.moduledata`. */
enum {
	WORD_HEADER,
	WORD_NAMES,
	WORD_TEXT = 22,
	WORDS = GO_MODULE_WORDS,
};

static Cursor part_at(Cursor *header)
{
	Cursor part = *header;

	cursor_seek(&part, cursor_u64(header));
	return cursor_slice(&part, cursor_left(&part));
}

/* At first, every offset counted from the header, and the files' place came after the entries. */
static void read_parts_1_2(Cursor *header, GoModule *module)
{
	module->entries = cursor_slice(header, module->count * 16ULL + 8);
	module->units = *header;
	cursor_seek(&module->units, cursor_u32(header));
	module->units = cursor_slice(&module->units, cursor_left(&module->units));
	cursor_seek(header, 0);
	module->names = module->files = module->runs = module->records = *header;
}

static void read_parts(Cursor *header, GoModule *module)
{
	/* The number of files, and a place for the address of the text. */
	cursor_bytes(header, module->format == GO_1_16 ? 8 : 16);
	module->names = part_at(header);
	module->units = part_at(header);
	module->files = part_at(header);
	module->runs = part_at(header);
	module->entries = module->records = part_at(header);
}

static gboolean read_header(Cursor header, GoModule *module)
{
	guint32 magic = cursor_u32(&header);
	guint16 zero = cursor_u16(&header);
	guint8 quantum = cursor_u8(&header), pointer_size = cursor_u8(&header);
	guint64 count = cursor_u64(&header);

	*module = (GoModule){.quantum = quantum, .count = count};
	while (module->format < GO_1_20 && magic != magics[module->format])
		module->format++;
	(module->format == GO_1_2 ? read_parts_1_2 : read_parts)(&header, module);
	return magic == magics[module->format] && zero == 0 && pointer_size == 8 &&
	       (quantum == 1 || quantum == 4) && !header.failed && count > 0 &&
	       count < cursor_left(&module->entries) / 8 && count <= G_MAXINT32;
}

/* Moves `address` up to the next place in the file's segments that holds these bytes. */
static gboolean search(const Image *image, const void *bytes, gsize size, guint64 *address)
{
	for (guint i = 0; i < image->segment_count; i++) {
		guint64 from = MAX(*address, image->segments[i].span.start);

		if (from >= image->segments[i].span.end)
			continue;
		Cursor segment = image_at(image, from);
		const guint8 *found = memmem(segment.at, cursor_left(&segment), bytes, size);

		if (found) {
			*address = from + (found - segment.at);
			return TRUE;
		}
	}
	return FALSE;
}

/* Some linkers leave a pointer's value only in its relocation. */
static gboolean read_relocated(const Image *image, const guint64 start[2], guint64 words[WORDS])
{
	GElf_Shdr header;
	Elf_Scn *section = image_section(image, ".rela.dyn", &header);
	Elf_Data *data = elf_getdata(section ?: image_section(image, ".rela", &header), NULL);
	GElf_Rela entry, next;
	int first = 0;

	while (gelf_getrela(data, first, &entry) && gelf_getrela(data, first + 1, &next) &&
	       ((guint64)entry.r_addend != start[0] || (guint64)next.r_addend != start[1] ||
		next.r_offset != entry.r_offset + 8))
		first++;
	for (int i = first; i < first + WORDS && gelf_getrela(data, i, &next); i++)
		if (next.r_offset - entry.r_offset < WORDS * sizeof(guint64))
			words[(next.r_offset - entry.r_offset) / 8] = next.r_addend;
	return words[WORD_HEADER] == start[0] && words[WORD_NAMES] == start[1];
}

/* `moduledata` has no name in a stripped file, but it starts with two pointers that are known. */
static gboolean read_module_data(const Image *image, const guint64 start[2], guint64 words[WORDS])
{
	GElf_Shdr header;
	gboolean has_hint = image_section(image, ".go.module", &header) ||
			    image_section(image, ".noptrdata", &header);
	guint64 address = has_hint ? header.sh_addr : 0;

	if (!search(image, start, 2 * sizeof(guint64), &address))
		return read_relocated(image, start, words);
	Cursor data = image_at(image, address);

	for (guint i = 0; i < WORDS; i++)
		words[i] = cursor_u64(&data);
	return TRUE;
}

static gboolean read_module(const Image *image, guint64 address, GoModule *module)
{
	Cursor header = image_at(image, address);

	if (!read_header(header, module))
		return FALSE;
	/* These hold addresses, where later ones hold offsets. */
	if (module->format < GO_1_18) {
		Cursor entries = module->entries;
		const Segment *segment = image_segment(image, cursor_u64(&entries));

		return segment && segment->executable;
	}

	const guint64 start[2] = {address, address + (module->names.at - header.at)};

	if (!read_module_data(image, start, module->words))
		return FALSE;
	module->text = module->words[WORD_TEXT];

	const Segment *segment = image_segment(image, module->text);

	return segment && segment->executable;
}

gboolean go_module_is_expected(const Image *image)
{
	return image->machine != EM_NONE && (image_section_named(image, ".gopclntab") ||
					     image_section_named(image, ".go.buildinfo"));
}

gboolean go_module_find(const Image *image, GoModule *module)
{
	GElf_Shdr header;
	guint tries = 0;

	if (image->machine == EM_NONE)
		return FALSE;
	if (image_section(image, ".gopclntab", &header) ||
	    image_section(image, ".data.rel.ro.gopclntab", &header))
		return read_module(image, header.sh_addr, module);
	/* An external linker may have merged the table into another section. */
	if (elf_nextscn(image->elf, NULL) && !image_section(image, ".go.buildinfo", &header))
		return FALSE;
	const guint8 tail[] = {0xff, 0xff, 0xff, 0, 0, image->machine == EM_X86_64 ? 1 : 4, 8};

	for (guint64 address = 0; tries++ < 64 && search(image, tail, sizeof(tail), &address);
	     address++)
		if (read_module(image, address - 1, module))
			return TRUE;
	return FALSE;
}
