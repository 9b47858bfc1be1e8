/* A full row of call frame information. Every source of unwind rules produces these. */
#pragma once

#include "bpf/rule.h"
#include "elf/image.h"
#include "unwind/cfi_row.h"

/* One column per register, and one for a return address that is no register's value. */
#define COLUMN_PC CFI_REGISTERS
#define COLUMNS (CFI_REGISTERS + 1)
#define COLUMN_NONE 0xff

typedef enum {
	VALUE_DEFAULT, /* unchanged if the ABI has callees preserve it, else unknown */
	VALUE_SAME,
	VALUE_UNDEFINED,
	VALUE_AT_CFA,	/* saved at CFA + operand */
	VALUE_CFA,	/* CFA + operand */
	VALUE_REGISTER, /* this frame's `column`, plus operand */
	VALUE_AT_EXPRESSION,
	VALUE_EXPRESSION,
} ValueKind;

/* An expression is `length` bytes at `operand` in the buffer that comes with the row. */
typedef struct {
	guint8 kind;
	guint8 column;
	guint16 length;
	gint32 operand;
} Value;

typedef enum {
	ROW_CALL,
	ROW_INTERRUPT, /* the caller made no call: its PC is the next instruction to run */
	ROW_SIGNAL,    /* an interrupt whose registers are in the kernel's signal frame */
	ROW_ENTRY,
	ROW_CLONE, /* an entry if the system call's result is 0, else a call */
} RowKind;

typedef struct {
	guint8 kind;
	guint8 return_column;
	Value cfa;
	Value columns[COLUMNS];
} Row;

static inline Value value_at_cfa(gint32 offset)
{
	return (Value){.kind = VALUE_AT_CFA, .operand = offset};
}

static inline Value value_in_register(guint8 column, gint32 offset)
{
	return (Value){.kind = VALUE_REGISTER, .column = column, .operand = offset};
}

/* Takes rows for `wanted` in ascending order; of two for one place, the first counts. */
typedef struct RowSink RowSink;
struct RowSink {
	Span wanted;
	/* A NULL row is padding, which never runs. */
	void (*take)(RowSink *sink, Span span, const Row *row, const guint8 *expressions);
	/* If set, gets the spans of the functions that are found in code with no unwind entries. */
	GArray *functions;
	gboolean is_inferring; /* no table describes the code whose rows it is being given */
};

static inline void row_emit(RowSink *sink, Span span, const Row *row, const guint8 *expressions)
{
	span = span_common(span, sink->wanted);
	if (span.start < span.end)
		sink->take(sink, span, row, expressions);
}

typedef struct Cpu Cpu;

/* The rule that the kernel walks by. */
struct unwind_rule row_compact(const Row *row, const guint8 *expressions, const Cpu *cpu);
/* A copy that holds its own expressions; NULL if they are too long. */
CfiRow *row_flatten(const Row *row, const guint8 *expressions, const Cpu *cpu);
