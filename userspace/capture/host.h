/* What the host must offer before anything is loaded. Each error names its fix. */
#pragma once

#include <glib.h>

gboolean host_check_privileges(GError **error);
gboolean host_check_kernel(GError **error);
gboolean host_check_btf(GError **error);
gboolean host_check_lockdown(GError **error);
/* /proc must show our own pid namespace. */
gboolean host_check_proc(GError **error);

/* All of the above. */
gboolean host_check(GError **error);

#define KERNEL_RELEASE(major, minor, patch) ((major)*1000000U + (minor)*1000U + (patch))

/*
 * The upstream release that a kernel was built from, given uname's release and version and Ubuntu's
 * /proc/version_signature (or NULL). A distribution's "6.1.0-N" does not tell.
 */
guint host_upstream_release(const char *release, const char *version, const char *signature);

/* Whether that upstream release can hang when an interrupt reads user memory. */
gboolean host_release_can_hang(guint release);
