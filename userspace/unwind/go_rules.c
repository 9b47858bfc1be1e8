#include "unwind/go_rules.h"

static gboolean is_named(const GoFunction *function, const char *name)
{
	return g_str_equal(function->name, name);
}

static GoConduct conduct_of(const GoFunction *function)
{
	if (is_named(function, "runtime.clone") && function->writes_sp)
		return GO_CLONES;
	if (!function->writes_sp)
		return GO_PLAIN;
	return is_named(function, "runtime.mcall") || is_named(function, "runtime.morestack") ||
			       is_named(function, "gogo") || is_named(function, "runtime.gogo")
		       ? GO_LEAVES_STACK
		       : GO_VISITS_STACK;
}

Row go_row(const GoSubject *subject, gint32 depth)
{
	Row row = cpu_frameless_row(subject->cpu, depth);

	/* Go preserves no register but the frame pointer. */
	for (guint i = 0; i < CFI_REGISTERS; i++)
		if (subject->cpu->preserved >> i & 1 && i != subject->cpu->fp)
			row.columns[i].kind = VALUE_UNDEFINED;
	/* A signal handler makes it look as if the interrupted code had called this. */
	if (is_named(subject->function, "runtime.asyncPreempt"))
		row.kind = ROW_INTERRUPT;
	return row;
}

/* Whether an instruction loads the stack pointer, rather than moving it by a constant. */
static gboolean switches_stack(const Cpu *cpu, guint32 word)
{
	if (cpu == &cpu_arm64) /* mov sp, xN, but for the x20 of a large frame's prologue */
		return (word & 0xfffffc1f) == 0x9100001f && (word >> 5 & 31) != 20;
	return (word & 0xfc1f07ff) == 0x7c010378 || (word & 0xffe00003) == 0xe8200000; /* mr; ld */
}

static guint64 end_of_first_switch(const GoSubject *subject)
{
	Cursor code = subject->code;

	while (subject->conduct != GO_PLAIN && cursor_left(&code) > 0)
		if (switches_stack(subject->cpu, cursor_u32(&code)))
			return subject->function->span.start + cursor_offset(&code);
	return subject->function->span.end;
}

static Row switched_row(const GoSubject *subject, Row row, gint32 depth)
{
	if (subject->conduct != GO_VISITS_STACK)
		row.kind = ROW_ENTRY;
	else if (subject->cpu == &cpu_arm64 && depth > 0)
		row.cfa = value_in_register(subject->cpu->fp, depth + 8);
	else
		row.cfa.kind = VALUE_UNDEFINED;
	return row;
}

/* Before it feigns a call, the signal handler pushes the link register in a frame of least size. */
static void undo_feigned_call(const Cpu *cpu, Row *row)
{
	Value *link = &row->columns[cpu->return_column];

	row->columns[COLUMN_PC] = link->kind ? *link : value_in_register(cpu->return_column, 0);
	row->return_column = COLUMN_PC;
	*link = value_at_cfa(0);
	row->columns[cpu->sp] = (Value){.kind = VALUE_CFA, .operand = cpu == &cpu_arm64 ? 16 : 32};
}

/* A frame has the link register at its bottom and, on arm64, the frame pointer just below that. */
static void describe_with_link(const GoSubject *subject)
{
	const Cpu *cpu = subject->cpu;
	guint64 switched = end_of_first_switch(subject);
	gboolean has_frame = FALSE;

	for (GoRuns runs = subject->function->depths; go_runs_next(&runs);) {
		Row row = go_row(subject, runs.value);
		Span span = runs.span;

		if (runs.value < 0)
			row.cfa.kind = VALUE_UNDEFINED;
		if (runs.value > 0)
			row.columns[cpu->return_column] = value_at_cfa(-runs.value);
		if (row.kind == ROW_INTERRUPT)
			undo_feigned_call(cpu, &row);
		if (runs.value > 0) {
			/* The instruction after the one that makes the frame saves it. */
			if (!has_frame) {
				row_emit(subject->sink, (Span){span.start, span.start + 4}, &row,
					 NULL);
				span.start += 4;
			}
			row.columns[cpu->fp] = cpu == &cpu_arm64 ? value_at_cfa(-runs.value - 8)
								 : (Value){.kind = VALUE_UNDEFINED};
			has_frame = TRUE;
		}
		/* A run's last instruction takes the frame down, back on the first stack. */
		Span away = {MAX(span.start, switched), span.end};
		Row away_row = switched_row(subject, row, runs.value);

		if (subject->conduct == GO_VISITS_STACK)
			away.end -= 4;
		row_emit(subject->sink, (Span){span.start, MIN(away.start, span.end)}, &row, NULL);
		row_emit(subject->sink, away, &away_row, NULL);
		row_emit(subject->sink, (Span){MAX(away.start, away.end), span.end}, &row, NULL);
	}
}

void go_describe(const GoFunction *function, const Image *image, const Cpu *cpu, RowSink *sink)
{
	Cursor code = image_at(image, function->span.start);
	GoSubject subject = {function, conduct_of(function), .cpu = cpu, .sink = sink};

	subject.code = cursor_slice(&code, function->span.end - function->span.start);
	/* The runtime stops at the signal handler, but we can step the kernel's frame. */
	if (function->is_top && !is_named(function, "runtime.sigtramp"))
		row_emit(sink, function->span, &(Row){.kind = ROW_ENTRY}, NULL);
	else if (cpu->has_link)
		describe_with_link(&subject);
	else
		go_describe_x86_64(&subject);
}
