#include "unwind/cpu.h"

const Cpu *cpu_of(guint16 machine)
{
	switch (machine) {
	case EM_X86_64:
		return &cpu_x86_64;
	case EM_AARCH64:
		return &cpu_arm64;
	case EM_PPC64:
		return &cpu_ppc64le;
	default:
		return NULL;
	}
}

Row cpu_frameless_row(const Cpu *cpu, gint32 depth)
{
	Row row = {.return_column = cpu->return_column, .cfa = value_in_register(cpu->sp, depth)};

	if (!cpu->has_link) {
		row.cfa.operand += 8;
		row.columns[row.return_column] = value_at_cfa(-8);
	}
	return row;
}

void cpu_emit_signal(const Cpu *cpu, Span span, RowSink *sink)
{
	Row row = {
		.kind = ROW_SIGNAL,
		.return_column = COLUMN_PC,
		.cfa = value_in_register(cpu->sp, 0),
	};

	cpu->signal_row(&row);
	row_emit(sink, span, &row, NULL);
}
