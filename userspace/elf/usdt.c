#include "elf/usdt.h"

#include "elf/facts.h"
#include "elf/note.h"

#define NOTE_STAPSDT 3

static guint64 offset_of(const Image *image, guint64 address)
{
	const Segment *segment = image_segment(image, address);

	return segment ? segment_offset(segment, address) : 0;
}

static gboolean is_probe(const char *probe, const char *provider, const char *name)
{
	gsize length = strlen(provider);

	return !strncmp(probe, provider, length) && probe[length] == ':' &&
	       g_str_equal(probe + length + 1, name);
}

GArray *usdt_sites(const Image *image, const char *probe)
{
	GArray *sites = g_array_new(FALSE, FALSE, sizeof(UsdtSite));
	Cursor notes = image_section_bytes(image, image_section_named(image, ".note.stapsdt"));
	gsize word = image->header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
	GElf_Shdr base;
	gboolean has_base =
		gelf_getshdr(image_section_named(image, ".stapsdt.base"), &base) != NULL;
	Note note;

	while (sites->len < USDT_SITES_MAX && note_next(&notes, 4, &note)) {
		guint64 address = cursor_uint(&note.content, word);
		guint64 noted_base = cursor_uint(&note.content, word);
		guint64 semaphore = cursor_uint(&note.content, word);
		const char *provider = cursor_string(&note.content);
		const char *name = cursor_string(&note.content);
		/* A tool that moves sections, such as prelink, leaves the notes as they were. */
		guint64 shift = has_base && noted_base ? base.sh_addr - noted_base : 0;
		UsdtSite site = {offset_of(image, address + shift),
				 semaphore ? offset_of(image, semaphore + shift) : 0,
				 cursor_string(&note.content)};

		if (note_is(&note, "stapsdt", NOTE_STAPSDT) && !note.content.failed &&
		    site.offset && is_probe(probe, provider, name))
			g_array_append_val(sites, site);
	}
	return sites;
}
