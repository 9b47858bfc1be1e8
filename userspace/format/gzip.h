/* gzip, in memory. */
#pragma once

#include <glib.h>

/* The same bytes always give the same result. */
GBytes *gzip_compress(GBytes *bytes);

gboolean gzip_has_magic(GBytes *bytes);
/* Fails as soon as the result passes `limit` bytes. */
GBytes *gzip_expand(GBytes *bytes, gsize limit, GError **error);
