/* Reads the frames of a thread that fell asleep before sampling began, which the kernel cannot. */
#pragma once

#include "runtime/python/layout.h"

/*
 * The side words that the walker would give for the thread whose stack pointer is `sp`. That thread
 * must be one that runs Python code. The caller must check afterwards that it has not woken.
 */
GArray *python_sleeper_words(const struct python_layout *layout, guint64 bias, const Memory *memory,
			     guint64 sp);
