/* Reading a whole file that the user names. It may be a pipe, or have no end. */
#pragma once

#include <glib.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* A NULL path is standard input. An error gives the cause, but not the path. */
GBytes *user_file_read(const char *path, gsize limit, GError **error);

/* The same for text, which comes without its byte order mark. */
char *user_file_read_text(const char *path, gsize limit, GError **error);
