/* What a process publishes of itself in a mapping named OTEL_CTX, as OTEP 4719 lays it out. */
#pragma once

#include "process/process.h"

/* It starts as zeroes. */
typedef struct {
	char *service;		  /* its service.name, or NULL */
	GPtrArray *keys;	  /* those of its threads' attributes, by index; or NULL */
	gboolean is_other_schema; /* its threads' records are not laid out as OTEP 4947 says */
	/* The rest is private. */
	guint64 address, stamp;
	guint64 first_look, next_look;
} ProcessContext;

void process_context_clear(ProcessContext *context);

/* The address of a process's mapping, or 0. */
guint64 process_context_find(StallGuard *guard, pid_t pid, pid_t tid);

/*
 * Reads it again if that is due. The mapping gives no event, so it is looked for at ever longer
 * intervals, the first of which is `pause`.
 */
void process_context_refresh(ProcessContext *context, const Process *process, guint64 now,
			     guint64 pause);

/* Takes what a payload says. FALSE if it is malformed. */
gboolean process_context_parse(ProcessContext *context, const guint8 *payload, gsize size);
