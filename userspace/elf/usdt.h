/* The statically defined probes that <sys/sdt.h> lists in a file's notes. */
#pragma once

#include "elf/image.h"

/* The UsdtSite array of "provider:name", whose strings are the file's own bytes. */
GArray *usdt_sites(const Image *image, const char *probe);
