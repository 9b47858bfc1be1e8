#include "agent/usage.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "worker/protocol.h"

/* The fields of /proc/PID/stat, as proc(5) numbers them. */
enum {
	STAT_STATE = 3,
	STAT_ENDED_USER_TIME = 16,
	STAT_ENDED_SYSTEM_TIME = 17,
};

static char *read_proc(const char *process, const char *file)
{
	g_autofree char *path = g_strdup_printf("/proc/%s/%s", process, file);
	char *text = NULL;

	return g_file_get_contents(path, &text, NULL, NULL) ? text : g_strdup("");
}

static guint64 proportional_size(const char *process)
{
	g_autofree char *text = read_proc(process, "smaps_rollup");
	const char *line = strstr(text, "\nPss:");

	return line ? g_ascii_strtoull(line + strlen("\nPss:"), NULL, 10) * 1024 : 0;
}

/* Without the kernel's rings and maps, which are counted as such. */
static guint64 own_proportional_size(void)
{
	g_autofree char *text = read_proc("self", "smaps");
	guint64 total = 0;

	/* Each mapping has a heading, and then lines of which one is this. */
	for (char *from = text, *line; (line = strstr(from, "\nPss:")); from = line + 1) {
		*line = 0;
		if (!strstr(from, " anon_inode:"))
			total += g_ascii_strtoull(line + strlen("\nPss:"), NULL, 10) * 1024;
	}
	return total;
}

static guint64 resident_size(const char *process)
{
	g_autofree char *text = read_proc(process, "statm");
	const char *second = strchr(text, ' ');

	return second ? g_ascii_strtoull(second, NULL, 10) * sysconf(_SC_PAGESIZE) : 0;
}

/* The pids of this thread's child, which is the workers' spawner, and then of its children. */
static char **list_workers(void)
{
	g_autofree char *spawner = g_strstrip(read_proc("thread-self", "children"));
	g_autofree char *file = g_strdup_printf("task/%s/children", spawner);
	g_autofree char *workers = read_proc(spawner, file);
	g_autofree char *all = g_strconcat(spawner, " ", workers, NULL);

	return g_strsplit(g_strstrip(all), " ", -1);
}

static gint64 cpu_of(pid_t pid)
{
	clockid_t clock;
	struct timespec time;

	if (clock_getcpuclockid(pid, &clock) || clock_gettime(clock, &time))
		return 0;
	return time.tv_sec * SECOND + time.tv_nsec;
}

static gint64 cpu_of_ended_children(const char *process)
{
	g_autofree char *text = read_proc(process, "stat");
	g_auto(GStrv) fields = g_strsplit(strrchr(text, ')') ?: "", " ", -1);
	gint64 ticks = 0;

	/* The bracket that closes the name stands for the field before the state. */
	for (guint i = 0, number = STAT_STATE - 1; fields[i]; i++, number++)
		if (number == STAT_ENDED_USER_TIME || number == STAT_ENDED_SYSTEM_TIME)
			ticks += g_ascii_strtoll(fields[i], NULL, 10);
	return ticks * (SECOND / sysconf(_SC_CLK_TCK));
}

void usage_update(Usage *usage)
{
	gint64 cpu = cpu_of(0) + cpu_of_ended_children("self");
	g_auto(GStrv) workers = list_workers();

	usage->own_memory = own_proportional_size();
	usage->worker_memory = 0;
	if (*workers)
		cpu += cpu_of_ended_children(*workers);
	for (char **worker = workers; *worker; worker++) {
		cpu += cpu_of((pid_t)g_ascii_strtoll(*worker, NULL, 10));
		usage->worker_memory += proportional_size(*worker);
	}
	usage->cpu = MAX(usage->cpu, cpu);
}

guint64 usage_resident(void)
{
	return resident_size("self");
}

guint64 usage_workers_resident(void)
{
	g_auto(GStrv) workers = list_workers();
	guint64 total = 0;

	for (char **worker = workers; *worker; worker++)
		total += resident_size(*worker);
	return total;
}

Footprint usage_footprint(void)
{
	g_auto(GStrv) workers = list_workers();
	Footprint footprint = {.all = own_proportional_size()};

	for (char **worker = workers; *worker; worker++) {
		g_autofree char *name = g_strchomp(read_proc(*worker, "comm"));

		/* It has a limit of its own and soon ends, so shedding would be in vain. */
		if (g_str_equal(name, WORKER_INDEXER_NAME))
			continue;

		guint64 size = proportional_size(*worker);

		footprint.all += size;
		if (g_str_equal(name, WORKER_QUICK_NAME))
			footprint.quick += size;
		if (g_str_equal(name, WORKER_DEBUG_NAME))
			footprint.debug += size;
	}
	return footprint;
}
