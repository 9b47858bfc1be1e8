/* Answers that take time, made on threads that exist only while there is work. */
#pragma once

#include "agent/budget.h"
#include "serve/handover.h"
#include "serve/http.h"

typedef struct Jobs Jobs;

typedef struct {
	/*
	 * Runs on another thread, and returns the body or an error. `cancel` is set, atomically,
	 * when nobody waits any more, or the jobs take too much memory. With neither a body nor an
	 * error, the answer was too large.
	 */
	GBytes *(*make)(void *data, const gint *cancel, GError **error);
	void *data;
	GDestroyNotify free;
	const char *type;
	/* Of a good answer: names and values in turn. make() may add to them. Shared; may be NULL.
	 */
	GPtrArray *headers;
	/*
	 * If set, and the client can take an answer in pieces, this gets what make() may give them
	 * to. The headers must be complete by the first, and the body is the rest.
	 */
	Handover **handover;
} Work;

/* At most `width` jobs run at once. */
Jobs *jobs_new(struct event_base *base, Budget *budget, guint width, GError **error);
/* Waits for the jobs that run. Their exchanges must be gone already. */
void jobs_free(Jobs *jobs);

/* If too many jobs wait, answers 503 and returns TRUE. */
gboolean jobs_turn_away(const Jobs *jobs, Exchange *exchange);
/* Takes over the work's data, and answers the exchange in due course. */
void jobs_add(Jobs *jobs, Exchange *exchange, const Work *work);
