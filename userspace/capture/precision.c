#include "capture/precision.h"

#include <errno.h>
#include <sys/syscall.h>

#include "base/error.h"
#include "base/fd.h"

#define HIGHEST_LEVEL 3
#define TRIAL_PERIOD 1000000

int precision_try_open(G_GNUC_UNUSED void *context, const struct perf_event_attr *attr)
{
	g_auto(Fd) event = (int)syscall(SYS_perf_event_open, attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);

	return event < 0 ? errno : 0;
}

/*
 * With nothing else in the attribute, no other feature can be what fails. It needs a period, since
 * only an event that samples can be precise.
 */
static int try_bare(const PrecisionKernel *kernel, const struct perf_event_attr *attr, guint level)
{
	struct perf_event_attr bare = {.size = sizeof(bare),
				       .type = attr->type,
				       .config = attr->config,
				       .sample_period = TRIAL_PERIOD,
				       .precise_ip = level};

	return kernel->try_open(kernel->context, &bare);
}

gboolean precision_check(const PrecisionKernel *kernel, const struct perf_event_attr *attr,
			 const char *name, GError **error)
{
	int failure = try_bare(kernel, attr, 0);

	if (failure == ENOENT || failure == ENODEV || failure == ENXIO || failure == EINVAL)
		return error_failed(
			error,
			"this host has no %s event, as its CPU lacks it or a hypervisor hides the counters: use cpu-clock, or give the virtual machine a PMU",
			name);
	if (failure == EOPNOTSUPP)
		return error_failed(
			error,
			"this host's counters raise no interrupts, so %s cannot be sampled: use cpu-clock, with --read for the counts",
			name);
	/* Any other failure is not particular to this event, and the real open will explain it. */
	return TRUE;
}

static gboolean start_at(const PrecisionKernel *kernel, struct perf_event_attr *attr, guint level,
			 GError **error)
{
	struct perf_event_attr real = *attr;

	real.precise_ip = level;
	/* Or else a program that takes the kernel's stack is refused, with EPROTO. */
	if (level)
		real.sample_type |= PERF_SAMPLE_CALLCHAIN;
	if (!kernel->start(kernel->context, &real, error))
		return FALSE;
	attr->precise_ip = level;
	return TRUE;
}

gboolean precision_start(const PrecisionKernel *kernel, struct perf_event_attr *attr,
			 const char *name, GError **error)
{
	guint demanded = attr->precise_ip, highest = HIGHEST_LEVEL;

	while (highest && try_bare(kernel, attr, highest))
		highest--;
	if (demanded > highest)
		return error_failed(
			error,
			"%s demands precise level %u, and this event's highest is %u: leave out the p's to get the highest",
			name, demanded, highest);
	for (guint level = highest; !demanded && level; level--)
		if (start_at(kernel, attr, level, NULL))
			return TRUE;
	return start_at(kernel, attr, demanded, error);
}
