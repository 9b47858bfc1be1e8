/* MiniDebugInfo: the stripped symbols, as an xz-compressed ELF file in .gnu_debugdata. */
#pragma once

#include "elf/image.h"

gboolean mini_debug_exists(const Image *image);
/* NULL if there is none. If it cannot be read, `cause` is set too. */
Image *mini_debug_open(const Image *image, Cause *cause);
