/*
 * A fiber's base: the code that its first function returns to. Nothing called that function, but
 * the libraries that forge its return address leave no unwind entry that says so.
 */
#pragma once

#include "elf/image.h"

/*
 * The spans of the bases that may reach into `wanted`. Each starts a byte early, where a walker
 * looks a return address up.
 */
GArray *fibers_find_bases(const Image *image, Span wanted);
/* The length of the base that starts at an address, or 0. */
gsize fibers_base_length(const Image *image, guint64 address);
