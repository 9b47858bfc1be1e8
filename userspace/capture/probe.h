/*
 * Uprobes, USDT probes and tracepoints. The kernel runs their programs for every task that gets
 * there, whatever perf event they hang on, so the program itself keeps to the target.
 */
#pragma once

#include "capture/event_spec.h"
#include "capture/hooks.h"
#include "capture/scope.h"

/* Adds to a program set that has the rate. */
gboolean probe_plan(const EventSpec *spec, const Scope *scope, ProgramSet *program_set,
		    GError **error);

/* Tells the programs the scope's cgroup, if it is one. */
gboolean probe_confine(const Scope *scope, const Hooks *hooks, GError **error);
/* Attaches the loaded programs, or if they are attached, follows a cgroup that was made anew. */
gboolean probe_start(const EventSpec *spec, const Scope *scope, Hooks *hooks, GError **error);

/* Hits for which the kernel did not run the program, as it was running on that CPU already. */
guint64 probe_missed(const EventSpec *spec, const Hooks *hooks);
