/*
 * Finds the language runtimes of processes, and holds their readers to one budget of memory. A file
 * is recognised when it is mapped, once, by the symbols that it exports.
 */
#pragma once

#include "base/notices.h"
#include "runtime/runtime.h"

typedef struct RuntimeFinder RuntimeFinder;

/* `names` are the runtimes to look for, or NULL for all. It outlives every process. */
RuntimeFinder *runtime_finder_new(char **names, gsize budget, Notices *notices, GError **error);
void runtime_finder_free(RuntimeFinder *finder);

gboolean runtime_finder_wants(const RuntimeFinder *finder, enum runtime_kind kind);
/* Sets of runtimes have a bit for each kind. These are the ones whose files have been mapped. */
guint32 runtime_finder_seen(const RuntimeFinder *finder);
/* Those that are looked for and whose names are in a command line or a path: a hint, no more. */
guint32 runtime_finder_guess(const RuntimeFinder *finder, const char *text);

/* Keeps to the budget, and drops names that have long been unused. */
void runtime_finder_tidy(RuntimeFinder *finder, guint64 now);
/* Gives back memory, at the cost of reading names again. */
void runtime_finder_shed(RuntimeFinder *finder, guint64 now);

/* One runtime in one process. */
typedef struct {
	const Runtime *runtime;
	RuntimeSubject subject;
	Symbol marker;
	Attach progress;
	struct runtime_entry entry; /* once it is ATTACH_DONE */
	void *state;
	/* The rest is the finder's. */
	RuntimeFinder *finder;
	guint64 first_try, next_try;
	GList link;
	gsize size;
	gboolean has_read_stalled; /* so its caches may hold what failed reads left */
} ProcessRuntime;

/* It starts as zeroes. */
typedef struct {
	ProcessRuntime *each[PROCESS_RUNTIMES]; /* in the order of their kinds */
	guint count;
	guint64 loader_slot;
	GQueue files; /* the Objects that may be runtimes, and have yet to be looked at */
	guint64 next_try;
} ProcessRuntimes;

void process_runtimes_clear(ProcessRuntimes *runtimes);
void process_runtimes_inherit(ProcessRuntimes *child, const ProcessRuntimes *parent);

/* Says that a process has mapped a file. TRUE if that may be an urgent runtime. */
gboolean runtime_finder_note_file(RuntimeFinder *finder, ProcessRuntimes *runtimes,
				  const Mapping *mapping);

typedef struct {
	gboolean is_pending;	/* an answer about a file is awaited */
	gboolean is_unattached; /* an urgent runtime was found that had yet to be attached */
	gboolean is_starting;	/* an urgent runtime has yet to set itself up */
	gboolean has_news;	/* a runtime has just been attached, or its entry has changed */
} RuntimeSearch;

typedef enum {
	SEARCH_FILES,  /* reads nothing of the process */
	SEARCH_URGENT, /* attaches the urgent runtimes */
	SEARCH_ALL,
} SearchDepth;

RuntimeSearch runtime_finder_search(RuntimeFinder *finder, Process *process,
				    ProcessRuntimes *runtimes, SearchDepth depth, guint64 now);

/* Whether a runtime of this kind is attached; pending while that has yet to show. */
Answer process_runtimes_has(const ProcessRuntimes *runtimes, enum runtime_kind kind);
/* Fills in those that are attached, and zeroes after them. */
void process_runtimes_entries(const ProcessRuntimes *runtimes,
			      struct runtime_entry entries[PROCESS_RUNTIMES]);

/* Has an attached runtime read a sample. TRUE if its entry has changed. */
gboolean process_runtime_read(ProcessRuntime *runtime, RuntimeSample *sample, RuntimeStack *stack);
