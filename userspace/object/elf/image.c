#include "object/elf/image.h"

#include <limits.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#define MAX_SEGMENTS 1024
/* libelf allocates for every section up front. Only unlinked objects have more. */
#define MAX_SECTIONS SHN_LORESERVE

static Cursor bytes_at(const Image *image, guint64 offset, guint64 size)
{
	Cursor file = cursor_of(image->bytes, image->size);

	cursor_seek(&file, offset);
	return cursor_slice(&file, size);
}

static char *hex_of(Cursor id)
{
	GString *hex = g_string_new("");

	while (cursor_left(&id) && cursor_left(&id) <= BUILD_ID_MAX_DIGITS / 2)
		g_string_append_printf(hex, "%02x", cursor_u8(&id));
	return g_string_free(hex, FALSE);
}

static void skip_padding(Cursor *notes, guint64 alignment)
{
	cursor_bytes(notes, MIN(-cursor_offset(notes) % alignment, cursor_left(notes)));
}

gboolean note_next(Cursor *notes, guint64 alignment, Note *note)
{
	guint32 owner_size = cursor_u32(notes);
	guint32 content_size = cursor_u32(notes);

	alignment = alignment == 8 ? 8 : 4;
	note->type = cursor_u32(notes);
	note->owner = cursor_slice(notes, owner_size);
	skip_padding(notes, alignment);
	note->content = cursor_slice(notes, content_size);
	skip_padding(notes, alignment);
	return !notes->failed;
}

gboolean note_is(const Note *note, const char *owner, guint32 type)
{
	Cursor name = note->owner;

	return note->type == type && g_str_equal(cursor_string(&name), owner);
}

static void look_for_build_id(Image *image, Cursor notes, guint64 alignment)
{
	Note note;

	for (guint i = 0; i < 64 && !image->build_id && note_next(&notes, alignment, &note); i++)
		if (note_is(&note, "GNU", NT_GNU_BUILD_ID))
			image->build_id = hex_of(note.content);
}

static void read_headers(Image *image)
{
	GElf_Shdr section;
	GElf_Phdr header;

	/* A debug file's program headers describe the binary, so sections come first. */
	for (Elf_Scn *at = NULL; (at = elf_nextscn(image->elf, at)) && gelf_getshdr(at, &section);)
		if (section.sh_type == SHT_NOTE)
			look_for_build_id(image, image_section_bytes(image, at),
					  section.sh_addralign);
	for (int i = 0; i < MAX_SEGMENTS && gelf_getphdr(image->elf, i, &header); i++) {
		Segment segment = {header.p_vaddr, header.p_offset, header.p_filesz,
				   (header.p_flags & PF_X) != 0};

		if (header.p_type == PT_LOAD)
			g_array_append_val(image->segments, segment);
		else if (header.p_type == PT_NOTE)
			look_for_build_id(image, bytes_at(image, header.p_offset, header.p_filesz),
					  header.p_align);
	}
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

	*image = (Image){.bytes = bytes,
			 .size = size,
			 .mapped = mapped,
			 .segments = g_array_new(FALSE, FALSE, sizeof(Segment))};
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

void image_free(Image *image)
{
	if (!image)
		return;
	elf_end(image->elf);
	if (image->mapped)
		munmap(image->bytes, image->size);
	else
		g_free(image->bytes);
	g_array_unref(image->segments);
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

gboolean image_address(const Image *image, guint64 offset, guint64 *address)
{
	for (guint i = 0; i < image->segments->len; i++) {
		const Segment *segment = &g_array_index(image->segments, Segment, i);

		if (segment->executable && offset - segment->offset < segment->size) {
			*address = offset - segment->offset + segment->address;
			return TRUE;
		}
	}
	/* A mapping starts on a page, which can be before the segment does. */
	for (guint i = 0; i < image->segments->len; i++) {
		const Segment *segment = &g_array_index(image->segments, Segment, i);

		if (segment->executable && segment->offset - offset < (gsize)getpagesize()) {
			*address = offset - segment->offset + segment->address;
			return TRUE;
		}
	}
	return FALSE;
}

const Segment *image_segment(const Image *image, guint64 address)
{
	for (guint i = 0; i < image->segments->len; i++) {
		const Segment *segment = &g_array_index(image->segments, Segment, i);

		if (address - segment->address < segment->size)
			return segment;
	}
	return NULL;
}

const char *image_section_name(const Image *image, const GElf_Shdr *header)
{
	Cursor names = image_section_bytes(image, elf_getscn(image->elf, image->header.e_shstrndx));

	cursor_seek(&names, header->sh_name);
	return cursor_string(&names);
}

Elf_Scn *image_section_named(const Image *image, const char *name)
{
	GElf_Shdr header;

	for (Elf_Scn *at = NULL; (at = elf_nextscn(image->elf, at)) && gelf_getshdr(at, &header);)
		if (header.sh_type != SHT_NOBITS &&
		    g_str_equal(image_section_name(image, &header), name))
			return at;
	return NULL;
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

gboolean image_has_dwarf(const Image *image)
{
	return image && (image_section_named(image, ".debug_info") ||
			 image_section_named(image, ".zdebug_info"));
}

const char *image_debug_link(const Image *image, guint32 *crc)
{
	Cursor link = image_section_bytes(image, image_section_named(image, ".gnu_debuglink"));
	const char *name = cursor_string(&link);

	skip_padding(&link, 4);
	*crc = cursor_u32(&link);
	return link.failed || strchr(name, '/') || strlen(name) > NAME_MAX ? "" : name;
}

const char *image_shared_link(const Image *image, char **build_id)
{
	Cursor link = image_section_bytes(image, image_section_named(image, ".gnu_debugaltlink"));
	const char *path = cursor_string(&link);

	if (!cursor_left(&link) || strlen(path) > PATH_MAX)
		return NULL;
	*build_id = hex_of(link);
	return path;
}
