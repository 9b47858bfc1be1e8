#include "serve/usage.h"

#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"

static guint64 memory_of(const char *process)
{
	g_autofree char *path = g_strdup_printf("/proc/%s/smaps_rollup", process);
	g_autofree char *text = NULL;
	const char *line =
		g_file_get_contents(path, &text, NULL, NULL) ? strstr(text, "\nPss:") : NULL;

	return line ? g_ascii_strtoull(line + strlen("\nPss:"), NULL, 10) * 1024 : 0;
}

static gint64 cpu_of(pid_t pid)
{
	clockid_t clock;
	struct timespec time;

	if (clock_getcpuclockid(pid, &clock) || clock_gettime(clock, &time))
		return 0;
	return time.tv_sec * SECOND + time.tv_nsec;
}

static gint64 cpu_of_ended_children(void)
{
	struct rusage usage;

	getrusage(RUSAGE_CHILDREN, &usage);
	return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * SECOND +
	       (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * MICROSECOND;
}

void usage_update(Usage *usage)
{
	g_autofree char *text = NULL;
	gint64 cpu = cpu_of(0) + cpu_of_ended_children();

	/* The collector starts its workers from this thread. */
	g_file_get_contents("/proc/thread-self/children", &text, NULL, NULL);

	g_auto(GStrv) children = g_strsplit(text ? g_strstrip(text) : "", " ", -1);

	usage->own_memory = memory_of("self");
	usage->worker_memory = 0;
	for (char **child = children; *child; child++) {
		cpu += cpu_of((pid_t)g_ascii_strtoll(*child, NULL, 10));
		usage->worker_memory += memory_of(*child);
	}
	usage->cpu = MAX(usage->cpu, cpu);
}

guint64 usage_resident(void)
{
	g_autofree char *text = NULL;
	const char *second = g_file_get_contents("/proc/self/statm", &text, NULL, NULL)
				     ? strchr(text, ' ')
				     : NULL;

	return second ? g_ascii_strtoull(second, NULL, 10) * sysconf(_SC_PAGESIZE) : 0;
}
