#include "capture/scope.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <time.h>

#include "base/error.h"
#include "base/fd.h"
#include "capture/cpus.h"
#include "process/procfs.h"

#define THREAD_LIST_TRIES 4

struct Scope {
	TargetKind kind;
	GArray *pids;
	Fd anchor;
	Fd siblings; /* an inotify on the cgroup's parent */
	char *cgroup;
	ino_t cgroup_inode;
	CpuWatch cpus;
};

static gboolean is_cgroup(const char *path)
{
	struct statfs status;

	return g_file_test(path, G_FILE_TEST_IS_DIR) && !statfs(path, &status) &&
	       (status.f_type == CGROUP2_SUPER_MAGIC || status.f_type == CGROUP_SUPER_MAGIC);
}

static char *find_cgroup(const char *path, GError **error)
{
	static const char *const mounts[] = {"", "/sys/fs/cgroup/perf_event", "/sys/fs/cgroup",
					     "/sys/fs/cgroup/unified"};

	for (gsize i = 0; *path && i < G_N_ELEMENTS(mounts); i++) {
		g_autofree char *candidate = g_build_filename(mounts[i], path, NULL);

		if (is_cgroup(candidate))
			return g_canonicalize_filename(candidate, NULL);
	}
	(void)error_failed(
		error,
		"there is no cgroup \"%s\": give a directory under /sys/fs/cgroup, or a path as /proc/PID/cgroup shows it",
		path);
	return NULL;
}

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

/*
 * The kernel swaps the events of a task and its child if they have the same ones, so a brief child
 * takes its parent's half-run timer to the grave. An event that is not inherited prevents that.
 */
static int open_anchor(pid_t pid)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .disabled = 1};

	return scope_open_one(attr, pid, -1, 0);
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

	scope->anchor = scope->siblings = -1;
	scope->kind = target->kind;
	scope->pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
	for (guint i = 0; i < target->pid_count; i++)
		if (!add_pid(scope, target->pids[i], error))
			return NULL;
	if (target->kind == TARGET_CGROUP && !(scope->cgroup = find_cgroup(target->cgroup, error)))
		return NULL;
	if (target->kind == TARGET_COMMAND)
		scope->anchor = open_anchor(target->pids[0]);
	if (scope->cgroup)
		scope->siblings = watch_parent(scope->cgroup);
	scope_has_changed(scope);
	return g_steal_pointer(&scope);
}

void scope_free(Scope *scope)
{
	if (!scope)
		return;
	fd_close(&scope->anchor);
	fd_close(&scope->siblings);
	g_array_unref(scope->pids);
	g_free(scope->cgroup);
	g_free(scope);
}

gboolean scope_follows_tasks(const Scope *scope)
{
	return scope->kind == TARGET_COMMAND || scope->kind == TARGET_PIDS;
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

void scope_take_news(Scope *scope)
{
	char events[4096];

	while (read(scope->siblings, events, sizeof(events)) > 0)
		continue;
}

gboolean scope_has_changed(Scope *scope)
{
	struct stat status;
	ino_t inode = scope->cgroup && !stat(scope->cgroup, &status) ? status.st_ino : 0;
	gboolean has_changed = inode != scope->cgroup_inode;

	scope->cgroup_inode = inode;
	return !scope_follows_tasks(scope) && (cpus_have_changed(&scope->cpus) || has_changed);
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

/* Returns an errno. A thread that has exited and a CPU that has gone off are no failure. */
static int open_on_cpus(struct perf_event_attr attr, pid_t pid, const GArray *cpus,
			unsigned long flags, GArray *events)
{
	for (guint i = 0; i < cpus->len; i++) {
		int cpu = g_array_index(cpus, int, i);
		OpenEvent event = {scope_open_one(attr, pid, cpu, flags), cpu};

		if (event.fd >= 0)
			g_array_append_val(events, event);
		else if (errno != ESRCH && (errno != ENODEV || cpu < 0))
			return errno;
	}
	return 0;
}

static void add_cgroup_threads(GHashTable *all, const char *path) // NOLINT(misc-no-recursion)
{
	g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);

	for (const char *name; directory && (name = g_dir_read_name(directory));) {
		g_autofree char *child = g_build_filename(path, name, NULL), *text = NULL;

		if (g_file_test(child, G_FILE_TEST_IS_DIR))
			add_cgroup_threads(all, child);
		else if (g_str_equal(name, "cgroup.threads") || g_str_equal(name, "tasks"))
			g_file_get_contents(child, &text, NULL, NULL);
		for (char *at = text; at && g_ascii_isdigit(*at); at += *at == '\n')
			g_hash_table_add(all, GINT_TO_POINTER(g_ascii_strtoll(at, &at, 10)));
	}
}

GHashTable *scope_threads(const Scope *scope)
{
	GHashTable *all = g_hash_table_new(NULL, NULL);

	if (scope->cgroup)
		add_cgroup_threads(all, scope->cgroup);
	for (guint i = 0; i < scope->pids->len; i++) {
		g_autoptr(GArray) threads = procfs_threads(g_array_index(scope->pids, pid_t, i));

		for (guint j = 0; j < threads->len; j++)
			g_hash_table_add(all, GINT_TO_POINTER(g_array_index(threads, pid_t, j)));
	}
	return all;
}

static gboolean is_missing_from(void *tid, G_GNUC_UNUSED void *value, void *threads)
{
	return !g_hash_table_contains(threads, tid);
}

/*
 * A thread that starts while the events are being opened may or may not inherit one, and there is
 * no telling which. So then all are opened again.
 */
static int open_on_threads(const Scope *scope, struct perf_event_attr attr, const GArray *cpus,
			   GArray *events)
{
	for (guint try = 1;; try++) {
		g_autoptr(GHashTable) threads = scope_threads(scope);
		GHashTableIter iterator;
		void *tid;
		int failure = 0;

		g_hash_table_iter_init(&iterator, threads);
		while (!failure && g_hash_table_iter_next(&iterator, &tid, NULL))
			failure = open_on_cpus(attr, GPOINTER_TO_INT(tid), cpus, 0, events);

		g_autoptr(GHashTable) now = scope_threads(scope);

		if (failure || try == THREAD_LIST_TRIES ||
		    !g_hash_table_find(now, is_missing_from, threads))
			return failure ?: events->len ? 0 : ESRCH;
		g_array_set_size(events, 0);
	}
}

static int open_on_host(const Scope *scope, struct perf_event_attr attr, GArray *events)
{
	g_auto(Fd) cgroup = scope->cgroup ? open(scope->cgroup, O_RDONLY | O_CLOEXEC) : -1;

	if (scope->cgroup && cgroup < 0)
		return errno;

	g_autoptr(GArray) cpus = cpus_list("online");
	int failure =
		open_on_cpus(attr, cgroup, cpus, scope->cgroup ? PERF_FLAG_PID_CGROUP : 0, events);

	return failure ?: events->len ? 0 : ENODEV;
}

static const char *remedy(const Scope *scope, int failure)
{
	if (failure == EACCES || failure == EPERM)
		return ": run as root, or with CAP_PERFMON and CAP_SYS_PTRACE (Debian's kernels want CAP_SYS_ADMIN while kernel.perf_event_paranoid is above 2)";
	if (failure == EMFILE)
		return ": raise the limit with `ulimit -n`, or profile a cgroup";
	if (scope->cgroup && !is_cgroup(scope->cgroup))
		return ": the cgroup has been removed";
	if (scope->cgroup && (failure == EBADF || failure == ENOENT))
		return ": the cgroup must be in the hierarchy that has the perf_event controller, which is cgroup v2 unless /sys/fs/cgroup/perf_event is mounted; on Linux 5.10, also enable any controller in the root's cgroup.subtree_control";
	return ": see whether `perf record` can open it";
}

GArray *scope_open(Scope *scope, struct perf_event_attr attr, gboolean per_cpu, const char *name,
		   GError **error)
{
	GArray *events = g_array_new(FALSE, FALSE, sizeof(OpenEvent));
	int failure;

	g_array_set_clear_func(events, close_event);
	attr.disabled = 1;
	attr.enable_on_exec = scope->kind == TARGET_COMMAND;
	attr.inherit = scope_follows_tasks(scope);
	if (scope_follows_tasks(scope)) {
		/* A task's event can be bound to a CPU that is off, and works once it is on. */
		g_autoptr(GArray) cpus = per_cpu ? cpus_list("present") : cpus_parse("");

		if (!per_cpu)
			g_array_append_vals(cpus, &(int){-1}, 1);
		failure = open_on_threads(scope, attr, cpus, events);
	} else {
		failure = open_on_host(scope, attr, events);
	}
	if (!failure)
		return events;
	g_array_unref(events);
	(void)error_failed(error, "cannot open the %s event: %s%s", name, g_strerror(failure),
			   remedy(scope, failure));
	errno = failure;
	return NULL;
}

void scope_enable(const Scope *scope, GArray *events)
{
	for (guint i = 0; scope->kind != TARGET_COMMAND && i < events->len; i++)
		ioctl(g_array_index(events, OpenEvent, i).fd, PERF_EVENT_IOC_ENABLE, 0);
}
