/* Durations and sizes as people write them. A parser's failure is a usage error. */
#pragma once

#include <glib.h>

/* "10s", "1.5h", "1h30m", "7 days", or a bare number of seconds. Never negative. */
gboolean duration_parse(const char *text, gint64 *nanoseconds, GError **error);
/* The same with no bare number: to take "90" for seconds would delete months of history. */
gboolean retention_parse(const char *text, gint64 *nanoseconds, GError **error);
/* "900ms", "1.5s", "1h30m", "7d": rounded for reading. */
char *duration_format(gint64 nanoseconds);

/* "1GB" and "1G" are powers of 1000, "1GiB" and "1Gi" of 1024; a bare number is bytes. */
gboolean size_parse(const char *text, guint64 *bytes, GError **error);
char *size_format(guint64 bytes);
