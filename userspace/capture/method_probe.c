#include "capture/method_probe.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/syscall.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/machine.h"
#include "capture/probe_arguments.h"
#include "capture/programs.h"
#include "method_probe.skel.h"

/* From Linux 6.6, which is newer than the headers that we build with. */
#define ATTACH_UPROBE_MULTI 48
typedef struct {
	guint32 program, target, attach_type, flags;
	guint64 path, offsets, semaphores, cookies;
	guint32 count, uprobe_flags, pid, padding;
} UprobeLink;

typedef struct method_probe_bpf MethodSkeleton;

struct MethodProbe {
	MethodSkeleton *skeleton;
	Fd link; /* -1 if the skeleton holds the attachment */
	guint64 lost;
};

static void *destroy(void *data)
{
	MethodProbe *probe = data;

	fd_close(&probe->link);
	method_probe_bpf__destroy(probe->skeleton);
	g_free(probe);
	return NULL;
}

static gboolean load(MethodProbe *probe, const Programs *programs, pid_t pid,
		     const struct probe_argument *arguments, int attach_type)
{
	method_probe_bpf__destroy(probe->skeleton);

	MethodSkeleton *skeleton = probe->skeleton = method_probe_bpf__open();

	if (!skeleton)
		return FALSE;
	skeleton->rodata->pid = pid;
	skeleton->rodata->ring_size = programs_sizes(programs).ring_bytes;
	memcpy(skeleton->rodata->arguments, arguments, sizeof(skeleton->rodata->arguments));
	bpf_program__set_expected_attach_type(skeleton->progs.on_method, attach_type);
	return !bpf_map__reuse_fd(skeleton->maps.ring, programs_map(programs, "ring")) &&
	       !method_probe_bpf__load(skeleton);
}

static gboolean attach_by_event(MethodSkeleton *skeleton, pid_t pid, const char *library,
				const UsdtSite *site)
{
	LIBBPF_OPTS(bpf_uprobe_opts, options, .ref_ctr_offset = site->semaphore);

	skeleton->links.on_method = bpf_program__attach_uprobe_opts(
		skeleton->progs.on_method, pid, library, site->offset, &options);
	return skeleton->links.on_method != NULL;
}

static gboolean attach_by_link(MethodProbe *probe, pid_t pid, const char *library,
			       const UsdtSite *site)
{
	UprobeLink link = {
		.program = bpf_program__fd(probe->skeleton->progs.on_method),
		.attach_type = ATTACH_UPROBE_MULTI,
		.path = (guintptr)library,
		.offsets = (guintptr)&site->offset,
		.semaphores = (guintptr)&site->semaphore,
		.count = 1,
		.pid = pid,
	};

	probe->link = (Fd)syscall(SYS_bpf, BPF_LINK_CREATE, &link, sizeof(link));
	return probe->link >= 0;
}

MethodProbe *method_probe_new(const Programs *programs, pid_t pid, const char *library,
			      const UsdtSite *site, GError **error)
{
	struct probe_argument arguments[METHOD_ARGUMENTS];

	if (!probe_arguments_parse(site->arguments, HOST_MACHINE, arguments, METHOD_ARGUMENTS)) {
		(void)error_failed(error, "its arguments are of an unknown form");
		return NULL;
	}

	MethodProbe *probe = g_memdup2(&(MethodProbe){.link = -1}, sizeof(*probe));

	/*
	 * Either way the breakpoint is set in this process alone, and serves all of its threads.
	 * Newer kernels want CAP_SYS_ADMIN for a uprobe event, which the agent has given up. A BPF
	 * link needs only the capabilities that it keeps, but old kernels lack it, or tie it to one
	 * thread.
	 */
	if (load(probe, programs, pid, arguments, 0) &&
	    attach_by_event(probe->skeleton, pid, library, site))
		return probe;

	int reason = errno;

	if (reason == EACCES && load(probe, programs, pid, arguments, ATTACH_UPROBE_MULTI) &&
	    attach_by_link(probe, pid, library, site))
		return probe;
	(void)error_failed(error, "%s", g_strerror(reason));
	return destroy(probe);
}

void method_probe_free(MethodProbe *probe)
{
	if (!probe)
		return;

	/* Detaching waits for RCU, which can take a tenth of a second. */
	GThread *thread = g_thread_try_new("detach", destroy, probe, NULL);

	if (thread)
		g_thread_unref(thread);
	else
		destroy(probe);
}

guint64 method_probe_take_lost(MethodProbe *probe)
{
	guint64 before = probe->lost;

	probe->lost = probe->skeleton->bss->lost;
	return probe->lost - before;
}
