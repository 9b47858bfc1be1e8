/* gzip, in memory. input.h reads it. */
#pragma once

#include <glib.h>

/* The same bytes always give the same result. */
GBytes *gzip_compress(GBytes *bytes);
