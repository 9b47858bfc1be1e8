/* x86-64: its registers, its signal frame, and the code that has no ordinary frame. */
#include "unwind/x86_corrections.h"
#include "unwind/x86_flow.h"

/* How far beyond the wanted code its functions are followed. */
#define MARGIN 16384
#define ENTRY_CODE_MAX 256
/* Where `struct ucontext` keeps the registers. */
#define SIGNAL_REGISTERS 40

#define CONDITION_ZERO 4
#define CONDITION_NOT_ZERO 5

static gsize padding(Cursor code)
{
	gsize length = 0;

	while (cursor_left(&code) > 0) {
		X86Instruction instruction = x86_decode(code);

		if (*code.at == 0 || *code.at == 0xcc)
			instruction.length = 1;
		else if (instruction.operation != X86_NOP)
			break;
		length += instruction.length;
		cursor_bytes(&code, instruction.length);
	}
	return length;
}

static gboolean starts_with(Cursor code, const char *bytes, gsize size)
{
	return cursor_left(&code) >= size && memcmp(code.at, bytes, size) == 0;
}

/* Puts rt_sigreturn's number in rax or eax, and makes the call. */
static gsize trampoline(Cursor code)
{
	if (starts_with(code, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05", 9))
		return 9;
	return starts_with(code, "\xb8\x0f\0\0\0\x0f\x05", 7) ? 7 : 0;
}

static void signal_row(Row *row)
{
	static const guint8 order[] = {
		8,	 9,	  10,	   11,	    12,	     13,      14,      15,	  X86_RDI,
		X86_RSI, X86_RBP, X86_RBX, X86_RDX, X86_RAX, X86_RCX, X86_RSP, COLUMN_PC,
	};

	for (guint i = 0; i < G_N_ELEMENTS(order); i++)
		row->columns[order[i]] = value_at_cfa(SIGNAL_REGISTERS + 8 * (gint32)i);
}

static void mark(const X86Code *code, Span span, guint8 marks)
{
	span = span_common(span, code->span);
	for (guint64 address = span.start; address < span.end; address++)
		code->marks[address - code->span.start] |= marks;
}

/* A library's entry point may be any function at all, so code that returns is no entry. */
static void mark_entry(const X86Code *code, guint64 start)
{
	guint64 end = start;

	while (span_has(code->span, end) && end - start < ENTRY_CODE_MAX &&
	       (end == start || !(code->marks[end - code->span.start] & MARK_CALLED))) {
		X86Instruction instruction = x86_code_decode(code, end);

		if (instruction.operation == X86_RETURN || instruction.operation == X86_INVALID) {
			if (!code->gap->image->is_program)
				return;
			break;
		}
		end += instruction.length;
		/* A new thread's code ends with the call of exit. */
		if (instruction.operation >= X86_JUMP ||
		    (instruction.operation == X86_SYSCALL && start != code->gap->image->entry))
			break;
	}
	mark(code, (Span){start, end}, MARK_ENTRY);
}

static gboolean is_clone(const Image *image, guint64 syscall)
{
	static const char *const loads[] = {"\xb8\x38\0\0\0", "\xb8\xb3\x01\0\0",
					    "\x31\xc0\xb0\x38"};
	Cursor before = image_at(image, syscall);
	gsize size = before.failed ? 0 : MIN(48, before.at - image->bytes);

	for (guint i = 0; i < G_N_ELEMENTS(loads); i++)
		if (memmem(before.at - size, size, loads[i], i < 2 ? 5 : 4))
			return TRUE;
	return FALSE;
}

/* After clone or clone3, both threads test the result, and the new one clears its rbp. */
static void mark_clone(const X86Code *code, guint64 after)
{
	guint64 address = after;

	for (guint i = 0; i < 4 && address < code->span.end; i++) {
		X86Instruction instruction = x86_code_decode(code, address);
		guint64 child = address += instruction.length;

		if (instruction.operation != X86_BRANCH)
			continue;
		if (instruction.condition == CONDITION_ZERO)
			child += instruction.number;
		else if (instruction.condition != CONDITION_NOT_ZERO)
			continue;
		Cursor child_code = image_at(code->gap->image, child);

		if (starts_with(child_code, "\x31\xed", 2) ||
		    starts_with(child_code, "\x48\x31\xed", 3)) {
			mark(code, (Span){after, address}, MARK_CLONE);
			mark_entry(code, child);
		}
		return;
	}
}

static void mark_syscall(const X86Code *code, guint64 address)
{
	const Image *image = code->gap->image;

	/* During the system call the PC is past it, which must not hide a function there. */
	guint64 end = address + 2 + (padding(image_at(image, address + 2)) > 0);

	/* A walker looks a return address up by the byte before it. */
	for (guint length = 7; length <= 9; length += 2)
		if (trampoline(image_at(image, address + 2 - length)) == length)
			mark(code, (Span){address + 1 - length, end}, MARK_SIGNAL);
	if (is_clone(image, address))
		mark_clone(code, address + 2);
}

static void mark_code(const X86Code *code)
{
	X86Instruction instruction;

	for (guint64 address = code->span.start; address < code->span.end;
	     address += instruction.length) {
		instruction = x86_code_decode(code, address);
		guint64 target = address + instruction.length + instruction.number;

		if (instruction.operation == X86_CALL && instruction.number != 0)
			mark(code, (Span){target, target + 1}, MARK_CALLED);
		else if (instruction.operation == X86_SYSCALL)
			mark_syscall(code, address);
	}
	if (code->gap->image->entry)
		mark_entry(code, code->gap->image->entry);
}

/* A run of bytes that share a row. */
typedef struct {
	guint64 start;
	guint8 marks;
	const X86Frame *frame;
} RowRun;

static void emit_run(const RowRun *run, guint64 end, RowSink *sink)
{
	Span span = {run->start, end};

	if (run->marks & MARK_SIGNAL) {
		cpu_emit_signal(&cpu_x86_64, span, sink);
	} else if (run->marks & MARK_ENTRY) {
		row_emit(sink, span, &(Row){.kind = ROW_ENTRY}, NULL);
	} else if (run->frame) {
		Row row = x86_frame_row(run->frame);

		row.kind = run->marks & MARK_CLONE ? ROW_CLONE : ROW_CALL;
		row_emit(sink, span, &row, NULL);
	}
}

/*
 * A fiber's start calls the function that a preserved register points at, and traps if that
 * returns. Unlike a function it has no frame, since it finds the stack aligned for the call.
 */
static gsize fiber_start_length(const X86Code *code, guint64 address, const X86Frame *frame)
{
	const guint8 *at = code->bytes + (address - code->span.start);
	gsize length = 2 + (*at == 0x41), left = code->span.end - address;

	if (left <= length || at[length - 2] != 0xff ||
	    (frame && frame->depth[X86_RSP] != X86_ENTRY_DEPTH))
		return 0;
	guint8 operand = at[length - 1];
	gboolean is_preserved = length == 3 ? operand >= 0xd4 && operand <= 0xd7
					    : operand == 0xd3 || operand == 0xd5;

	return is_preserved && at[length] != 0xcc &&
			       x86_code_decode(code, address + length).operation == X86_TRAP
		       ? length
		       : 0;
}

static void emit_rows(const X86Code *code, const X86Flow *flow, RowSink *sink)
{
	/* The first wanted byte may be in the middle of an instruction. */
	Span span =
		span_common(code->span, (Span){MAX(sink->wanted.start, 14) - 14, sink->wanted.end});
	RowRun run = {.start = span.start};
	guint64 instruction_end = 0;

	for (guint64 address = span.start; address < span.end; address++) {
		RowRun here = {address, 0, x86_flow_frame(flow, address)};

		if (here.frame)
			instruction_end = address + x86_code_decode(code, address).length;
		else if (address < instruction_end)
			here.frame = run.frame;
		mark(code, (Span){address, address + fiber_start_length(code, address, here.frame)},
		     MARK_ENTRY);
		here.marks = code->marks[address - code->span.start] & ~MARK_CALLED;
		if (here.frame != run.frame || here.marks != run.marks) {
			emit_run(&run, address, sink);
			run = here;
		}
	}
	emit_run(&run, span.end, sink);
}

/* Code that is reached from one start, as far as nothing but padding lies in between. */
static void emit_functions(const X86Code *code, const X86Flow *flow, GArray *functions)
{
	Span function = {0};
	guint32 number = 0;

	for (guint64 address = code->span.start, next; address < code->span.end; address = next) {
		guint8 marks = code->marks[address - code->span.start] & (MARK_ENTRY | MARK_SIGNAL);
		const X86Frame *frame = x86_flow_frame(flow, address);
		guint32 here = marks ? G_MAXUINT32 - marks : frame ? frame->function : 0;
		X86Instruction instruction =
			here || number ? x86_code_decode(code, address) : (X86Instruction){0};
		gboolean is_padding =
			!here && number && x86_is_padding(code, address, &instruction);

		next = address + (here || is_padding ? instruction.length : 1);
		if (is_padding)
			continue;
		if (here != number) {
			if (number)
				g_array_append_val(functions, function);
			function.start = address;
			number = here;
		}
		function.end = next;
	}
	if (number)
		g_array_append_val(functions, function);
}

static void describe_gap(const Gap *gap, RowSink *sink)
{
	Span near = {MAX(sink->wanted.start, MARGIN) - MARGIN, sink->wanted.end + MARGIN};
	X86Code code = {.gap = gap, .span = span_common(gap->span, near)};
	Cursor bytes = image_at(gap->image, code.span.start);
	gsize size = code.span.end - code.span.start;

	code.bytes = cursor_bytes(&bytes, size);
	if (!code.bytes)
		return;

	g_autofree guint8 *marks = g_malloc0(size);
	g_autofree X86Instruction *decoded = g_new0(X86Instruction, size);

	code.decoded = decoded;
	code.marks = marks;
	mark_code(&code);
	g_autoptr(X86Flow) flow = x86_flow_new(&code);

	emit_rows(&code, flow, sink);
	if (sink->functions)
		emit_functions(&code, flow, sink->functions);
}

const Cpu cpu_x86_64 = {
	.machine = EM_X86_64,
	.sp = X86_RSP,
	.fp = X86_RBP,
	.return_column = X86_RIP,
	.result = X86_RAX,
	.link_number = X86_RIP,
	.preserved = X86_PRESERVED,
	.address_mask = G_MAXUINT64,
	.padding = padding,
	.trampoline = trampoline,
	.signal_row = signal_row,
	.describe_gap = describe_gap,
	.emit_corrected = x86_emit_corrected,
};
