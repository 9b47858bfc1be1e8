/*
 * Clocks. Everything is ordered by the kernel's own CLOCK_MONOTONIC, which BPF and perf stamp with
 * and which no time namespace shifts. Other clocks are reached through paired readings.
 */
#pragma once

#include <glib.h>
#include <time.h>

#define MICROSECOND G_GINT64_CONSTANT(1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)

typedef struct Clocks Clocks;

Clocks *clocks_new(void);
/* The readings so far, for another thread to convert with. It has no descriptor. */
Clocks *clocks_copy(const Clocks *clocks);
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
/*
 * The same for a sample that also read CLOCK_TAI, or has 0 for it. That puts it on the right side
 * of a step, however late the step was noticed.
 */
gint64 clocks_wall_by_tai(const Clocks *clocks, guint64 time, guint64 tai);

/* How far a time namespace's clocks are ahead of the kernel's, in nanoseconds. */
typedef struct {
	gint64 monotonic, boottime;
} ClockShift;

/* That of a process, or of this one if `pid` is 0. FALSE if the process is gone. */
gboolean clock_shift_of(pid_t pid, ClockShift *shift);

/* Clocks that have no clockid_t. */
#define CLOCK_ID_TSC (-1)  /* in ticks */
#define CLOCK_ID_PERF (-2) /* perf's default; known only where the kernel offers its scale */

/*
 * The monotonic time at which `clock` read `stamp` for a process with this shift, or for this
 * process if it is NULL. Stamps from before the last minute keep their order but may be off by the
 * clock's drift. FALSE if the clock is unknown.
 */
gboolean clocks_convert(Clocks *clocks, clockid_t clock, const ClockShift *shift, guint64 stamp,
			guint64 *time);

typedef struct {
	double hz;
	gboolean calibrated; /* measured, since the kernel does not tell */
} TscRate;

/* May sleep until the clocks are 10 ms old. */
TscRate clocks_tsc_rate(Clocks *clocks);
