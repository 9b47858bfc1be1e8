#include "elf/sections.h"

#include <libdeflate.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#define COMPRESS_ZSTD 2 /* newer than Debian 12's <elf.h> */
#define STREAM_STEP (64 << 10)
#define BYTES_BETWEEN_TRIMS (4 << 20)

typedef struct {
	guint8 *bytes;
	gsize size;
} InflatedSection;

typedef struct {
	guint32 method; /* 0 if it is stored as it is */
	guint64 size;
	Cursor bytes;
} Packing;

static gboolean is_needed(const char *section)
{
	static const char *const needed[] = {
		"info",	  "abbrev",  "str",	 "line",	"line_str", "addr",
		"ranges", "aranges", "rnglists", "str_offsets", "cu_index",
	};
	gsize length = strlen(section) - (g_str_has_suffix(section, ".dwo") ? strlen(".dwo") : 0);

	for (gsize i = 0; i < G_N_ELEMENTS(needed); i++)
		if (strlen(needed[i]) == length && !memcmp(section, needed[i], length))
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

/* Each of these inflates a little, and returns how much: 0 at the end, and -1 on damage. */
static gssize next_of_zstd(ZSTD_DStream *stream, Cursor *input, guint8 out[STREAM_STEP])
{
	ZSTD_inBuffer from = {input->at, cursor_left(input), 0};
	ZSTD_outBuffer to = {out, STREAM_STEP, 0};

	do
		if (ZSTD_isError(ZSTD_decompressStream(stream, &to, &from)))
			return -1;
	while (!to.pos && from.pos < from.size);
	cursor_bytes(input, from.pos);
	return (gssize)to.pos;
}

static gssize next_of_zlib(z_stream *stream, Cursor *input, guint8 out[STREAM_STEP])
{
	stream->next_in = (guint8 *)input->at;
	stream->avail_in = MIN(cursor_left(input), G_MAXINT32);
	stream->next_out = out;
	stream->avail_out = STREAM_STEP;

	int status = inflate(stream, Z_NO_FLUSH);

	input->at = stream->next_in;
	return status == Z_OK || status == Z_STREAM_END ? STREAM_STEP - (gssize)stream->avail_out
							: -1;
}

/* Slower than unpack(), and takes no memory to speak of. */
static gboolean unpack_to_file(Image *image, const Packing *packing, int file)
{
	ZSTD_DStream *zstd = packing->method == COMPRESS_ZSTD ? ZSTD_createDStream() : NULL;
	Cursor input = packing->bytes;
	guint8 out[STREAM_STEP];
	z_stream zlib = {0};
	guint64 done = 0;

	inflateInit(&zlib);
	while (done < packing->size) {
		gssize size =
			zstd ? next_of_zstd(zstd, &input, out) : next_of_zlib(&zlib, &input, out);

		if (size <= 0 || write(file, out, size) != size)
			break;
		done += size;
		if (done % BYTES_BETWEEN_TRIMS < (gsize)size)
			image_trim(image);
	}
	inflateEnd(&zlib);
	ZSTD_freeDStream(zstd);
	return done == packing->size;
}

static Cause inflate_to_file(Image *image, const Packing *packing, int file, guint8 **bytes)
{
	off_t page = getpagesize(), start = (lseek(file, 0, SEEK_END) + page - 1) / page * page;

	if (lseek(file, start, SEEK_SET) < 0 || !unpack_to_file(image, packing, file))
		return CAUSE_MALFORMED;

	void *mapped = mmap(NULL, packing->size + 1, PROT_READ, MAP_PRIVATE, file, start);

	*bytes = mapped == MAP_FAILED ? NULL : mapped;
	return *bytes ? CAUSE_NONE : CAUSE_TOO_LARGE;
}

static Cause inflate_to_memory(const Packing *packing, guint8 **bytes)
{
	*bytes = g_try_malloc(packing->size + 1);
	if (!*bytes)
		return CAUSE_TOO_LARGE;
	/* The size may be a lie, so this is not done for more than real sections shrink to. */
	populate(*bytes, MIN(packing->size, 8 * cursor_left(&packing->bytes)));
	return unpack(packing, *bytes) ? CAUSE_NONE : CAUSE_MALFORMED;
}

gboolean section_replace_bytes(Elf_Scn *section, const void *bytes, gsize size)
{
	/* libdw reads the first in elfutils 0.192, and the second in 0.188. */
	Elf_Data *raw = elf_rawdata(section, NULL), *converted = elf_getdata(section, NULL);

	if (!raw || !converted)
		return FALSE;
	raw->d_buf = converted->d_buf = (void *)bytes;
	raw->d_size = converted->d_size = size;
	raw->d_type = converted->d_type = ELF_T_BYTE;
	return TRUE;
}

static Cause inflate_section(Image *image, Elf_Scn *section, const Packing *packing,
			     Inflation *inflation)
{
	InflatedSection block = {NULL, packing->size + 1};

	if (packing->size > inflation->room)
		return CAUSE_TOO_LARGE;
	inflation->room -= packing->size;

	Cause cause = inflation->scratch < 0
			      ? inflate_to_memory(packing, &block.bytes)
			      : inflate_to_file(image, packing, inflation->scratch, &block.bytes);

	if (block.bytes)
		inflation->blocks =
			g_slist_prepend(inflation->blocks, g_memdup2(&block, sizeof(block)));
	if (cause != CAUSE_NONE)
		return cause;
	return section_replace_bytes(section, block.bytes, packing->size) ? CAUSE_NONE
									  : CAUSE_MALFORMED;
}

void inflation_clear(Inflation *inflation)
{
	for (GSList *link = inflation->blocks; link; link = link->next) {
		const InflatedSection *block = link->data;

		if (inflation->scratch < 0)
			g_free(block->bytes);
		else
			munmap(block->bytes, block->size);
	}
	g_clear_slist(&inflation->blocks, g_free);
}

void inflation_trim(const Inflation *inflation)
{
	for (GSList *link = inflation->blocks; link && inflation->scratch >= 0; link = link->next) {
		const InflatedSection *block = link->data;

		madvise(block->bytes, block->size, MADV_DONTNEED);
	}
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

Cause sections_prepare(Image *image, Inflation *inflation)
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
			Cause cause = inflate_section(image, at, &packing, inflation);

			if (cause != CAUSE_NONE)
				return cause;
			header.sh_flags &= ~(guint64)SHF_COMPRESSED;
		}
		gelf_update_shdr(at, &header);
	}
	image_trim(image);
	return CAUSE_NONE;
}

Cursor sections_bytes(const Image *image, const char *name)
{
	const Elf_Data *data = NULL;
	GElf_Shdr header;

	for (Elf_Scn *at = NULL; (at = elf_nextscn(image->elf, at)) && gelf_getshdr(at, &header);)
		if (g_str_equal(image_section_name(image, &header), name))
			data = elf_getdata(at, NULL);
	return data && data->d_buf ? cursor_of(data->d_buf, data->d_size) : cursor_of(NULL, 0);
}
