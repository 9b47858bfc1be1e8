#include "unwind/fibers.h"

#include "unwind/signature.h"

#define BASE_MAX 32
/* The code between two bases is described on its own, which hostile code could make slow. */
#define BASES_MAX 16

/* Each takes in the base's first call, if it makes any. */
static const Signature bases[] = {
	/* glibc's __start_context: mov %rbx,%rsp; mov (%rsp),%rdi; test %rdi,%rdi; je; call */
	{EM_X86_64, 17, 2, "\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff\x74\0\xe8\0\0\0\0",
	 "\0\0\0\0\0\0\0\0\0\0\0\xff\0\xff\xff\xff\xff"},
	/* Older releases pop that word. */
	{EM_X86_64, 14, 2, "\x48\x89\xdc\x5f\x48\x85\xff\x74\0\xe8\0\0\0\0",
	 "\0\0\0\0\0\0\0\0\xff\0\xff\xff\xff\xff"},
	/* Boost's make_fcontext, and its many copies: [endbr64;] xor %rdi,%rdi; call _exit; hlt */
	{EM_X86_64, 13, 12, "\xf3\x0f\x1e\xfa\x48\x31\xff\xe8\0\0\0\0\xf4",
	 "\0\0\0\0\0\0\0\0\xff\xff\xff\xff\0"},
	{EM_X86_64, 9, 8, "\x48\x31\xff\xe8\0\0\0\0\xf4", "\0\0\0\0\xff\xff\xff\xff\0"},
	/* glibc's __startcontext: [nop or bti;] mov x0, x19; cbnz x0, setcontext; b exit */
	{EM_AARCH64, 16, 11, "\x1f\x20\x03\xd5\xe0\x03\x13\xaa\0\0\xff\xb5\0\0\0\x17",
	 "\x40\x04\0\0\0\0\0\0\xe0\xff\0\0\xff\xff\xff\0"},
	{EM_AARCH64, 12, 7, "\xe0\x03\x13\xaa\0\0\xff\xb5\0\0\0\x17",
	 "\0\0\0\0\xe0\xff\0\0\xff\xff\xff\0"},
};

/* The arm64 base could also be the end of a function, but that would be run into. */
static gboolean stands_alone(const Image *image, guint64 address)
{
	Cursor before = image_at(image, address - 4);
	guint32 word = cursor_u32(&before);

	return image->machine != EM_AARCH64 || word == 0xd503201f /* nop */ ||
	       word == 0xd61f0200 /* br x16 */;
}

GArray *fibers_find_bases(const Image *image, Span wanted)
{
	GArray *spans = g_array_new(FALSE, FALSE, sizeof(Span));
	const Segment *segment = image_segment(image, wanted.start);

	if (!segment)
		return spans;

	Span near = span_common(segment->span,
				(Span){MAX(wanted.start, BASE_MAX) - BASE_MAX, wanted.end + 1});

	for (const Signature *base = bases; base < bases + G_N_ELEMENTS(bases); base++)
		for (Span rest = near; (rest.start = signature_find(base, image, rest)) < rest.end;
		     rest.start += base->length)
			if (spans->len < BASES_MAX && stands_alone(image, rest.start))
				g_array_append_vals(
					spans, &(Span){rest.start - 1, rest.start + base->length},
					1);
	return spans;
}

gsize fibers_base_length(const Image *image, guint64 address)
{
	for (const Signature *base = bases; base < bases + G_N_ELEMENTS(bases); base++)
		if (signature_is_at(base, image, address) && stands_alone(image, address))
			return base->length;
	return 0;
}
