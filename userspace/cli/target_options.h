/* The flags that say what to profile, which mean the same under `record` and `top`. */
#pragma once

#include "capture/sampling.h"
#include "capture/target.h"
#include "cli/command.h"

#define TARGET_SYNOPSIS "(-- COMMAND... | -p PID|NAME,... | --cgroup PATH | -a)"

/* What the option parser fills in. Start from zeroes. */
typedef struct {
	char *cgroup, *user;
	GStrv pid_lists, operands;
	gboolean all;
	char **command, *command_text, *program;
	GArray *pids;
} TargetOptions;

/* A new list of entries for -p, --cgroup, -a and --user, which point into `options`. */
GOptionEntry *target_options_entries(TargetOptions *options);
void target_options_clear(TargetOptions *options);

/* Checks the values. `target` borrows from `options`. */
gboolean target_options_resolve(TargetOptions *options, Target *target, GError **error);
/* For a TARGET_COMMAND: forks the command, and gives `target` its pid. */
Command *target_options_fork(TargetOptions *options, Target *target, const Sampling *sampling,
			     CommandStreams streams, GError **error);

guint target_default_hz(const Target *target);
/* A title. Never the command line, which can hold secrets. */
char *target_options_describe(const TargetOptions *options, const Target *target);
