/* One recording, from its first sample to its last: what ends it, signals, and live progress. */
#pragma once

#include "cli/command.h"
#include "collector/collector.h"

/* Shows a session as it goes, in place of the line of progress. */
typedef struct {
	int fd; /* readable when it has work */
	/* Runs then, and several times a second. FALSE ends the sampling. */
	gboolean (*update)(void *context, guint64 now);
	/* Sampling has ended, and messages may follow. update() still runs. */
	void (*stop)(void *context);
	void *context;
} SessionDisplay;

typedef struct {
	const Target *target;
	Command *command;	       /* may be NULL */
	gint64 duration;	       /* 0 for no limit */
	const SessionDisplay *display; /* may be NULL */
} Session;

/*
 * Samples into `profile` and sets its span. When it returns TRUE all has been delivered, and
 * `status` is the one to exit with.
 */
gboolean session_run(const Session *session, Collector *collector, Profile *profile, int *status,
		     GError **error);

/* Keeps the signals that end a recording for session_run(). Call it after forking the command. */
void session_hold_signals(void);
