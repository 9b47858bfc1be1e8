/* Unwind rows for Go code, from its table of stack depths. */
#pragma once

#include "elf/go/function.h"
#include "unwind/cpu.h"

void go_describe(const GoFunction *function, const Image *image, const Cpu *cpu, RowSink *sink);

/* What a function does that its depths do not tell. */
typedef enum {
	GO_PLAIN,
	GO_VISITS_STACK, /* runs on another stack and comes back; the frame pointer leads home */
	GO_LEAVES_STACK, /* its caller may move or run elsewhere, so the stack ends here */
	GO_CLONES,
} GoConduct;

/* One function being described. */
typedef struct {
	const GoFunction *function;
	GoConduct conduct;
	Cursor code;
	const Cpu *cpu;
	RowSink *sink;
} GoSubject;

/* The row at a depth, but for the places of the frame pointer and the link register. */
Row go_row(const GoSubject *subject, gint32 depth);
void go_describe_x86_64(const GoSubject *subject);
