/*
 * Python's greenlets all run on their thread's stack, and are copied to the heap and back. Above a
 * greenlet's first frame lie the frames of whoever started it, which may long since have returned;
 * and during a switch, the stack is partly one greenlet's and partly another's.
 */
#pragma once

#include "elf/image.h"

/*
 * An address in each of the functions at which a walk must therefore end: the one that calls a
 * greenlet's code, and those that switch. None, unless the file is the greenlet module.
 */
GArray *greenlet_find_roots(const Image *image);
