#include "capture/scope.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>

#include "base/error.h"
#include "base/fd.h"
#include "capture/cgroup_paths.h"
#include "capture/cpus.h"
#include "capture/hybrid.h"
#include "capture/process_list.h"
#include "process/procfs.h"

struct Scope {
	TargetKind kind;
	GArray *pids;
	Fd siblings;  /* an inotify on the cgroup's parent */
	char *cgroup; /* that the events sit on; NULL for the whole host */
	ino_t cgroup_inode;
	CpuWatch cpus;
};

static gboolean add_pid(Scope *scope, pid_t pid, GError **error)
{
	g_autofree char *status = procfs_read(pid, "status");
	const char *line = status ? strstr(status, "\nTgid:") : NULL;

	if (!line || !procfs_is_alive(pid))
		return error_failed(error, "there is no process %d: `pgrep NAME` finds a pid", pid);

	pid_t group = (pid_t)g_ascii_strtoll(line + strlen("\nTgid:"), NULL, 10);

	if (group != pid)
		return error_failed(error, "%d is a thread of process %d: use -p %d", pid, group,
				    group);
	for (guint i = 0; i < scope->pids->len; i++)
		if (g_array_index(scope->pids, pid_t, i) == pid)
			return TRUE;
	g_array_append_val(scope->pids, pid);
	return TRUE;
}

gboolean scope_widen(Scope *scope, pid_t task)
{
	g_autofree char *path = scope->cgroup ? cgroup_path_of(task) : NULL;

	/* A zombie's cgroup may have been removed. */
	if (!path || g_str_has_suffix(path, " (deleted)"))
		return FALSE;

	g_autofree char *own = cgroup_directory_of(path);
	g_autofree char *around = own ? cgroup_around(scope->cgroup, own) : NULL;

	if (!g_strcmp0(around, scope->cgroup))
		return FALSE;
	g_free(scope->cgroup);
	scope->cgroup = g_steal_pointer(&around);
	return TRUE;
}

static void surround_family(Scope *scope)
{
	g_autofree char *path = cgroup_path_of(g_array_index(scope->pids, pid_t, 0));

	if (scope->kind == TARGET_PIDS)
		process_list_add_descendants(scope->pids);
	scope->cgroup = path ? cgroup_directory_of(path) : NULL;
	for (guint i = 1; i < scope->pids->len; i++)
		scope_widen(scope, g_array_index(scope->pids, pid_t, i));
}

/* A service that restarts gets a new cgroup under the old name, and runs in it at once. */
static Fd watch_parent(const char *cgroup)
{
	g_autofree char *parent = g_path_get_dirname(cgroup);
	Fd fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);

	inotify_add_watch(fd, parent, IN_CREATE);
	return fd;
}

Scope *scope_new(const Target *target, GError **error)
{
	g_autoptr(Scope) scope = g_new0(Scope, 1);

	scope->siblings = -1;
	scope->cpus = cpus_watch();
	scope->kind = target->kind;
	scope->pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
	for (guint i = 0; i < target->pid_count; i++)
		if (!add_pid(scope, target->pids[i], error))
			return NULL;
	if (target->kind == TARGET_CGROUP && !(scope->cgroup = cgroup_find(target->cgroup, error)))
		return NULL;
	if (scope_follows_tasks(scope))
		surround_family(scope);
	else if (scope->cgroup)
		scope->siblings = watch_parent(scope->cgroup);
	scope_has_changed(scope);
	return g_steal_pointer(&scope);
}

void scope_free(Scope *scope)
{
	if (!scope)
		return;
	fd_close(&scope->siblings);
	fd_close(&scope->cpus.counter);
	g_array_unref(scope->pids);
	g_free(scope->cgroup);
	g_free(scope);
}

gboolean scope_follows_tasks(const Scope *scope)
{
	return target_is_family(&(Target){.kind = scope->kind});
}

TargetKind scope_kind(const Scope *scope)
{
	return scope->kind;
}

const GArray *scope_pids(const Scope *scope)
{
	return scope->pids;
}

const char *scope_cgroup(const Scope *scope)
{
	return scope->cgroup;
}

int scope_fd(const Scope *scope)
{
	return scope->siblings;
}

gboolean scope_take_news(Scope *scope)
{
	char events[4096];
	gboolean has_news = FALSE;

	while (read(scope->siblings, events, sizeof(events)) > 0)
		has_news = TRUE;
	return has_news;
}

gboolean scope_has_changed(Scope *scope)
{
	struct stat status;
	/* A family that has outlived its cgroup has left it, and shows as strays. */
	gboolean is_named = scope->cgroup && !scope_follows_tasks(scope);
	ino_t inode = is_named && !stat(scope->cgroup, &status) ? status.st_ino : 0;
	gboolean has_changed = inode != scope->cgroup_inode;

	scope->cgroup_inode = inode;
	return cpus_have_changed(&scope->cpus) || has_changed;
}

int scope_open_one(struct perf_event_attr attr, pid_t pid, int cpu, unsigned long flags)
{
	attr.size = sizeof(attr);
	attr.use_clockid = 1;
	attr.clockid = CLOCK_MONOTONIC;
	return (int)syscall(SYS_perf_event_open, &attr, pid, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC);
}

static void close_event(void *event)
{
	close(((OpenEvent *)event)->fd);
}

static void add_threads(GHashTable *all, pid_t pid)
{
	g_autoptr(GArray) threads = procfs_threads(pid);

	for (guint i = 0; i < threads->len; i++)
		g_hash_table_add(all, GINT_TO_POINTER(g_array_index(threads, pid_t, i)));
}

GHashTable *scope_threads(const Scope *scope)
{
	if (scope->kind == TARGET_CGROUP)
		return cgroup_members(scope->cgroup,
				      (const char *[]){"cgroup.threads", "tasks", NULL});

	GHashTable *all = g_hash_table_new(NULL, NULL);

	for (guint i = 0; i < scope->pids->len; i++)
		add_threads(all, g_array_index(scope->pids, pid_t, i));
	return all;
}

/* Returns an errno. A CPU that has gone off is no failure. */
static int open_on_cpus(const Scope *scope, struct perf_event_attr attr, GArray *events)
{
	g_auto(Fd) cgroup = scope->cgroup ? open(scope->cgroup, O_RDONLY | O_CLOEXEC) : -1;

	if (scope->cgroup && cgroup < 0)
		return errno;

	g_autoptr(GArray) cpus = cpus_list("online");
	g_autoptr(GArray) pmus = hybrid_read_types(HYBRID_PMU_DIRECTORY);

	for (guint i = 0; i < cpus->len; i++) {
		int cpu = g_array_index(cpus, int, i);
		OpenEvent event = {scope_open_one(hybrid_adapt(pmus, cpu, attr), cgroup, cpu,
						  cgroup < 0 ? 0 : PERF_FLAG_PID_CGROUP),
				   cpu};

		if (event.fd >= 0)
			g_array_append_val(events, event);
		else if (errno != ENODEV)
			return errno;
	}
	return events->len ? 0 : ENODEV;
}

static const char *remedy(const Scope *scope, int failure)
{
	if (failure == EACCES || failure == EPERM)
		return ": run as root, or with CAP_PERFMON and CAP_SYS_PTRACE (Debian's kernels want CAP_SYS_ADMIN while kernel.perf_event_paranoid is above 2)";
	if (failure == EMFILE)
		return ": raise the limit with `ulimit -n`";
	if (scope->cgroup && !cgroup_exists(scope->cgroup))
		return ": the cgroup has been removed";
	if (scope->cgroup && (failure == EBADF || failure == ENOENT))
		return ": the cgroup must be in the hierarchy that has the perf_event controller, which is cgroup v2 unless /sys/fs/cgroup/perf_event is mounted; under v2, some controller must also be enabled in the root's cgroup.subtree_control";
	return ": see whether `perf record` can open it";
}

/*
 * Moves a family's events up from a cgroup that cannot have any, at last to the whole host. perf's
 * controller can be in a v1 hierarchy, and Linux 5.10 does not give it to every cgroup. Only the
 * dummy event, which is opened first, cannot fail in this way for reasons of its own.
 */
static gboolean move_up(Scope *scope, const struct perf_event_attr *attr, int failure)
{
	if (!scope_follows_tasks(scope) || !scope->cgroup || attr->type != PERF_TYPE_SOFTWARE ||
	    attr->config != PERF_COUNT_SW_DUMMY ||
	    (failure != ENOENT && failure != EBADF && failure != EINVAL))
		return FALSE;

	g_autofree char *refused = scope->cgroup;

	scope->cgroup = cgroup_parent(refused);
	return TRUE;
}

GArray *scope_open(Scope *scope, struct perf_event_attr attr, const char *name, GError **error)
{
	GArray *events = g_array_new(FALSE, FALSE, sizeof(OpenEvent));

	g_array_set_clear_func(events, close_event);
	attr.disabled = 1;

	int failure;

	while (move_up(scope, &attr, failure = open_on_cpus(scope, attr, events)))
		g_array_set_size(events, 0);
	if (!failure)
		return events;
	g_array_unref(events);
	(void)error_failed(error, "cannot open the %s event: %s%s", name, g_strerror(failure),
			   remedy(scope, failure));
	errno = failure;
	return NULL;
}

void scope_enable(GArray *events)
{
	for (guint i = 0; i < events->len; i++)
		ioctl(g_array_index(events, OpenEvent, i).fd, PERF_EVENT_IOC_ENABLE, 0);
}
