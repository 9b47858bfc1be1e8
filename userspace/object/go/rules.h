/* Unwind rows for Go code, from its table of stack depths. */
#pragma once

#include "object/go/function.h"
#include "object/unwind/cpu.h"

void go_describe(const GoFunction *function, const Image *image, const Cpu *cpu, RowSink *sink);
