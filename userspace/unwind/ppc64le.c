/* ppc64le: its registers, its signal frame, and the linkers' stubs that have no unwind entry. */
#include "unwind/words.h"

#define SP 1
#define FP 31
#define LINK 32

#define NOP 0x60000000
#define BLR 0x4e800020
#define BCTR 0x4e800420
#define BCTRL 0x4e800421
#define MTCTR_R12 0x7d8903a6
#define SC 0x44000002
#define SCV 0x44000001
#define MTLR_R9 0x7d2803a6
#define PCREL_PREFIX 0x04100000
#define SAVE_TOC 0xf8410018 /* std r2, 24(r1) */

/* The kernel leaves the handler a caller's frame, under the `struct ucontext`. */
#define SIGNAL_FRAME 128
#define SIGNAL_REGISTERS (SIGNAL_FRAME + 232)
#define SIGNAL_NIP 32
#define SIGNAL_LINK 36

static gsize padding(Cursor code)
{
	return words_padding(code, NOP);
}

/*
 * The call of the handler, if the trampoline makes it, the instruction that pops the handler's
 * frame, and the system call. The walker finds the signal frame before and after the pop, which the
 * vDSO's own CFI does not.
 */
static gsize trampoline(Cursor code)
{
	guint32 word = cursor_u32(&code);

	if (word == BCTRL)
		word = cursor_u32(&code);
	/* addi r1, r1, 128; li r0, 172; sc */
	if (word != (0x38210000 | SIGNAL_FRAME) || cursor_u32(&code) != 0x380000ac ||
	    cursor_u32(&code) != SC)
		return 0;
	return cursor_offset(&code);
}

static void signal_row(Row *row)
{
	for (gint32 i = 0; i < 32; i++)
		row->columns[i] = value_at_cfa(SIGNAL_REGISTERS + 8 * i);
	row->columns[LINK] = value_at_cfa(SIGNAL_REGISTERS + 8 * SIGNAL_LINK);
	row->columns[COLUMN_PC] = value_at_cfa(SIGNAL_REGISTERS + 8 * SIGNAL_NIP);
}

static gboolean returns(guint32 word)
{
	return word == BLR;
}

static gboolean jumps(guint32 word)
{
	/* The loader's entry code hops over a traceback table to its second half. */
	return word == BCTR || ((word & 0xfc000001) == 0x48000000 && (word & 0x3fffffc) > 64);
}

/* Whether an instruction only works out an address in r12: addi, addis, ld or pld. */
static gboolean makes_address(guint32 word)
{
	guint32 opcode = word >> 26;

	if (word >> 18 == PCREL_PREFIX >> 18)
		return TRUE;
	return (word >> 21 & 31) == 12 &&
	       (opcode == 14 || opcode == 15 || opcode == 57 || opcode == 58);
}

/* Emits a new thread's code: it calls the thread's function, and then exit. */
static gsize thread_start(const Gap *gap, guint64 address, RowSink *sink)
{
	Cursor code = image_at(gap->image, address);
	guint32 word = cursor_u32(&code);

	if (word != SAVE_TOC)
		return 0;
	for (guint i = 0; i < 5 && word != BCTRL; i++)
		word = cursor_u32(&code);
	/* ld r2, 24(r1); li r0, 1 */
	if (word != BCTRL || cursor_u64(&code) != 0x38000001e8410018 || cursor_u32(&code) != SC)
		return 0;
	row_emit(sink, (Span){address, address + cursor_offset(&code)}, &(Row){.kind = ROW_ENTRY},
		 NULL);
	return cursor_offset(&code);
}

/* glibc's clone has no CFI from just before its system call to the end of the new thread's code. */
static gsize clone_call(const Gap *gap, guint64 address, RowSink *sink)
{
	Span shared = {address, address};
	Cursor code = image_at(gap->image, address);
	Row row = cpu_frameless_row(&cpu_ppc64le, 0);
	RowSink nowhere = {0};

	while (!thread_start(gap, shared.end, &nowhere))
		if ((shared.end += 4) >= MIN(gap->span.end, address + 64))
			return 0;
	row.kind = ROW_CLONE;
	for (; address < shared.end; address += 4) {
		guint32 word = cursor_u32(&code);

		row_emit(sink, (Span){address, address + 4}, &row, NULL);
		/* The newer kind of system call overwrites the link register. */
		if (word == SCV || word == MTLR_R9)
			row.columns[LINK] = word == SCV ? value_at_cfa(16) : (Value){0};
	}
	return shared.end - shared.start;
}

/* Call stubs and long-branch stubs. */
static gsize call_stub(const Gap *gap, guint64 address, RowSink *sink)
{
	Cursor code = image_at(gap->image, address);
	guint32 word = cursor_u32(&code);
	guint steps = 0;

	if (word == SAVE_TOC)
		word = cursor_u32(&code);
	for (; steps < 3 && makes_address(word); steps++)
		word = cursor_u32(&code);
	if (steps == 0 || word != MTCTR_R12 || cursor_u32(&code) != BCTR)
		return 0;
	Row row = cpu_frameless_row(&cpu_ppc64le, 0);

	row_emit(sink, (Span){address, address + cursor_offset(&code)}, &row, NULL);
	return cursor_offset(&code);
}

static gsize stub(const Gap *gap, guint64 address, RowSink *sink)
{
	return call_stub(gap, address, sink)
		       ?: thread_start(gap, address, sink)
		       ?: address == gap->span.start ? clone_call(gap, address, sink) : 0;
}

static void describe_gap(const Gap *gap, RowSink *sink)
{
	words_describe_gap(&cpu_ppc64le, &(WordPatterns){stub, returns, jumps}, gap, sink);
}

/* The CFI of glibc's lazy resolver misses that it takes its frame down before the last jump. */
static void emit_corrected(const Image *image, Span span, const Row *row, const guint8 *expressions,
			   RowSink *sink)
{
	Cursor code = image_at(image, span.end - 8);

	if (span.end - span.start >= 8 && row->cfa.operand > 0 &&
	    cursor_u32(&code) == (0x38210000U | row->cfa.operand) && cursor_u32(&code) == BCTR) {
		Row last = cpu_frameless_row(&cpu_ppc64le, 0);

		row_emit(sink, (Span){span.start, span.end - 4}, row, expressions);
		row_emit(sink, (Span){span.end - 4, span.end}, &last, NULL);
	} else {
		row_emit(sink, span, row, expressions);
	}
}

const Cpu cpu_ppc64le = {
	.machine = EM_PPC64,
	.sp = SP,
	.fp = FP,
	.return_column = LINK,
	.result = 3,
	.has_link = TRUE,
	.link_number = 65,
	.preserved = 0x7ffffULL << 13,
	.address_mask = G_MAXUINT64,
	.padding = padding,
	.trampoline = trampoline,
	.signal_row = signal_row,
	.describe_gap = describe_gap,
	.emit_corrected = emit_corrected,
};
