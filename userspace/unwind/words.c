#include "unwind/words.h"

/* No stub or entry code is longer. */
#define PATTERN_MAX 256

gsize words_padding(Cursor code, guint32 nop)
{
	for (gsize length = 0;; length += 4) {
		guint32 word = cursor_u32(&code);

		if (code.failed || (word != 0 && word != nop))
			return length;
	}
}

/* A library's entry point may be any function at all, so code that returns is no entry. */
static gsize entry_length(const WordPatterns *patterns, const Gap *gap)
{
	Cursor code = image_at(gap->image, gap->image->entry);
	gsize length = 0;

	while (length < MIN(PATTERN_MAX, gap->span.end - gap->image->entry)) {
		guint32 word = cursor_u32(&code);

		if (patterns->returns(word))
			return gap->image->is_program ? length : 0;
		length += 4;
		if (patterns->jumps(word))
			break;
	}
	return length;
}

void words_describe_gap(const Cpu *cpu, const WordPatterns *patterns, const Gap *gap, RowSink *sink)
{
	Span wanted = sink->wanted;
	guint64 address =
		MAX(gap->span.start, MAX(wanted.start, PATTERN_MAX) - PATTERN_MAX) & ~3ULL;

	sink->wanted = span_common(wanted, gap->span);
	while (address < sink->wanted.end) {
		/* A walker looks a return address up by the instruction before it. */
		gsize length = cpu->trampoline(image_at(gap->image, address + 4));

		if (length > 0)
			cpu_emit_signal(cpu, (Span){address, address + 4 + length}, sink);
		else if (address == gap->image->entry && (length = entry_length(patterns, gap)))
			row_emit(sink, (Span){address, address + length}, &(Row){.kind = ROW_ENTRY},
				 NULL);
		else
			length = patterns->stub(gap, address, sink);
		address += MAX(length, 4);
	}
	sink->wanted = wanted;
}
