/* What the opener and the downloader share: taking a request for files, and replying with them. */
#pragma once

#include "base/file_identity.h"
#include "worker/worker.h"

typedef struct {
	Wanted wanted;
	FileFacts facts;
	IndexKey key;
	const char *path;
	int root, handle; /* borrowed, or -1 */

	Descriptors found;
	IndexState index;
	gboolean is_rewritten; /* its path leads to the binary's inode, with other contents */
	Cause cause;	       /* of a failure, or of a loss on the way */
} Fetch;

/* Serves requests. `find` fills in what it found, and may fill in the identity. */
void fetch_serve(void (*find)(Fetch *fetch));
