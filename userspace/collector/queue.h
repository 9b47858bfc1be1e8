/*
 * The only owner of a sample in flight. It takes each through the stages as far as it can go, and
 * keeps one that must wait, within the policy's bounds of time and memory.
 */
#pragma once

#include "collector/emit.h"
#include "collector/gauges.h"

typedef struct Queue Queue;

/* Borrows both. */
Queue *queue_new(const Services *services, Emitter *emitter);
void queue_free(Queue *queue);

/* Takes one record from the ring. `context` is the queue. */
void queue_take(void *context, const void *record, gsize size);

/* Tries again the samples that wait for their process or for rules. */
void queue_resume_walks(Queue *queue);
/* Asks for the names of the samples that have been walked since it was last called. */
void queue_ask_names(Queue *queue);
/* Likewise, and tries again those that wait for names. */
void queue_resume_names(Queue *queue);
/* Delivers all of them as they are. */
void queue_hurry(Queue *queue);

/* Finds the processes that have a source of `alloc` and `heap`, and probes or reads them. */
void queue_read_heaps(Queue *queue, gboolean is_tick);
void queue_read_last_heaps(Queue *queue);
/* Reads and thins the live sets of memory, and delivers the snapshots that are due. */
void queue_tick_gauges(Queue *queue);
/* Finds waits that have no stack yet, and delivers the time of the long ones so far. */
void queue_sweep(Queue *queue);
/* Samples Go's parked goroutines, when the descriptor is readable. That is -1 if it never will be.
 */
int queue_parked_fd(const Queue *queue);
void queue_look_at_parked(Queue *queue);
/* Before sampling stops: finds all the waits that the last sweep left for later. */
void queue_finish_sweep(Queue *queue);
/* Delivers the time so far of every wait that goes on. */
void queue_charge_waits(Queue *queue);
void queue_preview_waits(Queue *queue, guint64 now);
/* Sampling stopped at `time`, and the ring has been drained. */
void queue_stop(Queue *queue, guint64 time);

/* The time of the oldest sample, or of the oldest that is not walked; `time` if that is earlier. */
guint64 queue_oldest(const Queue *queue, guint64 time);
guint64 queue_oldest_unwalked(const Queue *queue, guint64 time);

typedef struct {
	guint64 excluded, unended; /* of the configured sources' samples */
	guint64 found;		   /* waits that did not come through the ring */
	guint64 hurried;	   /* as too many were waiting */
	guint64 idle; /* waits of Go's threads that had nothing to run, which are left out */
	GaugeCounts gauges;
} QueueCounts;

QueueCounts queue_counts(const Queue *queue);
