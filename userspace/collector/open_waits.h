/*
 * The waits that have begun and not ended. Each holds its stack, as a Pending, and adds to that
 * one's weight as time passes.
 */
#pragma once

#include "base/clock.h"
#include "capture/capture.h"
#include "collector/pending.h"

typedef struct OpenWaits OpenWaits;

typedef struct {
	WaitTaker found; /* which is to call open_waits_begin() in turn */
	/* The sample has more weight, or is no longer open. */
	void (*changed)(void *context, Pending *pending);
	void *context;
} WaitObserver;

/* Waits that began earlier count from now. */
OpenWaits *open_waits_new(const Capture *capture, const Clocks *clocks, WaitObserver observer);
/* Frees the samples that are parked. The others must outlive this. */
void open_waits_free(OpenWaits *waits);

/* The sample must not be freed for as long as it is open. */
void open_waits_begin(OpenWaits *waits, Pending *pending);
void open_waits_end(OpenWaits *waits, const struct wait_end_record *record);

/* Call it about once a second, after draining the ring. */
void open_waits_sweep(OpenWaits *waits);
/* Ends them all. */
void open_waits_stop(OpenWaits *waits, guint64 time);

/* How many were dropped whole, since the news of their end was lost. */
guint64 open_waits_unended(const OpenWaits *waits);
