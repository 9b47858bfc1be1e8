/* What an ELF file says of where its debug information is. */
#pragma once

#include "elf/image.h"

/* Whether it is UPX's stub, around a compressed program. */
gboolean image_is_packed(const Image *image);

gboolean image_has_dwarf(const Image *image);
/* The base name in .gnu_debuglink, or "". */
const char *image_debug_link(const Image *image, guint32 *crc);
/* The path in .gnu_debugaltlink, or NULL. The caller frees `build_id`. */
const char *image_shared_link(const Image *image, char **build_id);
