/* What is sampled. */
#pragma once

#include <glib.h>
#include <sys/types.h>

typedef enum {
	TARGET_COMMAND, /* one pid that has yet to exec, from that exec on, and its children */
	TARGET_PIDS,	/* running processes and their descendants, present and future */
	TARGET_CGROUP,
	TARGET_HOST,
} TargetKind;

typedef struct {
	TargetKind kind;
	const pid_t *pids;
	guint pid_count;
	const char *cgroup; /* a directory, or a path as /proc/PID/cgroup gives it */
	const char
		*command_text; /* what may name a command's runtime, such as its #! line; or NULL */
	const char *program;   /* the file that a command runs, or NULL */
} Target;

/* A command or processes, which capture/family.h follows. */
static inline gboolean target_is_family(const Target *target)
{
	return target->kind == TARGET_COMMAND || target->kind == TARGET_PIDS;
}
