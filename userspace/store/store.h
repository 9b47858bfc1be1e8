/*
 * The writing side of the store: a folder of SQLite files that hold closed windows of samples.
 * Windows are numbered from 1, and no number is ever stored twice; a window that is lost leaves a
 * gap. A thread of the store's own does all the writing. Every call may come from any thread, and
 * only store_open(), store_flush() and store_close() wait for the disk.
 */
#pragma once

#include "base/counter.h"
#include "profile/merge.h"

#define STORE_DEFAULT_DIRECTORY "/var/lib/smolder"
#define STORE_DEFAULT_AGE (G_GINT64_CONSTANT(1000000000) * 7 * 24 * 3600)
#define STORE_DEFAULT_BYTES G_GUINT64_CONSTANT(1000000000)
#define STORE_DEFAULT_DICTIONARY_BYTES (5U << 20)

/* A query merges each file's stacks anew, so a larger host does well to have fewer files. */
#define STORE_DICTIONARY_BYTES_PER_CPU (1U << 20)

typedef struct Store Store;

typedef struct {
	const char *directory;
	gint64 max_age;		/* nanoseconds, or 0 for no limit */
	guint64 max_bytes;	/* or 0 for no limit */
	gsize dictionary_bytes; /* memory for one file's stacks and names, or 0 for the default */
	/* Something that the user should hear. May be NULL. Called from the store's thread too. */
	void (*notice)(void *context, const char *message);
	void *context;
} StoreConfig;

/* Makes the folder (mode 0700) if need be, and locks it against a second writer. */
Store *store_open(const StoreConfig *config, GError **error);
/* Writes what is queued first. */
void store_close(Store *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Store, store_close)

const char *store_directory(const Store *store);

/*
 * Takes over a PROFILE_TIMED profile whose span is set, and returns its number. Hand over empty
 * windows too: they tell an idle host from a stopped agent.
 */
guint64 store_append(Store *store, Profile *window);

/* Memory is short: the current file ends once its dictionary has half of the usual size. */
void store_shed(Store *store);

/* Waits until the queue is empty, or writing has failed. Returns whether it is empty. */
gboolean store_flush(Store *store);

/*
 * Adds the selected samples of the windows that still wait in memory to `target`, moves the start
 * of its span back to theirs, and returns the number below which all others lie: give that as
 * StoreQuery.before. A caller that also copies its open window before its next store_append() sees
 * every sample exactly once.
 */
guint64 store_copy_queued(Store *store, const Selection *selection, Profile *target);

/* A new non-blocking eventfd, which the store owns and signals after each window is on disk. */
int store_watch(Store *store, GError **error);

#define STORE_LOSSES(X) \
	X(STORE_LOST_DISK_FULL, "disk_full", "The disk was full for too long") \
	X(STORE_LOST_WRITE_FAILED, "write_failed", "Writing failed for too long") \
	X(STORE_LOST_QUEUE_FULL, "store_queue_full", "The disk was slower than the samples") \
	X(STORE_LOST_TOO_LARGE, "window_too_large", "A window was over the store's limit")

enum {
	STORE_LOSSES(COUNTER_ID) STORE_LOSS_COUNT
};

typedef struct {
	guint64 committed;	  /* the number of the newest window on disk, or 0 */
	guint64 windows, samples; /* written since store_open() */
	guint64 lost_windows;
	guint64 lost[STORE_LOSS_COUNT]; /* samples, by cause */
	guint64 bytes;
	guint files, damaged_files, queued;
	char problem[256]; /* "", or why nothing can be written now */
} StoreStats;

StoreStats store_stats(Store *store);
/* A view of `stats->lost`. */
Counters store_losses(const StoreStats *stats);
