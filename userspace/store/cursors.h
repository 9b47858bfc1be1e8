/* Named window numbers that outlive the process: the next that each destination will read. */
#pragma once

#include <glib.h>

/* 0 if none was saved. A name may be any text, and only its hash reaches the disk. */
guint64 store_cursor_load(const char *directory, const char *name);

/* Atomic, and on disk when it returns. One name belongs to one thread. */
gboolean store_cursor_save(const char *directory, const char *name, guint64 number, GError **error);

/* The highest number that any cursor holds, or 0. */
guint64 store_cursors_highest(const char *directory);
