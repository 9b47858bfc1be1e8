#include <errno.h>

#include "base/error.h"
#include "capture/host.h"
#include "capture/scope.h"

/* With neither a task nor a CPU no event opens, but the kernel first checks what is asked for. */
static gboolean is_forbidden(guint64 sample_type)
{
	struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
				       .config = PERF_COUNT_SW_DUMMY,
				       .sample_type = sample_type,
				       .sample_regs_intr = 1};

	return scope_open_one(attr, -1, -1, 0) < 0 && errno == EPERM;
}

/*
 * The level that keeps BPF from reading kernel memory also withholds the kernel's registers from
 * perf. Asking for those works in a container, where /sys/kernel/security is empty.
 */
gboolean host_check_lockdown(GError **error)
{
	return !is_forbidden(PERF_SAMPLE_REGS_INTR) || is_forbidden(0) ||
	       error_failed(error,
			    "the kernel is in lockdown for confidentiality, which keeps BPF from "
			    "reading its memory: boot with lockdown=integrity");
}
