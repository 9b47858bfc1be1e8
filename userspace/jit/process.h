/*
 * The generated code of one program in one process: what its jitdump, its perf map and its probes
 * say, and what it had from its parent. Only jit_process_read() blocks, or may be on another
 * thread.
 */
#pragma once

#include "base/clock.h"
#include "base/root.h"
#include "bpf/perf_map_types.h"
#include "jit/shared.h"
#include "object/object.h"

typedef struct JitProcess JitProcess;

/* The program began no earlier than `since`. It takes a reference to `shared`, a GRcBox. */
JitProcess *jit_process_new(JitShared *shared, pid_t pid, guint64 since);
JitProcess *jit_process_ref(JitProcess *process);
void jit_process_unref(JitProcess *process);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JitProcess, jit_process_unref)

/* Learns from /proc where the perf map would be, unless that is known. `root` may be NULL. */
void jit_process_identify(JitProcess *process, Root *root);
/* The process was forked at its `since`, with a copy of the parent's code. */
void jit_process_inherit(JitProcess *process, JitProcess *parent);
/* Gives a `since` to one that was made with 0. */
void jit_process_date(JitProcess *process, guint64 since);
void jit_process_end(JitProcess *process, guint64 time);

/* A runtime maps its jitdump as a signal to profilers. */
gboolean jit_is_dump_path(const char *path);
void jit_process_map_dump(JitProcess *process, const char *path, guint64 start, guint64 end,
			  guint64 inode);

/* Learns from a sample which file the process holds, and how long it is. */
void jit_process_note_version(JitProcess *process, guint64 time,
			      const struct perf_map_version *version);

/* Takes code that a probe reported, whose `version` is the time. */
void jit_process_add_code(JitProcess *process, JitCode *code);

typedef struct {
	guint64 address, time, now;
	struct perf_map_version version; /* the sample's; zeros if it has none */
	gboolean hurry;			 /* give the best that is known, and never be pending */
	gboolean brief;			 /* wait for files to be read, but not for their writers */
} JitQuery;

/*
 * The code at an address at a time, as a new reference. `cause` tells why there is none, or why it
 * is in doubt. A pending question is to be asked again after a read, and a few times a second.
 */
Answer jit_process_find(JitProcess *process, const JitQuery *query, JitCode **code,
			JitCause *cause);

/* Whether it has been seen to have a perf map or a jitdump, or to inherit one. */
gboolean jit_process_writes_names(JitProcess *process);
/* Whether its jitdump has unwind rules, or has not yet shown that it has none. */
gboolean jit_process_may_have_rules(JitProcess *process);

/* The rest is for jit.c. */

/* Whether a read is due. If so, jit_process_read() and then jit_process_end_read() must follow. */
gboolean jit_process_begin_read(JitProcess *process, guint64 now);
void jit_process_read(JitProcess *process, Clocks *clocks);
void jit_process_end_read(JitProcess *process, guint64 now, guint64 cpu_time);

/* The file with this inotify watch has been written. */
void jit_process_notify(JitProcess *process, int watch);

/* Call it on children before their parents. No sample before `time` is left. */
void jit_process_settle(JitProcess *process, guint64 time);
/* Forgets code that was last asked for before `time`; with `for_good`, also that from probes. */
void jit_process_evict(JitProcess *process, guint64 time, gboolean for_good);
