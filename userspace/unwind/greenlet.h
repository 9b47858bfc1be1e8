/*
 * Python's greenlets all run on their thread's stack, and are copied to the heap and back. Above a
 * greenlet's first frame lie the frames of whoever started it, which may long since have returned;
 * and during a switch, the stack is partly one greenlet's and partly another's.
 */
#pragma once

#include "elf/image.h"

/* The extent of the function that holds an address; empty if that is not known. */
typedef Span FunctionAt(void *context, guint64 address);

/*
 * The spans of the functions at which a walk must therefore end: the one that calls a
 * greenlet's code, and those that switch. None, unless the file is the greenlet module.
 */
GArray *greenlet_find_roots(const Image *image, FunctionAt *function_at, void *context);
