/* The CPU's own counter: the TSC on x86-64, the virtual counter on arm64, PowerPC's time base. */
#pragma once

#include <glib.h>

guint64 tsc_read(void);

/* How the kernel turns ticks into perf's default clock: zero + ((ticks * mult) >> shift). */
typedef struct {
	guint32 mult, shift;
	guint64 zero;
	gboolean has_zero;
} TscScale;

/* Asks a perf event's first page. FALSE where the kernel withholds it, as in many VMs. */
gboolean tsc_scale_from_kernel(TscScale *scale);

double tsc_scale_hz(const TscScale *scale);
/* The counter's value at a time on perf's default clock. Needs `has_zero`. */
guint64 tsc_scale_ticks(const TscScale *scale, guint64 perf_time);
