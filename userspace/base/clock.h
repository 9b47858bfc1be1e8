/*
 * Clocks. Everything is ordered by the kernel's own CLOCK_MONOTONIC, which BPF and perf stamp with
 * and which no time namespace shifts. Other clocks are reached through paired readings.
 */
#pragma once

#include <glib.h>

#define MICROSECOND G_GINT64_CONSTANT(1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)

typedef struct Clocks Clocks;

Clocks *clocks_new(void);
void clocks_free(Clocks *clocks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Clocks, clocks_free)

/* The kernel's CLOCK_MONOTONIC, in nanoseconds. */
guint64 clocks_now(const Clocks *clocks);

/* Readable when the wall clock has been set; call clocks_refresh() then. */
int clocks_fd(const Clocks *clocks);

/* Takes new paired readings. Call it at least once a second. */
void clocks_refresh(Clocks *clocks);

/* What the wall clock read, in Unix nanoseconds, at a recent monotonic time. */
gint64 clocks_wall(const Clocks *clocks, guint64 time);
