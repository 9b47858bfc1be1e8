/* The main process's end of a request to the opener or the downloader. */
#pragma once

#include "object/state.h"

/* The files that one worker has been handed for one binary, and the next that it needs. */
typedef struct {
	Need need, met;
	GByteArray *wanted; /* a Wanted, while `need` is set */
} FileNeeds;

typedef struct {
	Cause cause;
	FileIdentity identity;
	IndexKey key;
	IndexState index;
	Fd fd; /* the caller's: a handle, an fd queue, or -1 */
} FetchedFiles;

void needs_set(FileNeeds *needs, const Wanted *wanted);
/* The worker that fetches it. */
Role need_role(Need need);

/* Has the worker fetch what is needed. `key` is that of the files so far. */
gboolean fetching_start(Worker *worker, PoolJob job, const Object *object, const FileNeeds *needs,
			const IndexKey *key);
/* Reads a REPLY_FETCHED, after its type. FALSE if it is malformed. */
gboolean fetching_take(Cursor *reply, Descriptors *descriptors, FetchedFiles *files);
