/* The doctor's checks of the host itself. */
#include <errno.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/fd.h"
#include "capture/hang_fix.h"
#include "capture/host.h"
#include "capture/scope.h"
#include "cli/doctor.h"
#include "kernel/names.h"
#include "process/procfs.h"

#define GROUP "host"

static const struct perf_event_attr idle_event = {
	.size = sizeof(idle_event),
	.type = PERF_TYPE_SOFTWARE,
	.config = PERF_COUNT_SW_DUMMY,
	.disabled = 1,
};

static gboolean require(GArray *findings, const char *name, gboolean (*check)(GError **error),
			const char *detail)
{
	g_autoptr(GError) error = NULL;

	if (check(&error))
		findings_add(findings, GROUP, name, VERDICT_OK, "%s", detail);
	else
		findings_add_problem(findings, GROUP, name, VERDICT_FAILED, error->message);
	return !error;
}

static gboolean check_kernel(GArray *findings)
{
	struct utsname names;

	uname(&names);

	g_autofree char *detail = g_strdup_printf(
		"Linux %s on %s%s", names.release, names.machine,
		hang_fix_is_present() ? "; its code has the fix to copy_from_user_nofault()" : "");

	return require(findings, "kernel", host_check_kernel, detail);
}

/* Where this process is, in the hierarchy that has perf's controller. */
static char *own_cgroup(gboolean *is_v1)
{
	g_autofree char *text = procfs_read(getpid(), "cgroup");
	g_autofree char *lines = g_strconcat("\n", text, NULL);
	const char *v1 = strstr(lines, ":perf_event:"), *line = v1 ?: strstr(lines, "\n0::");
	const char *path = line ? strchr(line, '/') : NULL;

	*is_v1 = v1 != NULL;
	return path ? g_strndup(path, strcspn(path, "\n")) : g_strdup("/");
}

/* The event is never started. */
static void check_cgroups(GArray *findings)
{
	gboolean is_v1;
	g_autofree char *path = own_cgroup(&is_v1);
	g_autoptr(GError) error = NULL;
	g_autoptr(Scope) scope =
		scope_new(&(Target){TARGET_CGROUP, .cgroup = path}, NULL)
			/* A container may have its own cgroup mounted as the root. */
			?: scope_new(&(Target){TARGET_CGROUP, .cgroup = "/"}, NULL);
	g_autoptr(GArray) events = scope ? scope_open(scope, idle_event, "cgroup", &error) : NULL;

	if (events)
		findings_add(findings, GROUP, "cgroups", VERDICT_OK,
			     "events can be confined to a v%d cgroup", is_v1 ? 1 : 2);
	else
		findings_add_problem(
			findings, GROUP, "cgroups", VERDICT_LIMITED,
			error ? error->message
			      : "no hierarchy is mounted, so --cgroup cannot work: run `mount -t cgroup2 none /sys/fs/cgroup`");
}

static gboolean takes_clock(struct perf_event_attr attr, clockid_t clock)
{
	attr.use_clockid = 1;
	attr.clockid = clock;

	g_auto(Fd) event =
		(int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);

	return event >= 0;
}

static char *accepted_clocks(guint32 type)
{
	static const struct {
		clockid_t id;
		const char *name;
	} clocks[] = {{CLOCK_MONOTONIC, "monotonic"},
		      {CLOCK_MONOTONIC_RAW, "monotonic_raw"},
		      {CLOCK_REALTIME, "realtime"},
		      {CLOCK_BOOTTIME, "boottime"},
		      {CLOCK_TAI, "tai"}};
	/* Event 0 of either type: cpu-clock, or cycles. */
	struct perf_event_attr attr = {.size = sizeof(attr), .type = type, .disabled = 1};
	GString *names = g_string_new("");

	for (gsize i = 0; i < G_N_ELEMENTS(clocks); i++)
		if (takes_clock(attr, clocks[i].id))
			g_string_append_printf(names, "%s%s", names->len ? ", " : "",
					       clocks[i].name);
	return g_string_free(names, FALSE);
}

static void check_perf_clocks(GArray *findings)
{
	g_autofree char *hardware = accepted_clocks(PERF_TYPE_HARDWARE);
	g_autofree char *software = accepted_clocks(PERF_TYPE_SOFTWARE);

	if (!*software)
		findings_add(findings, GROUP, "perf clocks", VERDICT_FAILED,
			     "no perf event opens (%s)", g_strerror(errno))
			->fix = g_strdup(
			"run as root, under no seccomp filter that forbids perf_event_open");
	else if (*hardware && !g_str_equal(hardware, software))
		findings_add(findings, GROUP, "perf clocks", VERDICT_OK,
			     "%s; for hardware events %s", software, hardware);
	else
		findings_add(findings, GROUP, "perf clocks", VERDICT_OK, "%s", software);
}

static void check_tsc(GArray *findings, Clocks *clocks)
{
	TscRate rate = clocks_tsc_rate(clocks);

	findings_add(findings, GROUP, "TSC", VERDICT_OK, "%.3f MHz, %s", rate.hz / 1e6,
		     rate.calibrated ? "measured against the monotonic clock"
				     : "from the kernel's perf page");
}

static void check_kernel_symbols(GArray *findings, const Clocks *clocks)
{
	g_autoptr(KernelNames) names = kernel_names_new();

	/* A lookup of any address shows whether there are names to be had. */
	kernel_names_find(names, G_MAXUINT64 << 32, clocks_now(clocks));
	if (kernel_names_problem(names))
		findings_add_problem(findings, GROUP, "kernel symbols", VERDICT_LIMITED,
				     kernel_names_problem(names));
	else
		findings_add(findings, GROUP, "kernel symbols", VERDICT_OK,
			     "kernel frames get their names");
}

gboolean doctor_check_host(GArray *findings)
{
	g_autoptr(Clocks) clocks = clocks_new();
	gboolean is_fit = check_kernel(findings);

	is_fit &= require(findings, "BTF", host_check_btf, "/sys/kernel/btf/vmlinux");
	is_fit &= require(findings, "privileges", host_check_privileges,
			  "may load BPF, open perf events and read other processes");
	is_fit &= require(findings, "lockdown", host_check_lockdown, "BPF may read kernel memory");
	is_fit &= require(findings, "/proc", host_check_proc, "shows this pid namespace");
	check_cgroups(findings);
	check_perf_clocks(findings);
	check_tsc(findings, clocks);
	check_kernel_symbols(findings, clocks);
	return is_fit;
}
