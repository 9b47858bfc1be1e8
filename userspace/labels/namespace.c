#include "labels/namespace.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>

#include "base/error.h"
#include "base/fd.h"

gboolean cgroup_namespace_leave(GError **error)
{
	g_autofree char *first = NULL;

	if (!g_file_get_contents("/proc/1/cgroup", &first, NULL, NULL) || !strstr(first, ":/.."))
		return TRUE;

	g_auto(Fd) theirs = open("/proc/1/ns/cgroup", O_RDONLY | O_CLOEXEC);

	return (theirs >= 0 && !setns(theirs, CLONE_NEWCGROUP)) ||
	       error_failed(error,
			    "cannot leave the container's cgroup namespace (%s): grant "
			    "CAP_SYS_ADMIN, or run it with --cgroupns=host",
			    g_strerror(errno));
}
