/* arm64: its registers, its signal frame, and the stubs that linkers leave with no unwind entry. */
#include "unwind/words.h"

#define FP 29
#define LR 30
#define SP 31

#define NOP 0xd503201f
#define SVC 0xd4000001
#define MOV_X8(number) (0xd2800008 | (number) << 5)
#define CLEAR_FP 0xd280001d
#define BTI_C 0xd503245f
#define PUSH_X16_LR 0xa9bf7bf0	 /* stp x16, x30, [sp, #-16]! */
#define RESOLVER_PUSH 0xa9b327e8 /* stp x8, x9, [sp, #-208]! */

/* In `struct rt_sigframe`: past the siginfo, the head of the ucontext and the fault address. */
#define SIGNAL_REGISTERS (128 + 176 + 8)

static gsize padding(Cursor code)
{
	return words_padding(code, NOP);
}

/* Puts rt_sigreturn's number in x8 or w8, and makes the call. */
static gsize trampoline(Cursor code)
{
	return (cursor_u32(&code) | 1U << 31) == MOV_X8(139) && cursor_u32(&code) == SVC ? 8 : 0;
}

static void signal_row(Row *row)
{
	for (gint32 i = 0; i <= SP; i++)
		row->columns[i] = value_at_cfa(SIGNAL_REGISTERS + 8 * i);
	row->columns[COLUMN_PC] = value_at_cfa(SIGNAL_REGISTERS + 8 * (SP + 1));
}

static gboolean returns(guint32 word)
{
	return (word & 0xfffff000) == 0xd65f0000;
}

static gboolean jumps(guint32 word)
{
	/* b, br, brk */
	return word >> 26 == 5 || (word & 0xfffffc1f) == 0xd61f0000 || word >> 21 == 0x6a1;
}

/* Whether an instruction only works out an address, in x16 or x17. */
static gboolean makes_address(guint32 word)
{
	guint32 top = word >> 24;

	if (word == 0xd503219f) /* autia1716 */
		return TRUE;
	/* adr and adrp; add of a number or a register; ldr by an offset or of a literal */
	return (word & 0x1e) == 16 && ((top & 0x1f) == 0x10 || top == 0x91 || top == 0x8b ||
				       word >> 22 == 0x3e5 || top == 0x58);
}

/* PLT entries and long-branch veneers. The PLT's head pushes two words first. */
static gsize stub(const Gap *gap, guint64 address, RowSink *sink)
{
	Cursor code = image_at(gap->image, address);
	guint32 word = cursor_u32(&code);
	gsize pushed = 0, steps = 0;

	if (word == BTI_C)
		word = cursor_u32(&code);
	if (word == PUSH_X16_LR) {
		pushed = cursor_offset(&code);
		word = cursor_u32(&code);
	}
	for (; steps < 5 && makes_address(word); steps++)
		word = cursor_u32(&code);
	if (steps < 2 || (word & ~0x20U) != 0xd61f0200) /* br x16 or x17 */
		return 0;
	Row before = cpu_frameless_row(&cpu_arm64, 0);
	Row after = cpu_frameless_row(&cpu_arm64, pushed ? 16 : 0);

	row_emit(sink, (Span){address, address + pushed}, &before, NULL);
	row_emit(sink, (Span){address + pushed, address + cursor_offset(&code)}, &after, NULL);
	return cursor_offset(&code);
}

static void describe_gap(const Gap *gap, RowSink *sink)
{
	words_describe_gap(&cpu_arm64, &(WordPatterns){stub, returns, jumps}, gap, sink);
}

/* The address after a clone or clone3 system call in a short stretch of code, or 0. */
static guint64 find_clone(const Image *image, Span span)
{
	Cursor code = image_at(image, span.start);
	guint32 previous = 0;

	for (guint64 address = span.start; address < span.end; address += 4) {
		guint32 word = cursor_u32(&code);

		if (word == SVC && (previous == MOV_X8(220) || previous == MOV_X8(435)))
			return address + 4;
		previous = word;
	}
	return 0;
}

/* glibc's lazy resolver leaves out of its CFA the two words that the PLT's head has pushed. */
static gboolean is_in_resolver(const Image *image, Span span, const Row *row)
{
	Value link = row->columns[LR];

	if (row->cfa.kind != VALUE_REGISTER || row->cfa.column != SP)
		return FALSE;
	if (link.kind == VALUE_AT_CFA)
		return link.operand == 8;
	if (span.end - span.start != 4 || row->cfa.operand != 0)
		return FALSE;
	Cursor next = image_at(image, span.end);

	return cursor_u32(&next) == RESOLVER_PUSH;
}

static Row resolver_row(Row row)
{
	row.cfa.operand += 16;
	for (guint i = 0; i < COLUMNS; i++)
		if (row.columns[i].kind == VALUE_AT_CFA)
			row.columns[i].operand -= 16;
	if (row.cfa.operand == 0)
		row.columns[LR] = (Value){0};
	return row;
}

/* glibc's CFI gives a caller to the loader's first instruction, and to a new thread's first two. */
static void emit_corrected(const Image *image, Span span, const Row *row, const guint8 *expressions,
			   RowSink *sink)
{
	guint64 size = span.end - span.start;
	guint64 cloned =
		row->cfa.operand == 0 && size >= 24 && size <= 128 ? find_clone(image, span) : 0;

	if (is_in_resolver(image, span, row)) {
		Row corrected = resolver_row(*row);

		row_emit(sink, span, &corrected, expressions);
	} else if (span.start == image->entry && size == 4) {
		Cursor next = image_at(image, span.end);

		if (cursor_u32(&next) == CLEAR_FP)
			row_emit(sink, span, &(Row){.kind = ROW_ENTRY}, NULL);
	} else if (cloned) {
		Row shared = *row;

		shared.kind = ROW_CLONE;
		row_emit(sink, (Span){span.start, cloned}, row, expressions);
		span.start = MIN(cloned + 8, span.end);
		row_emit(sink, (Span){cloned, span.start}, &shared, expressions);
	}
	row_emit(sink, span, row, expressions);
}

const Cpu cpu_arm64 = {
	.machine = EM_AARCH64,
	.sp = SP,
	.fp = FP,
	.return_column = LR,
	.result = 0,
	.has_link = TRUE,
	.link_number = LR,
	.preserved = 0x7ffULL << 19,
	.address_mask = (1ULL << 48) - 1,
	.padding = padding,
	.trampoline = trampoline,
	.signal_row = signal_row,
	.describe_gap = describe_gap,
	.emit_corrected = emit_corrected,
};
