/* The doctor's trials: for each kind of event, it records itself while making that event happen. */
#include <dlfcn.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "cli/doctor.h"
#include "collector/collector.h"

#define GROUP "events"
#define TRIAL_HZ 999
#define TRIAL_CPU_TIME (300 * MILLISECOND)
/* So that a slow host gets as many chances as the events that cannot fail need. */
#define LEAST_ROUNDS 20
#define TOUCHED_BYTES (256U << 10)
#define PROBED_FUNCTION "getpgrp"

typedef struct {
	const char *name;
	const char *event; /* NULL for a uprobe */
	gboolean is_hardware;
	gboolean loads_every_walker;
} Trial;

static const Trial trials[] = {
	{"cpu-clock", "cpu-clock", FALSE, FALSE},
	{"page-faults", "page-faults", FALSE, FALSE},
	{"cycles", "cycles", TRUE, FALSE},
	{"instructions", "instructions", TRUE, FALSE},
	{"cache-misses", "cache-misses", TRUE, FALSE},
	{"branch-misses", "branch-misses", TRUE, FALSE},
	{"off-cpu, wall", "off-cpu", FALSE, FALSE},
	{"uprobe, usdt", NULL, FALSE, FALSE},
	{"tracepoint", "tracepoint:task:task_rename", FALSE, FALSE},
	{"runtime walkers", "cpu-clock", FALSE, TRUE},
};

static gint64 own_cpu_time(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return time.tv_sec * SECOND + time.tv_nsec;
}

/* A little of everything: faults, misses, CPU time, a wait, a probed call and a tracepoint. */
static void provoke(void)
{
	volatile char *memory = mmap(NULL, TOUCHED_BYTES, PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	pid_t (*volatile probed)(void) = getpgrp;
	char name[16];

	for (gint64 end = own_cpu_time() + 2 * MILLISECOND;
	     memory != MAP_FAILED && own_cpu_time() < end;)
		for (guint i = 0; i < 1024; i++)
			memory[g_random_int() % TOUCHED_BYTES] = 1;
	munmap((void *)memory, TOUCHED_BYTES);
	poll(NULL, 0, 1);
	probed();
	if (!prctl(PR_GET_NAME, name))
		prctl(PR_SET_NAME, name);
}

static char *event_of(const Trial *trial)
{
	Dl_info libc = {0};

	if (trial->event)
		return g_strdup(trial->event);
	dladdr(dlsym(RTLD_NEXT, PROBED_FUNCTION), &libc);
	return g_strdup_printf("uprobe:%s:" PROBED_FUNCTION, libc.dli_fname);
}

static void keep_silence(void *last, const char *message)
{
	if (!strstr(message, "never fired"))
		return;
	g_free(*(char **)last);
	*(char **)last = g_strdup(message);
}

static void record_self(Collector *collector)
{
	gint64 end = own_cpu_time() + TRIAL_CPU_TIME;

	for (guint round = 0; round < LEAST_ROUNDS || own_cpu_time() < end; round++) {
		provoke();
		collector_dispatch(collector);
		if (collector_stats(collector)->with_user_stack ||
		    collector_stats(collector)->waiting)
			break;
	}
	collector_stop(collector);
	/* A stack takes a worker's help. Debug information is not worth waiting for. */
	for (guint turn = 0; turn < 200 && collector_stats(collector)->waiting &&
			     !collector_stats(collector)->whole;
	     turn++) {
		poll(&(struct pollfd){collector_fd(collector), POLLIN, 0}, 1, -1);
		collector_dispatch(collector);
	}
	collector_hurry(collector);
}

static gboolean try_event(GArray *findings, const Trial *trial, CheckResult on_failure)
{
	g_autofree char *event = event_of(trial), *notice = NULL;
	CollectorConfig config = {
		.target = {TARGET_PIDS, &(pid_t){getpid()}, 1},
		.sampling = {.events = (char *[]){event, NULL}, .hz = TRIAL_HZ},
		.loads_every_walker = trial->loads_every_walker,
		.notice = keep_silence,
		.context = &notice,
	};
	g_autoptr(GError) error = NULL;
	g_autoptr(Profile) profile = profile_new(PROFILE_TOTALS);
	g_autoptr(Collector) collector = collector_new(&config, profile, &error);

	if (!collector) {
		findings_add_problem(findings, GROUP, trial->name, on_failure, error->message);
		return FALSE;
	}
	record_self(collector);

	const CollectorStats *stats = collector_stats(collector);
	const char *problem = stats->problem;

	if (!problem && !stats->delivered)
		problem = notice ?: "it opens, but never fires: see whether `perf record` works";
	if (problem) {
		findings_add_problem(findings, GROUP, trial->name, on_failure, problem);
		return FALSE;
	}

	guint precise = profile_event(profile, 0)->precise;

	if (trial->is_hardware)
		findings_add(findings, GROUP, trial->name, VERDICT_OK,
			     "gives samples, at precise level %u", precise)
			->precise = (int)precise;
	else if (trial->loads_every_walker)
		findings_add(findings, GROUP, trial->name, VERDICT_OK, "all load together");
	else
		findings_add(findings, GROUP, trial->name, VERDICT_OK, "gives samples%s",
			     stats->whole ? " with whole stacks" : "");
	return TRUE;
}

gboolean doctor_try_events(GArray *findings, gboolean may_try)
{
	gboolean any_works = FALSE;

	for (gsize i = 0; i < G_N_ELEMENTS(trials); i++) {
		if (may_try)
			any_works |= try_event(findings, &trials[i],
					       i ? VERDICT_LIMITED : VERDICT_FAILED);
		else
			findings_add(findings, GROUP, trials[i].name, VERDICT_UNTRIED,
				     "needs what failed above");
	}
	return any_works;
}
