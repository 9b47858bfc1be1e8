#include "elf/sections.h"

#include <libdeflate.h>
#include <sys/mman.h>
#include <zstd.h>

#define COMPRESS_ZSTD 2 /* newer than Debian 12's <elf.h> */

typedef struct {
	guint32 method; /* 0 if it is stored as it is */
	guint64 size;
	Cursor bytes;
} Packing;

static gboolean is_needed(const char *section)
{
	static const char *const needed[] = {
		"info", "abbrev", "str",     "line",	 "line_str",
		"addr", "ranges", "aranges", "rnglists", "str_offsets",
	};

	for (gsize i = 0; i < G_N_ELEMENTS(needed); i++)
		if (g_str_equal(section, needed[i]))
			return TRUE;
	return FALSE;
}

static Packing packing_of(const Image *image, Elf_Scn *section, const GElf_Shdr *header)
{
	Packing packing = {.bytes = image_section_bytes(image, section)};
	gsize word = image->header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;

	if (header->sh_flags & SHF_COMPRESSED) {
		packing.method = cursor_uint(&packing.bytes, word);
		packing.size = cursor_uint(&packing.bytes, word);
		cursor_bytes(&packing.bytes, word);
	} else if (g_str_has_prefix(image_section_name(image, header), ".zdebug_")) {
		cursor_bytes(&packing.bytes, strlen("ZLIB"));
		packing.method = ELFCOMPRESS_ZLIB;
		packing.size = __builtin_bswap64(cursor_u64(&packing.bytes));
	}
	return packing;
}

static gboolean unpack(const Packing *packing, void *out)
{
	gsize size = cursor_left(&packing->bytes);

	if (packing->method == COMPRESS_ZSTD)
		return ZSTD_decompress(out, packing->size, packing->bytes.at, size) ==
		       packing->size;

	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	gboolean done = inflater && packing->method == ELFCOMPRESS_ZLIB &&
			libdeflate_zlib_decompress(inflater, packing->bytes.at, size, out,
						   packing->size, NULL) == LIBDEFLATE_SUCCESS;

	libdeflate_free_decompressor(inflater);
	return done;
}

/* Page faults would cost half as much again as inflating does. Linux has this from 5.14. */
static void populate(guint8 *bytes, gsize size)
{
	gsize lead = -GPOINTER_TO_SIZE(bytes) % getpagesize();

	if (size > lead)
		madvise(bytes + lead, size - lead, MADV_POPULATE_WRITE);
}

static Cause inflate_section(Elf_Scn *section, const Packing *packing, GPtrArray *buffers)
{
	Elf_Data *data = elf_getdata(section, NULL);
	guint8 *bytes = g_try_malloc(packing->size + 1);

	if (!bytes)
		return CAUSE_TOO_LARGE;
	g_ptr_array_add(buffers, bytes);
	/* The size may be a lie, so this is not done for more than real sections shrink to. */
	populate(bytes, MIN(packing->size, 8 * cursor_left(&packing->bytes)));
	if (!data || !unpack(packing, bytes))
		return CAUSE_MALFORMED;
	data->d_buf = bytes;
	data->d_size = packing->size;
	data->d_type = ELF_T_BYTE;
	return CAUSE_NONE;
}

static gboolean is_dwarf(const char *name)
{
	return g_str_has_prefix(name, ".debug_") || g_str_has_prefix(name, ".zdebug_");
}

guint64 sections_inflated_size(const Image *image)
{
	guint64 total = 0;
	GElf_Shdr header;

	for (Elf_Scn *at = NULL;
	     image && (at = elf_nextscn(image->elf, at)) && gelf_getshdr(at, &header);) {
		const char *name = image_section_name(image, &header);

		if (is_dwarf(name) && is_needed(strchr(name, '_') + 1))
			total += MIN(packing_of(image, at, &header).size, G_MAXUINT32);
	}
	return total;
}

Cause sections_prepare(Image *image, GPtrArray *buffers, gsize *room)
{
	GElf_Shdr header;

	for (Elf_Scn *at = NULL; (at = elf_nextscn(image->elf, at)) && gelf_getshdr(at, &header);) {
		const char *name = image_section_name(image, &header);

		if (!is_dwarf(name))
			continue;

		Packing packing = packing_of(image, at, &header);

		if (!is_needed(strchr(name, '_') + 1)) {
			header.sh_type = SHT_NOBITS;
		} else if (packing.method) {
			Cause cause = packing.size <= *room ? inflate_section(at, &packing, buffers)
							    : CAUSE_TOO_LARGE;

			if (cause != CAUSE_NONE)
				return cause;
			*room -= packing.size;
			header.sh_flags &= ~(guint64)SHF_COMPRESSED;
		}
		gelf_update_shdr(at, &header);
	}
	image_trim(image);
	return CAUSE_NONE;
}
