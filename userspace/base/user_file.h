/* Reading a whole text file that the user names. It may be a pipe, or have no end. */
#pragma once

#include <glib.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Without its byte order mark. An error gives the cause, but not the path. */
char *user_file_read_text(const char *path, gsize limit, GError **error);
