#include "object/go/rules.h"

void go_describe(const GoFunction *function, const Image *image, const Cpu *cpu, RowSink *sink)
{
	(void)image;
	for (GoRuns runs = function->depths; go_runs_next(&runs);) {
		Row row = cpu_frameless_row(cpu, runs.value);

		row.kind = function->is_top ? ROW_ENTRY : ROW_CALL;
		row_emit(sink, runs.span, &row, NULL);
	}
}
