/* The places where x86-64 toolchains and C libraries are known to write wrong CFI. */
#pragma once

#include "unwind/cpu.h"

/* As Cpu.emit_corrected. */
void x86_emit_corrected(const Image *image, Span span, const Row *row, const guint8 *expressions,
			RowSink *sink);
