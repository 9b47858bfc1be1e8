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

typedef struct OpenDestination OpenDestination;

OpenDestination *destination_open(const char *path, GError **error);
/* Frees it. Unless it was finished, a file stays as it was. */
void destination_abandon(OpenDestination *out);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OpenDestination, destination_abandon)

void destination_put(OpenDestination *out, const char *data, gsize size);
/* If not, destination_finish() says whether that is a failure. */
gboolean destination_wants_more(const OpenDestination *out);
gboolean destination_finish(OpenDestination *out, GError **error);
