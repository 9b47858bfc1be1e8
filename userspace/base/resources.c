#include "base/resources.h"

#include <sched.h>
#include <sys/resource.h>

#define URGENT_NICE (-10)

void resources_raise_limits(void)
{
	struct rlimit limit;

	/* Each mapped file takes a descriptor. */
	if (!getrlimit(RLIMIT_NOFILE, &limit))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
	/* Before Linux 5.11, BPF maps count as locked memory. */
	setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY});
	setrlimit(RLIMIT_NICE, &(struct rlimit){20 - URGENT_NICE, 20 - URGENT_NICE});
}

void resources_raise_priority(void)
{
	if (!getpriority(PRIO_PROCESS, 0) && sched_getscheduler(0) == SCHED_OTHER &&
	    !sched_setscheduler(0, SCHED_OTHER | SCHED_RESET_ON_FORK, &(struct sched_param){0}))
		setpriority(PRIO_PROCESS, 0, URGENT_NICE);
}
