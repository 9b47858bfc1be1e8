/* Works out the frames of x86-64 code that has no unwind table, by following its instructions. */
#pragma once

#include "unwind/cpu.h"
#include "unwind/x86_frame.h"

/* What a first pass over the code found at a byte. */
enum {
	MARK_CALLED = 1,
	/* Code with no ordinary frame, which is not followed. */
	MARK_ENTRY = 2,
	MARK_SIGNAL = 4,
	/* Both a thread and the one that it has just created run this. */
	MARK_CLONE = 8,
};

/* The part of a gap that is examined. */
typedef struct {
	const Gap *gap;
	Span span;
	const guint8 *bytes;
	guint8 *marks;
	X86Instruction *decoded; /* by byte, and of length 0 until it is asked for */
} X86Code;

static inline X86Instruction x86_code_decode(const X86Code *code, guint64 address)
{
	gsize at = address - code->span.start;

	if (!code->decoded[at].length)
		code->decoded[at] =
			x86_decode(cursor_of(code->bytes + at, code->span.end - address));
	return code->decoded[at];
}

static inline gboolean x86_is_padding(const X86Code *code, guint64 address,
				      const X86Instruction *instruction)
{
	return instruction->operation == X86_NOP || code->bytes[address - code->span.start] == 0xcc;
}

typedef struct X86Flow X86Flow;

X86Flow *x86_flow_new(const X86Code *code);
void x86_flow_free(X86Flow *flow);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(X86Flow, x86_flow_free)

/* NULL unless an instruction starts there and its frame is certain. */
const X86Frame *x86_flow_frame(const X86Flow *flow, guint64 address);
