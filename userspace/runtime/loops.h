/*
 * Finds the native frames of an interpreter's loop that lie outside its symbol. The compiler moves
 * the loop's rarer paths elsewhere, and a stripped file does not say where. They are known by the
 * size of their frame, and by who called them.
 */
#pragma once

#include "runtime/interleave.h"

#define LOOP_CALL_SITES 16

/* What has been seen of one process's loop. It starts as zeroes. */
typedef struct {
	guint64 frame_size, call_sites[LOOP_CALL_SITES];
	guint call_site_count;
} LoopFinder;

/* Learns from the frames that have `is_loop`, sets it in others of `code`, and counts them all. */
guint loop_finder_mark(LoopFinder *finder, AddressRange code, StackFrame *natives, guint length);

/*
 * Each of the ScriptCalls has the number of its run as its anchor, from 0 at the leaf, and gets the
 * stack pointer of that run's frame among `loops`.
 */
void loops_anchor_calls(GArray *calls, guint runs, const GArray *loops, gboolean is_whole);
