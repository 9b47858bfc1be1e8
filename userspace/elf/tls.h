/* Finds thread-local variables by their relocations. */
#pragma once

#include "elf/image.h"

/* One that the file defines and exports. */
gboolean tls_find_export(const Image *image, const char *name, TlsSymbol *found);
