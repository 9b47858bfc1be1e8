/*
 * A command or the processes of -p, with all their descendants. The kernel's side, in bpf/family.h,
 * follows forks, sums the CPU time, and reports tasks that stray from the events' cgroup.
 */
#pragma once

#include "capture/programs.h"
#include "capture/scope.h"

typedef struct Family Family;

/* What the first source's object must hold besides its own, in the form of a ProgramSet's lists. */
#define FAMILY_PROGRAMS "on_fork on_runtime "
#define FAMILY_MAPS "own_state own_cgroup "

/* `object` is the first source's. Until this returns, no task is of the family. */
Family *family_new(struct bpf_object *object, Scope *scope, GError **error);
void family_free(Family *family);

/* Call it once the events sit on a wider cgroup. */
void family_follow_scope(Family *family, const Scope *scope);
/* Ends the sums. */
void family_stop(Family *family);

/* It stays true after the process has exited, until another gets its pid. */
gboolean family_has(const Family *family, pid_t pid);
/* The sums over all CPUs. */
struct family_state family_times(const Family *family);
