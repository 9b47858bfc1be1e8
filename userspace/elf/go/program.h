/* What a Go program's file says of its runtime, with or without symbols. */
#pragma once

#include "elf/image.h"

/* FALSE, quickly, if it is not one. */
gboolean go_program_read(const Image *image, GoProgram *program);
