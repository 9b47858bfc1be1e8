/* Where a file's symbols say that functions start. */
#pragma once

#include "elf/image.h"

/* A set of addresses, each as a pointer. */
GHashTable *starts_read(const Image *image);
