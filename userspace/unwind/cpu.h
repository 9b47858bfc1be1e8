/* What unwinding needs to know of a CPU and its ABI. A file's own header chooses one. */
#pragma once

#include "unwind/row.h"

/* A stretch of code that no table describes, and what is known around it. */
typedef struct Gap Gap;
struct Gap {
	const Image *image;
	Span span;
	/* The rule that the file's tables give for an address elsewhere. */
	struct unwind_rule (*rule_at)(const Gap *gap, guint64 address);
	/* Whether a symbol says that a function starts there. The first call is slow. */
	gboolean (*starts_function)(const Gap *gap, guint64 address);
	void *context;
};

struct Cpu {
	guint16 machine;
	guint8 sp, fp; /* columns */
	guint8 return_column;
	guint8 result;	      /* of a system call */
	gboolean has_link;    /* `return_column` is a register, which a call sets */
	guint16 link_number;  /* the DWARF number of `return_column` */
	guint64 preserved;    /* a bit per register that callees preserve */
	guint64 address_mask; /* the bits of a return address that are not its signature */

	/* How many bytes at the cursor are padding. */
	gsize (*padding)(Cursor code);
	/* The length of the signal trampoline at the cursor, or 0. */
	gsize (*trampoline)(Cursor code);
	void (*signal_row)(Row *row);
	void (*describe_gap)(const Gap *gap, RowSink *sink);
	/* Emits a row of CFI, put right where toolchains are known to get it wrong. Optional. */
	void (*emit_corrected)(const Image *image, Span span, const Row *row,
			       const guint8 *expressions, RowSink *sink);
};

extern const Cpu cpu_x86_64, cpu_arm64, cpu_ppc64le;

/* NULL for a CPU that is not supported. */
const Cpu *cpu_of(guint16 machine);
/* A DWARF register's column, or COLUMN_NONE. */
static inline guint8 cpu_column(const Cpu *cpu, guint64 number)
{
	if (number == cpu->link_number)
		return cpu->return_column;
	return number < 32 ? number : COLUMN_NONE;
}

/* The row of a function that has moved the stack pointer by `depth` and saved nothing. */
Row cpu_frameless_row(const Cpu *cpu, gint32 depth);
/* Emits the row of a signal trampoline. */
void cpu_emit_signal(const Cpu *cpu, Span span, RowSink *sink);
