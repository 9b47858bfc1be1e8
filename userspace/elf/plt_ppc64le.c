#include "elf/plt.h"

#define SAVE_TOC 0xf8410018
#define MTCTR_R12 0x7d8903a6
#define BCTR 0x4e800420
#define STUB_MAX 20
/* The TOC pointer, r2, lies this far into the GOT. */
#define TOC_BIAS 0x8000

/* 0 if the file has several TOCs, so that a stub's own is not known. */
static guint64 toc_of(const Image *image)
{
	Cursor dynamic = image_section_bytes(image, image_section_of_type(image, SHT_DYNAMIC));
	Elf_Scn *got = image_section_named(image, ".got");
	GElf_Shdr header;

	while (cursor_left(&dynamic)) {
		guint64 tag = cursor_u64(&dynamic), value = cursor_u64(&dynamic);

		if (tag == DT_PPC64_OPT && value & PPC64_OPT_MULTI_TOC)
			return 0;
	}
	return got && gelf_getshdr(got, &header) ? header.sh_addr + TOC_BIAS : 0;
}

/* A stub may save r2. It loads r12 from its slot, by the TOC or by the PC, and jumps there. */
static gboolean take_stub(const Image *image, Cursor *code, guint64 base, guint64 *slot)
{
	guint32 word = cursor_u32(code), from = 2;
	gint64 offset = 0;

	if (word == SAVE_TOC)
		word = cursor_u32(code);
	if (word >> 16 == 0x3d82) { /* addis r12, r2 */
		offset = (gint64)(gint16)word * 0x10000;
		from = 12;
		word = cursor_u32(code);
	}
	if (word >> 18 == 0x04100000 >> 18) { /* pld r12, with 34 bits and a sign */
		guint32 low = cursor_u32(code);

		offset = (gint64)((guint64)word << 46 | (guint64)(low & 0xffff) << 30) >> 30;
		*slot = base + cursor_offset(code) - 8 + offset;
		return low >> 16 == 0xe580 && cursor_u32(code) == MTCTR_R12 &&
		       cursor_u32(code) == BCTR;
	}
	if ((word & 0xffff0003) != (0xe9800000 | from << 16) || cursor_u32(code) != MTCTR_R12 ||
	    cursor_u32(code) != BCTR)
		return FALSE;

	guint64 toc = toc_of(image);

	*slot = toc + offset + (gint16)word;
	return toc != 0;
}

gboolean plt_slot_ppc64le(const Image *image, guint64 address, guint64 *slot)
{
	const Segment *segment = image_segment(image, address);

	if (!segment)
		return FALSE;

	guint64 place = segment_offset(segment, address);

	for (guint64 back = 0; back < STUB_MAX && back <= place; back += 4) {
		Cursor code = cursor_of(image->bytes, image->size);

		cursor_seek(&code, place / 4 * 4 - back);
		if (take_stub(image, &code, address - place, slot) && cursor_offset(&code) > place)
			return TRUE;
	}
	return FALSE;
}
