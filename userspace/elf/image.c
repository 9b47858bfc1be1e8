#include "elf/image.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#include "base/order.h"
#include "elf/note.h"

#define MAX_PROGRAM_HEADERS 1024
/* libelf allocates for every section up front. Only unlinked objects have more. */
#define MAX_SECTIONS SHN_LORESERVE

static Cursor bytes_at(const Image *image, guint64 offset, guint64 size)
{
	Cursor file = cursor_of(image->bytes, image->size);

	cursor_seek(&file, offset);
	return cursor_slice(&file, size);
}

static int compare_offsets(const void *a, const void *b)
{
	const Segment *left = a, *right = b;

	return ORDER(left->offset, right->offset);
}

static void add_segment(Image *image, const GElf_Phdr *header)
{
	guint64 size = MIN(header->p_filesz, image->size - MIN(image->size, header->p_offset));

	/* No user address is this high, and with that known no sum of ours wraps. */
	if (image->segment_count == IMAGE_SEGMENTS_MAX || !size || header->p_vaddr >> 62)
		return;
	image->segments[image->segment_count++] = (Segment){
		.span = {header->p_vaddr, header->p_vaddr + size},
		.offset = header->p_offset,
		.executable = (header->p_flags & PF_X) != 0,
	};
}

static void read_headers(Image *image)
{
	GElf_Shdr section;
	GElf_Phdr header;

	if (image->header.e_ident[EI_CLASS] == ELFCLASS64)
		image->machine = image->header.e_machine;
	image->entry = image->header.e_entry;
	image->is_program = image->header.e_type == ET_EXEC;
	/* A debug file's program headers describe the binary, so sections come first. */
	for (Elf_Scn *at = NULL; (at = elf_nextscn(image->elf, at)) && gelf_getshdr(at, &section);)
		if (section.sh_type == SHT_NOTE && !image->build_id)
			image->build_id = note_find_build_id(image_section_bytes(image, at),
							     section.sh_addralign);
	for (int i = 0; i < MAX_PROGRAM_HEADERS && gelf_getphdr(image->elf, i, &header); i++) {
		if (header.p_type == PT_LOAD)
			add_segment(image, &header);
		else if (header.p_type == PT_GNU_EH_FRAME)
			image->eh_frame_hdr = header.p_vaddr;
		else if (header.p_type == PT_INTERP)
			image->is_program = TRUE;
		else if (header.p_type == PT_NOTE && !image->build_id)
			image->build_id = note_find_build_id(
				bytes_at(image, header.p_offset, header.p_filesz), header.p_align);
	}
	qsort(image->segments, image->segment_count, sizeof(Segment), compare_offsets);
	if (!image->build_id)
		image->build_id = g_strdup("");
}

/* Where the section headers are, as the file claims. */
static Cursor section_table(const guint8 *bytes, gsize size)
{
	Cursor file = cursor_of(bytes, size);
	gboolean wide = bytes[EI_CLASS] == ELFCLASS64;

	cursor_seek(&file, wide ? offsetof(Elf64_Ehdr, e_shoff) : offsetof(Elf32_Ehdr, e_shoff));

	guint64 offset = cursor_uint(&file, wide ? 8 : 4);

	cursor_seek(&file, wide ? offsetof(Elf64_Ehdr, e_shnum) : offsetof(Elf32_Ehdr, e_shnum));

	guint64 count = cursor_u16(&file);

	if ((offset && !count) || count >= MAX_SECTIONS)
		cursor_fail(&file);
	cursor_seek(&file, offset);
	return cursor_slice(&file, count * (wide ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr)));
}

/* The pages of the section headers, which libelf writes to when it inflates a section. */
static void written_pages(const Image *image, gsize *start, gsize *end)
{
	Cursor table = section_table(image->bytes, image->size);
	gsize page = getpagesize();

	*start = *end = 0;
	if (cursor_left(&table)) {
		*start = (table.start - image->bytes) / page * page;
		*end = (table.end - image->bytes + page - 1) / page * page;
	}
}

/* A program runs well without section headers, so damaged ones must not cost it its rules. */
static gboolean prepare(Image *image)
{
	gsize start, end;

	written_pages(image, &start, &end);
	if (image->mapped &&
	    mprotect(image->bytes + start, MAX(end - start, 1), PROT_READ | PROT_WRITE))
		return FALSE;
	if (start == end && image->bytes[EI_CLASS] == ELFCLASS64) {
		Elf64_Ehdr *header = (void *)image->bytes;

		header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
	} else if (start == end) {
		Elf32_Ehdr *header = (void *)image->bytes;

		header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
	}
	return TRUE;
}

static gboolean is_elf(const guint8 *bytes, gsize size)
{
	return size >= sizeof(Elf64_Ehdr) && !memcmp(bytes, ELFMAG, SELFMAG);
}

static Image *image_new(guint8 *bytes, gsize size, gboolean mapped)
{
	g_autoptr(Image) image = g_new(Image, 1);

	*image = (Image){.bytes = bytes, .size = size, .mapped = mapped};
	if (!is_elf(bytes, size) || bytes[EI_DATA] != ELFDATA2LSB || !prepare(image))
		return NULL;
	elf_version(EV_CURRENT);
	image->elf = elf_memory((char *)bytes, size);
	if (!image->elf || !gelf_getehdr(image->elf, &image->header))
		return NULL;
	read_headers(image);
	return g_steal_pointer(&image);
}

Image *image_map(int fd, Cause *cause)
{
	off_t size = lseek(fd, 0, SEEK_END);
	guint8 *bytes = size > 0 ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0) : MAP_FAILED;

	if (bytes == MAP_FAILED) {
		*cause = size ? CAUSE_UNREADABLE : CAUSE_TRUNCATED;
		return NULL;
	}
	*cause = is_elf(bytes, size) ? CAUSE_MALFORMED : CAUSE_NONE;
	return image_new(bytes, size, TRUE);
}

Image *image_map_bytes(int fd)
{
	off_t size = lseek(fd, 0, SEEK_END);
	guint8 *bytes = size >= (off_t)sizeof(Elf64_Ehdr)
				? mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0)
				: MAP_FAILED;

	if (bytes == MAP_FAILED)
		return NULL;
	return g_memdup2(
		&(Image){.bytes = bytes, .size = size, .mapped = TRUE, .build_id = g_strdup("")},
		sizeof(Image));
}

Image *image_take(guint8 *bytes, gsize size)
{
	return image_new(bytes, size, FALSE);
}

Image *image_of_vdso(void)
{
	const Elf64_Ehdr *header = GSIZE_TO_POINTER(getauxval(AT_SYSINFO_EHDR));
	/* The section headers are the last thing in it. */
	gsize size = header ? header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr) : 0;

	return image_take(g_memdup2(header, size), size);
}

Image *image_of_code(guint64 address, guint64 size)
{
	Image *image = g_new0(Image, 1);

	image->segment_count = (address | size) >> 62 == 0;
	image->segments[0] = (Segment){.span = {address, address + size}, .executable = TRUE};
	return image;
}

void image_free(Image *image)
{
	if (!image)
		return;
	elf_end(image->elf);
	if (image->mapped)
		munmap(image->bytes, image->size);
	else
		g_free(image->bytes);
	g_free(image->build_id);
	g_free(image);
}

void image_trim(Image *image)
{
	gsize start, end;

	if (!image || !image->mapped)
		return;
	written_pages(image, &start, &end);
	/* Without section headers, it is the first page that was written. */
	end = MAX(end, (gsize)getpagesize());
	madvise(image->bytes, start, MADV_DONTNEED);
	if (end < image->size)
		madvise(image->bytes + end, image->size - end, MADV_DONTNEED);
}

const Segment *image_segment(const Image *image, guint64 address)
{
	for (guint i = 0; i < image->segment_count; i++)
		if (span_has(image->segments[i].span, address))
			return &image->segments[i];
	return NULL;
}

const Segment *image_code_segment(const Image *image, guint64 offset)
{
	for (guint i = 0; i < image->segment_count; i++) {
		const Segment *segment = &image->segments[i];

		if (segment->executable && offset - segment->offset < span_size(segment->span))
			return segment;
	}
	return NULL;
}

gboolean image_address(const Image *image, guint64 offset, guint64 *address)
{
	const Segment *found = image_code_segment(image, offset);

	/* A mapping starts on a page, which can be before the segment does. */
	for (guint i = 0; !found && i < image->segment_count; i++)
		if (image->segments[i].executable &&
		    image->segments[i].offset - offset < (gsize)getpagesize())
			found = &image->segments[i];
	if (found)
		*address = segment_address(found, offset);
	return found != NULL;
}

Cursor image_at(const Image *image, guint64 address)
{
	const Segment *segment = image_segment(image, address);

	return segment ? bytes_at(image, segment_offset(segment, address),
				  segment->span.end - address)
		       : bytes_at(image, G_MAXUINT64, 0);
}

const char *image_section_name(const Image *image, const GElf_Shdr *header)
{
	Cursor names = image_section_bytes(image, elf_getscn(image->elf, image->header.e_shstrndx));

	cursor_seek(&names, header->sh_name);
	return cursor_string(&names);
}

Elf_Scn *image_section(const Image *image, const char *name, GElf_Shdr *header)
{
	for (Elf_Scn *at = NULL;
	     image && (at = elf_nextscn(image->elf, at)) && gelf_getshdr(at, header);)
		if (header->sh_type != SHT_NOBITS &&
		    g_str_equal(image_section_name(image, header), name))
			return at;
	return NULL;
}

Elf_Scn *image_section_named(const Image *image, const char *name)
{
	return image_section(image, name, &(GElf_Shdr){0});
}

Elf_Scn *image_section_of_type(const Image *image, guint32 type)
{
	GElf_Shdr header;

	for (Elf_Scn *at = NULL; (at = elf_nextscn(image->elf, at)) && gelf_getshdr(at, &header);)
		if (header.sh_type == type)
			return at;
	return NULL;
}

Cursor image_section_bytes(const Image *image, Elf_Scn *section)
{
	GElf_Shdr header;

	if (!section || !gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
		return cursor_of(NULL, 0);
	return bytes_at(image, header.sh_offset, header.sh_size);
}
