/* Go's frames on x86-64: the return address, then the frame pointer if there is a frame at all. */
#include "unwind/go_rules.h"
#include "unwind/x86_decode.h"

#define VFORK_RETURN_REGISTER 12

/* Where the prologue has got that far; G_MAXUINT64 in a function that has none. */
typedef struct {
	guint64 fp_saved, fp_set;
} Prologue;

static X86Instruction decode_at(const GoSubject *subject, guint64 address)
{
	Cursor code = subject->code;

	cursor_seek(&code, address - subject->function->span.start);
	return x86_decode(code);
}

/* Since Go 1.21 a frame starts with a push. Before, it was made first and then filled. */
static Prologue find_prologue(const GoSubject *subject)
{
	GoRuns runs = subject->function->depths;

	while (go_runs_next(&runs)) {
		if (runs.value == 0)
			continue;
		guint64 address = runs.span.start;
		X86Instruction next = decode_at(subject, address);

		if (next.operation == X86_STORE && next.reg == X86_RBP && next.base == X86_RSP &&
		    next.number == runs.value - 8) {
			address += next.length;
			next = decode_at(subject, address);
		}
		if (next.operation == X86_SET && next.reg == X86_RBP && next.base == X86_RSP &&
		    next.number == runs.value - 8)
			return (Prologue){address, address + next.length};
		break;
	}
	return (Prologue){G_MAXUINT64, G_MAXUINT64};
}

static Row row_at(const GoSubject *subject, const Prologue *prologue, guint64 address, gint32 depth)
{
	Row row = go_row(subject, depth);

	if (depth > 0 && address >= prologue->fp_saved)
		row.columns[X86_RBP] = value_at_cfa(-16);
	/* Around vfork, whose child would overwrite it on the stack. */
	if (depth < 0)
		row.columns[row.return_column] = value_in_register(VFORK_RETURN_REGISTER, 0);
	return row;
}

static void describe_plain(const GoSubject *subject, const Prologue *prologue)
{
	for (GoRuns runs = subject->function->depths; go_runs_next(&runs);) {
		guint64 middle = span_has(runs.span, prologue->fp_saved) ? prologue->fp_saved
									 : runs.span.end;
		Row before = row_at(subject, prologue, runs.span.start, runs.value);
		Row after = row_at(subject, prologue, middle, runs.value);

		row_emit(subject->sink, (Span){runs.span.start, middle}, &before, NULL);
		row_emit(subject->sink, (Span){middle, runs.span.end}, &after, NULL);
	}
}

/* What the instructions so far have done, read from top to bottom. */
typedef struct {
	gboolean has_switched, has_cloned, has_returned;
	gboolean has_reloaded_fp;
	gint64 fp_distance; /* from the CFA, once the function has set the frame pointer; or 0 */
} Progress;

static void advance(Progress *progress, const X86Instruction *instruction, gint32 depth,
		    gboolean changes_depth)
{
	/* Up to Go 1.15, calls to the vDSO keep the old stack pointer there. */
	if (instruction->operation == X86_SET && instruction->reg == X86_RBP &&
	    instruction->base == X86_RSP && !progress->has_switched)
		progress->fp_distance = (gint64)depth + 8 - instruction->number;
	if (instruction->written >> X86_RSP & 1 && !changes_depth)
		progress->has_switched = TRUE;
	if (instruction->operation == X86_SYSCALL)
		progress->has_cloned = TRUE;
	if (instruction->operation == X86_RETURN)
		*progress = (Progress){.has_returned = TRUE, .fp_distance = progress->fp_distance};
	progress->has_reloaded_fp = instruction->operation == X86_LOAD &&
				    instruction->reg == X86_RBP && instruction->base == X86_RSP;
}

/*
 * Before Go 1.21, systemstack and asmcgocall made no frame. The frame pointer is then their
 * caller's, so the walk goes on from that caller's own caller.
 */
static void amend(Row *row, GoConduct conduct, const Progress *progress, gboolean has_frame)
{
	if (conduct == GO_CLONES) {
		if (progress->has_returned || progress->has_cloned)
			row->kind = progress->has_returned ? ROW_ENTRY : ROW_CLONE;
	} else if (conduct == GO_LEAVES_STACK) {
		if (progress->has_switched)
			row->kind = ROW_ENTRY;
	} else if ((has_frame || progress->has_switched) && !progress->has_reloaded_fp) {
		row->cfa = value_in_register(X86_RBP, progress->fp_distance ?: 16);
		row->columns[X86_RBP] = progress->fp_distance == 8
						? (Value){.kind = VALUE_UNDEFINED}
						: value_at_cfa(-16);
	}
}

static void describe_switching(const GoSubject *subject, const Prologue *prologue)
{
	guint64 address = subject->function->span.start;
	guint64 end = MIN(subject->function->span.end, subject->sink->wanted.end);
	Progress progress = {0};

	for (GoRuns runs = subject->function->depths; go_runs_next(&runs);) {
		while (address < MIN(runs.span.end, end)) {
			X86Instruction instruction = decode_at(subject, address);
			Span span = {address, address + instruction.length};
			Row row = row_at(subject, prologue, address, runs.value);

			if (instruction.operation != X86_RETURN ||
			    subject->conduct != GO_VISITS_STACK)
				amend(&row, subject->conduct, &progress,
				      runs.value > 0 && address >= prologue->fp_set);
			row_emit(subject->sink, span, &row, NULL);
			advance(&progress, &instruction, runs.value, span.end == runs.span.end);
			address = span.end;
		}
	}
}

void go_describe_x86_64(const GoSubject *subject)
{
	Prologue prologue = find_prologue(subject);

	if (subject->conduct == GO_PLAIN)
		describe_plain(subject, &prologue);
	else
		describe_switching(subject, &prologue);
}
