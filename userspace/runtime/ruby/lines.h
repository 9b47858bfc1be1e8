/* The lines of a Ruby instruction sequence. Positions count its words. */
#pragma once

#include "runtime/memory.h"

typedef struct {
	guint32 position, line;
} RubyLine;

/* Where each line starts, in order. It starts as zeroes. */
typedef struct {
	RubyLine *starts;
	guint count;
} RubyLines;

/* `address` is that of a body's insns_info. They stay empty if that cannot be read. */
void ruby_lines_read(RubyLines *lines, const Memory *memory, guint64 address, guint32 code_size);
void ruby_lines_clear(RubyLines *lines);

static inline gsize ruby_lines_size(const RubyLines *lines)
{
	return lines->count * sizeof(RubyLine);
}

/* `position` is a frame's, which is past the instruction that it runs. 0 if it is not known. */
guint32 ruby_line_at(const RubyLines *lines, guint32 position);
