/* What is known of a stack frame before one x86-64 instruction, from those that led there. */
#pragma once

#include "unwind/row.h"
#include "unwind/x86_decode.h"

#define X86_UNKNOWN G_MININT32
/* The CFA's distance from the stack pointer when a function starts or returns. */
#define X86_ENTRY_DEPTH 8
/* Other registers can be overwritten without being named, so they are never relied on. */
#define X86_TRACKED (X86_PRESERVED | 1U << X86_RSP)

/* Frames are compared as bytes. */
typedef struct {
	gint32 depth[X86_REGISTERS]; /* how far below the CFA a register points, or X86_UNKNOWN */
	gint32 slot[X86_REGISTERS];  /* how far below it the caller's value is saved, or 0 */
	guint16 intact;		     /* a bit per register that holds the caller's value */
	guint16 return_register;     /* X86_NO_REGISTER while the return address is on the stack */
	guint32 function;	     /* the same number, never 0, throughout one function */
} X86Frame;

X86Frame x86_frame_at_entry(guint32 function);
/* FALSE if the CFA or the return address can no longer be found. */
gboolean x86_frame_execute(X86Frame *frame, const X86Instruction *instruction);
/* Keeps what holds on both of two paths. FALSE if they disagree about the CFA. */
gboolean x86_frame_meet(X86Frame *restrict frame, const X86Frame *restrict other);
Row x86_frame_row(const X86Frame *frame);

/* Most instructions leave a frame as it is, and need not be executed. */
static inline gboolean x86_frame_may_change(const X86Frame *frame,
					    const X86Instruction *instruction)
{
	X86Operation operation = instruction->operation;

	return instruction->written & X86_TRACKED || frame->return_register != X86_NO_REGISTER ||
	       operation == X86_PUSH || operation == X86_POP || operation == X86_LEAVE ||
	       (operation == X86_STORE && frame->intact >> instruction->reg & 1);
}
