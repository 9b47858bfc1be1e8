#include "elf/go/module.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

/* The words of `runtime.moduledata`. */
enum {
	WORD_HEADER,
	WORD_NAMES,
	WORD_TEXT = 22,
	WORD_FUNCTION_DATA_1_18 = 38,
	WORD_FUNCTION_DATA = 40,
	WORDS,
};

static Cursor part_at(Cursor *header)
{
	Cursor part = *header;

	cursor_seek(&part, cursor_u64(header));
	return cursor_slice(&part, cursor_left(&part));
}

static gboolean read_header(Cursor header, GoModule *module)
{
	guint32 magic = cursor_u32(&header);
	guint16 zero = cursor_u16(&header);
	guint8 quantum = cursor_u8(&header), pointer_size = cursor_u8(&header);
	guint64 count = cursor_u64(&header);

	cursor_bytes(&header, 8); /* the number of files */
	*module = (GoModule){
		.is_before_1_20 = magic == MAGIC_1_18,
		.quantum = quantum,
		.count = count,
	};
	module->text = cursor_u64(&header);
	module->names = part_at(&header);
	module->units = part_at(&header);
	module->files = part_at(&header);
	module->runs = part_at(&header);
	module->functions = part_at(&header);
	module->function_data = cursor_of(NULL, 0);
	return (magic == MAGIC_1_18 || magic == MAGIC_1_20) && zero == 0 && pointer_size == 8 &&
	       (quantum == 1 || quantum == 4) && !header.failed && count > 0 &&
	       count < cursor_left(&module->functions) / 8 && count <= G_MAXINT32;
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
	return !data.failed;
}

static gboolean read_module(const Image *image, guint64 address, GoModule *module)
{
	Cursor header = image_at(image, address);
	guint64 words[WORDS] = {0};

	if (!read_header(header, module))
		return FALSE;
	const guint64 start[2] = {address, address + (module->names.at - header.at)};

	if (!read_module_data(image, start, words))
		return FALSE;
	const guint64 *data =
		&words[module->is_before_1_20 ? WORD_FUNCTION_DATA_1_18 : WORD_FUNCTION_DATA];

	/* The layout may change under one magic number. In ours, the types' bounds come before. */
	if (data[-3] < data[-2])
		module->function_data = image_at(image, *data);
	module->text = words[WORD_TEXT];
	return module->text >> 62 == 0;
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
