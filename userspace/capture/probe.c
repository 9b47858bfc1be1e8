#include "capture/probe.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <seccomp.h>

#include "base/error.h"
#include "capture/probe_sites.h"
#include "process/procfs.h"

/* The tracepoints of single system calls exist only in tracefs. One for all of them is raw. */
#define SYSCALL_PREFIX "sys_enter_"

static const char *syscall_of(const EventSpec *spec)
{
	return spec->kind == EVENT_KIND_TRACEPOINT && g_str_has_prefix(spec->point, SYSCALL_PREFIX)
		       ? spec->point + strlen(SYSCALL_PREFIX)
		       : NULL;
}

gboolean probe_plan(const EventSpec *spec, const Scope *scope, ProgramSet *program_set,
		    GError **error)
{
	struct source_settings *settings = &program_set->settings;
	gboolean is_tracepoint = spec->kind == EVENT_KIND_TRACEPOINT;

	program_set->programs = is_tracepoint ? "on_tracepoint " : "on_uprobe ";
	program_set->maps = "own_state ";
	if (scope_kind(scope) == TARGET_CGROUP) {
		program_set->maps = "own_state own_cgroup ";
		settings->filter = FILTER_CGROUP;
	}
	if (!syscall_of(spec))
		return TRUE;

	int number = seccomp_syscall_resolve_name(syscall_of(spec));

	settings->syscall = number + 1;
	return number >= 0 ||
	       error_failed(error, "there is no system call \"%s\": name it as strace does",
			    syscall_of(spec));
}

static gboolean attach_tracepoint(const EventSpec *spec, Hooks *hooks, GError **error)
{
	const char *name = syscall_of(spec) ? "sys_enter" : spec->point;

	if (hooks_keep(hooks, bpf_program__attach_raw_tracepoint(
				      hooks_program(hooks, "on_tracepoint"), name)))
		return TRUE;
	if (g_str_has_prefix(name, "sys_exit_"))
		return error_failed(error,
				    "%s is not offered: " SYSCALL_PREFIX "%s has the same callers",
				    name, name + strlen("sys_exit_"));
	if (errno == ENOENT)
		return error_failed(
			error,
			"this kernel has no tracepoint \"%s\": load its module, or find the name with `grep __traceiter_ /proc/kallsyms`",
			name);
	return error_failed(error, "cannot attach to the tracepoint %s: %s: run as root", name,
			    g_strerror(errno));
}

/* With a pid of -1, the breakpoint goes in every process that maps the file. */
static gboolean attach_sites(const EventSpec *spec, const ProbeSites *found, pid_t pid,
			     Hooks *hooks, GError **error)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", found->file);

	for (guint i = 0; i < found->sites->len; i++) {
		const ProbeSite *site = &g_array_index(found->sites, ProbeSite, i);
		LIBBPF_OPTS(bpf_uprobe_opts, options, .ref_ctr_offset = site->semaphore);

		if (!hooks_keep(hooks,
				bpf_program__attach_uprobe_opts(hooks_program(hooks, "on_uprobe"),
								pid, path, site->offset, &options)))
			return error_failed(
				error, "cannot set %s: %s: %s", spec->name, g_strerror(errno),
				errno == EACCES || errno == EPERM
					? "run as root, or with CAP_SYS_ADMIN"
					: "it takes CONFIG_UPROBE_EVENTS=y, and an instruction that the kernel can step over");
	}
	return TRUE;
}

/*
 * A child cannot inherit a uprobe event: the kernel would look for the file's path in the parent's
 * memory, and fail the fork. So running processes get a breakpoint each, which spares all others,
 * while a command needs one everywhere for the sake of its children.
 */
static gboolean attach_uprobe(const EventSpec *spec, const Scope *scope, Hooks *hooks,
			      GError **error)
{
	g_autoptr(ProbeSites) found = probe_sites_find(spec, error);
	const GArray *pids = scope_pids(scope);

	if (!found || scope_kind(scope) != TARGET_PIDS)
		return found && attach_sites(spec, found, -1, hooks, error);
	for (guint i = 0; i < pids->len; i++) {
		pid_t thread = procfs_live_thread(g_array_index(pids, pid_t, i));

		if (thread && !attach_sites(spec, found, thread, hooks, error))
			return FALSE;
	}
	return TRUE;
}

gboolean probe_confine(const Scope *scope, const Hooks *hooks, GError **error)
{
	if (scope_kind(scope) == TARGET_CGROUP && !hooks_set_cgroup(hooks, scope_cgroup(scope)))
		return error_failed(
			error,
			"a probe cannot be confined to %s: %s: give a cgroup v2 directory, or use -p",
			scope_cgroup(scope), g_strerror(errno));
	return TRUE;
}

gboolean probe_start(const EventSpec *spec, const Scope *scope, Hooks *hooks, GError **error)
{
	if (!probe_confine(scope, hooks, error))
		return FALSE;
	if (hooks->links)
		return TRUE;
	return spec->kind == EVENT_KIND_TRACEPOINT ? attach_tracepoint(spec, hooks, error)
						   : attach_uprobe(spec, scope, hooks, error);
}

guint64 probe_missed(const EventSpec *spec, const Hooks *hooks)
{
	const char *name = spec->kind == EVENT_KIND_TRACEPOINT ? "on_tracepoint" : "on_uprobe";
	struct bpf_prog_info info = {0};

	bpf_obj_get_info_by_fd(bpf_program__fd(hooks_program(hooks, name)), &info,
			       &(guint32){sizeof(info)});
	return info.recursion_misses;
}
