#include "unwind/x86_corrections.h"

#include <dwarf.h>

#include "unwind/x86_decode.h"

/* In libgcc's `struct _Unwind_Context`: where rbp is saved, and the frame's stack pointer. */
#define CONTEXT_RBP 48
#define CONTEXT_CFA 144
#define SWAPCONTEXT_MIN 128
#define SWAPCONTEXT_MAX 1024

/* A row with the expressions that it refers to. */
typedef struct {
	Row row;
	guint8 expressions[32];
	guint length;
} OwnRow;

/* It knows of no register that the caller had. */
static OwnRow own_row(void)
{
	OwnRow own = {.row = cpu_frameless_row(&cpu_x86_64, 0)};

	for (guint reg = 0; reg < X86_REGISTERS; reg++)
		own.row.columns[reg].kind = VALUE_UNDEFINED;
	return own;
}

/* The value of `reg` + `offset`, or with `is_loaded` the word there. */
static Value own_value(OwnRow *own, ValueKind kind, guint reg, gint32 offset, gboolean is_loaded)
{
	guint start = own->length;

	own->expressions[own->length++] = DW_OP_breg0 + reg;
	for (; offset < -64 || offset > 63; offset >>= 7)
		own->expressions[own->length++] = offset | 0x80;
	own->expressions[own->length++] = offset & 0x7f;
	if (is_loaded)
		own->expressions[own->length++] = DW_OP_deref;
	return (Value){.kind = kind, .length = own->length - start, .operand = (gint32)start};
}

/*
 * In a realigned frame, gcc says that rbp is saved where rbp points, and goes on saying so after
 * the epilogue has popped it.
 */
static void emit_realigned(const Image *image, Span span, const Row *row, const guint8 *expressions,
			   RowSink *sink)
{
	Cursor code = image_at(image, span.start);
	guint64 popped = span.start;
	Row after = *row;

	while (row->cfa.column != X86_RSP && popped < span.end) {
		X86Instruction instruction = x86_decode(code);

		popped = cursor_bytes(&code, instruction.length) ? popped + instruction.length
								 : span.end;
		if (instruction.operation == X86_LEAVE ||
		    (instruction.operation == X86_POP && instruction.reg == X86_RBP))
			break;
	}
	/* Whatever else was saved by way of rbp was popped before it. */
	for (guint reg = 0; reg < X86_REGISTERS; reg++)
		if (after.columns[reg].kind == VALUE_AT_EXPRESSION)
			after.columns[reg] = (Value){
				.kind = reg == row->cfa.column ? VALUE_UNDEFINED : VALUE_SAME};
	row_emit(sink, (Span){span.start, MIN(popped, span.end)}, row, expressions);
	row_emit(sink, (Span){popped, span.end}, &after, expressions);
}

static gboolean loads_from_frame(X86Instruction instruction)
{
	return instruction.operation == X86_LOAD && instruction.base == X86_RBP;
}

/*
 * Finds the call that installs the handler's context, by what comes between it and the next call:
 * loads of that context's stack pointer and handler, as arguments for the debugger's hook.
 */
static gboolean find_install(const Image *image, Span span, Span *call, gint32 *context)
{
	Cursor code = image_at(image, span.start);
	gint64 cfa = 0, handler = 0;

	*call = (Span){0};
	for (guint64 address = span.start; address < span.end && !code.failed;) {
		X86Instruction instruction = x86_decode(code);

		if (loads_from_frame(instruction) && instruction.reg == X86_RDI) {
			cfa = instruction.number;
		} else if (loads_from_frame(instruction)) {
			handler =
				instruction
					.number; /* GCC 14's takes it by way of another register */
		} else if (instruction.operation == X86_CALL) {
			if (call->end && cfa < 0 && cfa > G_MININT16 && handler == cfa + 8) {
				*context = (gint32)cfa - CONTEXT_CFA;
				return TRUE;
			}
			*call = (Span){address, address + instruction.length};
			cfa = handler = 0;
		}
		address += instruction.length;
		cursor_bytes(&code, instruction.length);
	}
	return FALSE;
}

/*
 * libgcc delivers an exception by copying the registers of the handler's frame over those that it
 * saved on entry, its return address among them. From then on the frames in between are gone, and
 * the handler's frame is the caller.
 */
static void emit_throwing(const Image *image, Span span, const Row *row, const guint8 *expressions,
			  RowSink *sink)
{
	Span call;
	gint32 context;

	if (!find_install(image, span, &call, &context)) {
		row_emit(sink, span, row, expressions);
		return;
	}
	OwnRow own = own_row();

	row_emit(sink, (Span){span.start, call.start}, row, expressions);
	own.row.cfa = own_value(&own, VALUE_EXPRESSION, X86_RBP, context + CONTEXT_CFA, TRUE);
	own.row.columns[X86_RBP] =
		own_value(&own, VALUE_AT_EXPRESSION, X86_RBP, context + CONTEXT_RBP, TRUE);
	row_emit(sink, call, &own.row, own.expressions);
	own.row.columns[X86_RBP] = own_value(&own, VALUE_AT_EXPRESSION, X86_RBP, 0, FALSE);
	own.row.columns[X86_RIP] = own_value(&own, VALUE_AT_EXPRESSION, X86_RBP, 8, FALSE);
	row_emit(sink, (Span){call.end, span.end}, &own.row, own.expressions);
}

/* Its last instructions go to the handler, whose address follows no call. */
static void emit_landing(const Image *image, Span span, const Row *row, const guint8 *expressions,
			 RowSink *sink)
{
	X86Instruction first = x86_decode(image_at(image, span.start));
	Row landing = *row;

	if (row->cfa.column == X86_RCX || first.operation == X86_JUMP_COMPUTED ||
	    (first.operation == X86_POP && first.reg == X86_RCX))
		landing.kind = ROW_INTERRUPT;
	row_emit(sink, span, &landing, expressions);
}

static guint64 find_bytes(const Image *image, Span span, const char *bytes, gsize size)
{
	Cursor code = image_at(image, span.start);
	const guint8 *found =
		code.failed
			? NULL
			: memmem(code.at, MIN(cursor_left(&code), span_size(span)), bytes, size);

	return found ? span.start + (found - code.at) + size : span.end;
}

/* From loading the stack pointer until it pushes where to go, swapcontext() is in no fiber. */
static void emit_frameless(const Image *image, Span span, const Row *row, const guint8 *expressions,
			   RowSink *sink)
{
	guint64 loaded = find_bytes(image, span, "\x48\x8b\xa2\xa0\0\0\0", 7);
	guint64 pushed = find_bytes(image, (Span){loaded, span.end}, "\x8a\xa8\0\0\0\x51", 6);

	if (pushed < span.end) {
		row_emit(sink, (Span){span.start, loaded}, row, expressions);
		row_emit(sink, (Span){loaded, pushed}, &(Row){.kind = ROW_ENTRY}, NULL);
		span.start = pushed;
	}
	row_emit(sink, span, row, expressions);
}

/* Only an exception's landing needs rax and rdx to be restored, and no other scratch register. */
static gboolean delivers_exceptions(const Row *row)
{
	return row->columns[X86_RAX].kind == VALUE_AT_CFA &&
	       row->columns[X86_RDX].kind == VALUE_AT_CFA &&
	       row->columns[X86_RSI].kind == VALUE_DEFAULT;
}

void x86_emit_corrected(const Image *image, Span span, const Row *row, const guint8 *expressions,
			RowSink *sink)
{
	if (row->kind == ROW_INTERRUPT && row->columns[X86_RAX].kind == VALUE_DEFAULT &&
	    row->columns[X86_RIP].kind == VALUE_AT_CFA && row->columns[X86_RIP].operand == -8) {
		/* OCaml marks its stack switches so, to keep debuggers going. They are calls. */
		Row call = *row;

		call.kind = ROW_CALL;
		row_emit(sink, span, &call, expressions);
	} else if (row->cfa.kind != VALUE_REGISTER || span.end <= sink->wanted.start) {
		row_emit(sink, span, row, expressions);
	} else if (delivers_exceptions(row)) {
		(row->cfa.column == X86_RBP ? emit_throwing : emit_landing)(image, span, row,
									    expressions, sink);
	} else if (row->columns[X86_RBP].kind == VALUE_AT_EXPRESSION &&
		   row_compact(row, expressions, &cpu_x86_64).fp_place == PLACE_FP) {
		emit_realigned(image, span, row, expressions, sink);
	} else if (row->cfa.column == X86_RSP && row->cfa.operand == 8 &&
		   span_size(span) >= SWAPCONTEXT_MIN && span_size(span) <= SWAPCONTEXT_MAX) {
		emit_frameless(image, span, row, expressions, sink);
	} else {
		row_emit(sink, span, row, expressions);
	}
}
