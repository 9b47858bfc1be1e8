/* For CPUs whose instructions are 32-bit words: the gaps hold stubs that are known by pattern. */
#pragma once

#include "unwind/cpu.h"

/* How many bytes at the cursor are zeros or `nop`s. */
gsize words_padding(Cursor code, guint32 nop);

typedef struct {
	/* Emits the stub that starts at an address and returns its length, or returns 0. */
	gsize (*stub)(const Gap *gap, guint64 address, RowSink *sink);
	gboolean (*returns)(guint32 word);
	/* Whether the next instruction is never run from this one. */
	gboolean (*jumps)(guint32 word);
} WordPatterns;

/* Describes stubs, signal trampolines and entry code. */
void words_describe_gap(const Cpu *cpu, const WordPatterns *patterns, const Gap *gap,
			RowSink *sink);
