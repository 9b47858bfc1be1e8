#include "object/unwind/image.h"

#include <stdlib.h>

static int compare_offsets(const void *a, const void *b)
{
	const Segment *left = a, *right = b;

	return (left->offset > right->offset) - (left->offset < right->offset);
}

static void add_segment(Image *image, const GElf_Phdr *header)
{
	gsize file_size = cursor_left(&image->file);

	if (image->segment_count == IMAGE_SEGMENTS_MAX || header->p_offset >= file_size)
		return;
	guint64 size = MIN(header->p_filesz, file_size - header->p_offset);

	/* No user address is this high, and with that known no sum of ours wraps. */
	if (size == 0 || header->p_vaddr >> 62)
		return;
	image->segments[image->segment_count++] = (Segment){
		.span = {header->p_vaddr, header->p_vaddr + size},
		.offset = header->p_offset,
		.executable = header->p_flags & PF_X,
	};
}

void image_init(Image *image, Elf *elf)
{
	size_t size = 0;
	const char *bytes = elf_rawfile(elf, &size);
	GElf_Ehdr file;
	GElf_Phdr header;

	*image = (Image){.elf = elf, .file = cursor_of(bytes, bytes ? size : 0)};
	if (!gelf_getehdr(elf, &file) || file.e_ident[EI_CLASS] != ELFCLASS64 ||
	    file.e_ident[EI_DATA] != ELFDATA2LSB)
		return;
	image->machine = file.e_machine;
	image->entry = file.e_entry;
	image->is_program = file.e_type == ET_EXEC;
	for (int i = 0; i < file.e_phnum && gelf_getphdr(elf, i, &header); i++) {
		if (header.p_type == PT_LOAD)
			add_segment(image, &header);
		else if (header.p_type == PT_GNU_EH_FRAME)
			image->eh_frame_hdr = header.p_vaddr;
		else if (header.p_type == PT_INTERP)
			image->is_program = TRUE;
	}
	qsort(image->segments, image->segment_count, sizeof(Segment), compare_offsets);
}

Cursor image_at(const Image *image, guint64 address)
{
	Cursor file = image->file;

	for (guint i = 0; i < image->segment_count; i++) {
		const Segment *segment = &image->segments[i];

		if (span_has(segment->span, address)) {
			cursor_seek(&file, segment->offset + (address - segment->span.start));
			return cursor_slice(&file, segment->span.end - address);
		}
	}
	cursor_fail(&file);
	return cursor_slice(&file, 0);
}

const Segment *image_code_segment(const Image *image, guint64 offset)
{
	for (guint i = 0; i < image->segment_count; i++) {
		const Segment *segment = &image->segments[i];

		if (segment->executable && offset >= segment->offset &&
		    offset - segment->offset < segment->span.end - segment->span.start)
			return segment;
	}
	return NULL;
}

Elf_Scn *image_section(Elf *elf, const char *name, GElf_Shdr *header)
{
	size_t names;

	if (!elf || elf_getshdrstrndx(elf, &names) != 0)
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS &&
		    g_strcmp0(elf_strptr(elf, names, header->sh_name), name) == 0)
			return section;
	return NULL;
}
