/*
 * Writing a file as root, in folders that others may control. A file is replaced atomically and,
 * under sudo, given to the invoking user. Root follows another user's symbolic link only into a
 * folder of that user's. Devices and FIFOs are written in place. "-" is standard output.
 */
#pragma once

#include <glib.h>

typedef enum {
	DESTINATION_FILE,
	DESTINATION_STREAM,
	DESTINATION_STDOUT,
} DestinationKind;

/* Changes nothing and leaves nothing behind. */
gboolean destination_check(const char *path, DestinationKind *kind, GError **error);

gboolean destination_write(const char *path, GBytes *bytes, GError **error);
