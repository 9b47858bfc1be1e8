/*
 * A made-up host under the real collector. A test writes what the kernel, /proc and the workers
 * say, and moves the clock. Source 0 is CPU time, and source 1 is waits.
 */
#pragma once

#include "capture/capture.h"
#include "collector/collector.h"

#define SCRIPT_PIDS 16
#define SCRIPT_FILE_SIZE 0x10000

/* Each answer starts as ANSWER_READY. */
typedef struct {
	const char *path;
	guint32 id;
	Answer rules, symbols, lines, exports;
	const char *marker; /* what it exports, at offset 0x100; or NULL */
} ScriptedFile;

/* What /proc says of a pid now. */
typedef struct {
	gboolean is_alive;
	const char *cgroup;
	ScriptedFile *file; /* its one mapping */
	guint64 start;
	guint scans;
} ScriptedProcess;

typedef struct {
	guint64 now;
	ScriptedProcess processes[SCRIPT_PIDS];
	/* What the kernel has been told. */
	struct process_entry *entries[SCRIPT_PIDS];
	guint process_room;
	guint32 walkers;
	guint64 open_wait; /* the `since` of the one wait that goes on */
	guint debug_sheds, name_sheds;
	ReaderLimits limits;
	/* The rest is the script's own. */
	CollectorConfig config;
	Collector *collector;
	Profile *profile;
	GPtrArray *files;
	GQueue records, events;
	GHashTable *chunks;
	guint64 taken;
} Script;

extern Script script;

/* Registers a test that runs between script_start() and the freeing of all. */
void script_add_test(const char *path, void (*test)(void));
/* `script.config` and the rest may be set before this. */
void script_start(CollectorUse use);

/* It lasts until the test ends. */
ScriptedFile *script_file(const char *path);

/* Events, which take a microsecond each, and which /proc follows. */
void script_exec(pid_t pid, ScriptedFile *program, guint64 start);
void script_fork(pid_t parent, pid_t child);
void script_map(pid_t pid, ScriptedFile *file, guint64 start);
void script_exit(pid_t pid);
void script_lose_events(void);

/* A sample of one frame that the kernel has walked. Its record can be changed until the next tick.
 */
struct sample_record *script_sample(pid_t pid, guint64 address);
/* One that the kernel had no rules for. By the files' rules, that frame is the thread's entry. */
struct sample_record *script_miss(pid_t pid, guint64 address);
/* Begins a wait of the process's one thread, and ends the last that began. */
void script_wait(pid_t pid, guint64 address);
void script_wake(pid_t pid);

/* Moves the clock on, and has the collector do all that is due. */
void script_tick(guint64 elapsed);

/* A line for each delivered sample: its process, then its frames from the root, joined by ';'. */
char *script_stacks(void);
#define assert_stacks(expected) \
	do { \
		g_autofree char *stacks = script_stacks(); \
		g_assert_cmpstr(stacks, ==, expected); \
	} while (0)

/* The count with this label among all of the collector's. */
guint64 script_count(const char *label);
