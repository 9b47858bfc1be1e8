/* What this folder's files share. Nothing outside it includes this. */
#pragma once

#include "base/file_identity.h"
#include "object/entry.h"
#include "object/pool.h"

typedef struct Task Task;
typedef struct Indexing Indexing;

/* How one reader is getting on with one file. */
typedef struct {
	Task *task;	  /* NULL unless questions are open */
	guint32 worker;	  /* the serial number of the last to be asked, or 0 */
	guint32 retry_at; /* after a failure, in seconds */
	guint8 failures;
	guint8 is_doubted; /* what the worker has loaded may no longer be what is in the file */
	guint8 plain;	   /* see ASK_PLAIN */
	guint8 is_partial; /* the worker has the binary loaded without a debug file that it may have
			    */
} Reading;

/* Times are in seconds. */
typedef struct {
	IndexKey key; /* of the files that the debug reader has been given */
	IndexState state;
	guint32 first_read, retry_at;
	guint8 tries;
} IndexProgress;

struct Object {
	Objects *objects;
	guint32 id, references;
	guint32 released; /* when the last reference went, in seconds */
	guint32 counted;  /* a bit for each Cause, which counts once for a file */
	GList link;	  /* in `objects->held` or `objects->idle` */
	char *path, *build_id;
	FileFacts facts;
	Fd handle;
	Root *root;
	gboolean is_vdso, is_at_home; /* at home: it is reached from our own root */
	gboolean is_not_elf;
	GHashTable *entries;
	Reading readings[READER_COUNT];
	IndexProgress index;
};

/* Where a task waits. */
typedef enum {
	STAGE_READ,
	STAGE_OPEN,
	STAGE_DOWNLOAD,
	STAGE_PARKED, /* its file system has stalled other tasks */
	STAGE_COUNT
} Stage;

struct Objects {
	StallGuard *guard;
	Pool *pool;
	Indexing *indexing;
	EntryHeap heap;
	gsize budget;
	ReaderLimits limits;
	guint32 now; /* seconds on the monotonic clock, at the last objects_tidy() */
	guint64 counts[CAUSE_COUNT], evicted;

	GHashTable *by_record;	 /* objects in use or just out of it, by their mappings' device and
				    inode */
	GHashTable *by_identity; /* objects whose file has been seen */
	GQueue held, idle;	 /* the longest idle is first */
	Object *vdso;
	Fd home; /* our own root */
	guint32 last_id;
	guint handles, max_handles;
	GArray *forgotten; /* ids that the workers have yet to hear of */

	GQueue queues[READER_COUNT][STAGE_COUNT];
	guint tasks;
	guint fd_queues[READER_COUNT]; /* that wait for the reader */
	gboolean downloads;
	gboolean news;	   /* for objects_dispatch() to report */
	GPtrArray *handed; /* pairs of an object and an entry with a chunk of rules */
};
