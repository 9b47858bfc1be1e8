#include "cli/agent_privileges.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/capability.h"
#include "base/error.h"
#include "capture/event_spec.h"

static const cap_value_t kept[] = {
	CAP_BPF,		/* updating maps, and loading a runtime's walker */
	CAP_PERFMON,		/* perf events for a boost, or for a CPU that comes online */
	CAP_IPC_LOCK,		/* those events' rings */
	CAP_SYS_PTRACE,		/* /proc/PID/{maps,root,mem} of other users' processes */
	CAP_CHECKPOINT_RESTORE, /* /proc/PID/map_files, the way to a deleted binary */
	CAP_DAC_READ_SEARCH,	/* their binaries and perf maps, and container runtimes' files */
	CAP_SYSLOG,		/* the addresses in /proc/kallsyms, after a module is loaded */
	CAP_SETUID,		/* workers become nobody, */
	CAP_SETGID,		/* in no group of ours, */
	CAP_KILL,		/* and one that hangs must still be ended */
};

static gboolean needs_admin(cap_t held, const Sampling *sampling)
{
	g_autofree char *paranoid = NULL;

	/* It stands in for these three, where a container runtime is too old to grant them. */
	if (!capability_is_in(held, CAP_PERMITTED, CAP_BPF) ||
	    !capability_is_in(held, CAP_PERMITTED, CAP_PERFMON) ||
	    !capability_is_in(held, CAP_PERMITTED, CAP_CHECKPOINT_RESTORE))
		return TRUE;
	/* The kernel asks for it to attach a uprobe, and to show which pages are huge. */
	for (char **event = sampling->events; event && *event; event++) {
		g_autoptr(EventSpec) spec = event_spec_parse(*event, NULL);

		if (spec && (spec->kind == EVENT_KIND_UPROBE || spec->kind == EVENT_KIND_USDT ||
			     event_kind_is_memory(spec->kind)))
			return TRUE;
	}
	/* Debian and Ubuntu add levels above 2, at which CAP_PERFMON opens no perf event. */
	return g_file_get_contents("/proc/sys/kernel/perf_event_paranoid", &paranoid, NULL, NULL) &&
	       g_ascii_strtoll(paranoid, NULL, 10) > 2;
}

static gboolean is_kept(cap_value_t capability)
{
	for (gsize i = 0; i < G_N_ELEMENTS(kept); i++)
		if (kept[i] == capability)
			return TRUE;
	return FALSE;
}

gboolean privileges_drop(const Sampling *sampling, GError **error)
{
	cap_t set = cap_get_proc();

	if (!set)
		return error_failed(error, "cannot read capabilities: %s", g_strerror(errno));

	gboolean admin = needs_admin(set, sampling);

	for (cap_value_t capability = 0; capability < (cap_value_t)cap_max_bits(); capability++) {
		if (is_kept(capability) || (admin && capability == CAP_SYS_ADMIN))
			continue;
		/*
		 * Without CAP_SETPCAP this fails, and no_new_privs does its work alone. A program
		 * that has file capabilities could no longer run itself as a worker.
		 */
		if (!geteuid())
			cap_drop_bound(capability);
		cap_set_flag(set, CAP_EFFECTIVE, 1, &capability, CAP_CLEAR);
		cap_set_flag(set, CAP_PERMITTED, 1, &capability, CAP_CLEAR);
		cap_set_flag(set, CAP_INHERITABLE, 1, &capability, CAP_CLEAR);
	}

	int failure = prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || cap_set_proc(set) ? errno : 0;

	cap_free(set);
	return !failure || error_failed(error, "cannot drop capabilities: %s", g_strerror(failure));
}
