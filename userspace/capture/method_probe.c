#include "capture/method_probe.h"

#include <bpf/libbpf.h>
#include <errno.h>

#include "base/error.h"
#include "base/machine.h"
#include "capture/probe_arguments.h"
#include "method_probe.skel.h"

struct MethodProbe {
	struct method_probe_bpf *skeleton;
	guint64 lost;
};
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MethodProbe, method_probe_free)

static gboolean load(struct method_probe_bpf *skeleton, const Programs *programs, pid_t pid)
{
	skeleton->rodata->pid = pid;
	skeleton->rodata->ring_size = programs_sizes(programs).ring_bytes;
	return !bpf_map__reuse_fd(skeleton->maps.ring, programs_map(programs, "ring")) &&
	       !method_probe_bpf__load(skeleton);
}

/* The kernel sets the breakpoint in this process alone, and it serves all of its threads. */
static gboolean attach(struct method_probe_bpf *skeleton, pid_t pid, const char *library,
		       const UsdtSite *site)
{
	LIBBPF_OPTS(bpf_uprobe_opts, options, .ref_ctr_offset = site->semaphore);

	skeleton->links.on_method = bpf_program__attach_uprobe_opts(
		skeleton->progs.on_method, pid, library, site->offset, &options);
	return skeleton->links.on_method != NULL;
}

MethodProbe *method_probe_new(const Programs *programs, pid_t pid, const char *library,
			      const UsdtSite *site, GError **error)
{
	g_autoptr(MethodProbe) probe = g_new0(MethodProbe, 1);
	struct method_probe_bpf *skeleton = probe->skeleton = method_probe_bpf__open();

	if (skeleton && !probe_arguments_parse(site->arguments, HOST_MACHINE,
					       skeleton->rodata->arguments, METHOD_ARGUMENTS)) {
		(void)error_failed(error, "its arguments are of an unknown form");
		return NULL;
	}
	if (!skeleton || !load(skeleton, programs, pid) || !attach(skeleton, pid, library, site)) {
		(void)error_failed(error, "%s", g_strerror(errno));
		return NULL;
	}
	return g_steal_pointer(&probe);
}

void method_probe_free(MethodProbe *probe)
{
	if (probe)
		method_probe_bpf__destroy(probe->skeleton);
	g_free(probe);
}

guint64 method_probe_take_lost(MethodProbe *probe)
{
	guint64 before = probe->lost;

	probe->lost = probe->skeleton->bss->lost;
	return probe->lost - before;
}
