/* The interpreter of DWARF's call frame instructions. */
#pragma once

#include "unwind/cpu.h"
#include "unwind/entries.h"

/* Emits an entry's rows, as far as its instructions make sense. */
void program_run(const Fde *fde, const Image *image, const Cpu *cpu, RowSink *sink);
