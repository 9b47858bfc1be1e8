/*
 * The kernel's table of processes, which is a cache: it holds those that were sampled lately and,
 * of a process with many mappings, the ones that its stacks pass through.
 */
#pragma once

#include "collector/jit_frames.h"
#include "process/process.h"

typedef struct Roster Roster;

/* `map` is the descriptor of the `processes` map, which has room for `capacity`. */
Roster *roster_new(int map, guint capacity, JitFrames *jit);
/* Forgets the processes, which may then outlive it. */
void roster_free(Roster *roster);

/* Says that a walk has passed through this mapping. */
void roster_note(Process *process, const Mapping *mapping);

/*
 * Gives the kernel what is known of a running process, whose events have been applied up to
 * `synced`, if that differs from what it has. `runtime` may be NULL.
 */
void roster_publish(Roster *roster, Process *process, const struct runtime_entry *runtime,
		    guint64 synced);
/* Has the kernel drop this process's samples while it stays in `cgroup`. */
void roster_exclude(Roster *roster, Process *process, guint64 cgroup);
void roster_withdraw(Roster *roster, Process *process);

/* Keeps a process from being the next to make room. FALSE if the kernel does not have it. */
gboolean roster_touch(Roster *roster, Process *process);

guint roster_length(const Roster *roster);
guint64 roster_evictions(const Roster *roster);
