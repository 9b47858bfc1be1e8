/* The evaluator of the DWARF expressions in call frame information. */
#pragma once

#include "unwind/cpu.h"

/* The frame that an expression looks at. */
typedef struct {
	const Cpu *cpu;
	const CfiRegisters *registers;
	CfiRead *read;
	void *context;
} ExpressionFrame;

/* FALSE if the column's value is not known. */
gboolean expression_register(const ExpressionFrame *frame, guint column, guint64 *value);
/* `first` starts on the stack unless it is NULL. Fails rather than run for long. */
gboolean expression_evaluate(const ExpressionFrame *frame, Cursor code, const guint64 *first,
			     guint64 *result);
