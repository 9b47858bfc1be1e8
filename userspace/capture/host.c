#include "capture/host.h"

#include <sys/utsname.h>
#include <unistd.h>

#include "base/capability.h"
#include "base/error.h"
#include "capture/hang_fix.h"

gboolean host_check_privileges(GError **error)
{
	cap_t held = cap_get_proc();
	gboolean is_admin = capability_is_in(held, CAP_EFFECTIVE, CAP_SYS_ADMIN);
	g_autoptr(GString) missing = g_string_new("");

	if (!is_admin && !capability_is_in(held, CAP_EFFECTIVE, CAP_BPF))
		g_string_append(missing, ", CAP_BPF");
	if (!is_admin && !capability_is_in(held, CAP_EFFECTIVE, CAP_PERFMON))
		g_string_append(missing, ", CAP_PERFMON");
	/* Without it, /proc hides other users' mappings, and their stacks would have no names. */
	if (!capability_is_in(held, CAP_EFFECTIVE, CAP_SYS_PTRACE))
		g_string_append(missing, ", CAP_SYS_PTRACE");
	cap_free(held);
	if (!missing->len)
		return TRUE;
	return error_failed(error, "sampling needs %s, which this process (uid %u) lacks: %s",
			    missing->str + 2, geteuid(),
			    geteuid() ? "run it with sudo"
				      : "grant that to the container or service that runs it");
}

static guint parse_release(const char *text)
{
	char *at = (char *)text;
	guint parts[3] = {0};

	for (gsize i = 0; i < G_N_ELEMENTS(parts) && g_ascii_isdigit(*at); i++) {
		parts[i] = g_ascii_strtoull(at, &at, 10);
		at += *at == '.';
	}
	return KERNEL_RELEASE(parts[0], parts[1], MIN(parts[2], 999));
}

guint host_upstream_release(const char *release, const char *version, const char *signature)
{
	const char *debian = strstr(version, "Debian ");
	const char *ubuntu = signature ? strrchr(signature, ' ') : NULL;
	guint claimed = parse_release(release), stated = 0;

	if (debian) {
		debian += strlen("Debian ");
		stated = parse_release(g_str_has_prefix(debian, "1:") ? debian + 2 : debian);
	} else if (ubuntu) {
		stated = parse_release(ubuntu + 1);
	}
	return stated / 1000 == claimed / 1000 ? stated : claimed;
}

gboolean host_release_can_hang(guint release)
{
	if (release >= KERNEL_RELEASE(6, 1, 36) && release < KERNEL_RELEASE(6, 2, 0))
		return FALSE;
	return release >= KERNEL_RELEASE(5, 19, 0) && release < KERNEL_RELEASE(6, 3, 10);
}

gboolean host_check_kernel(GError **error)
{
	struct utsname names;
	g_autofree char *signature = NULL;

	uname(&names);
	g_file_get_contents("/proc/version_signature", &signature, NULL, NULL);

	guint release = host_upstream_release(names.release, names.version, signature);

	if (release < KERNEL_RELEASE(5, 10, 0))
		return error_failed(error, "this is Linux %s, and smolder needs 5.10 or later",
				    names.release);
	if (host_release_can_hang(release) && !hang_fix_is_present())
		return error_failed(
			error,
			"Linux %s (upstream %u.%u.%u) lacks the fix to copy_from_user_nofault(), so reading a stack could hang the host: upgrade to 6.1.36, 6.3.10, 6.4 or later",
			names.release, release / 1000000, release / 1000 % 1000, release % 1000);
	return TRUE;
}

gboolean host_check_btf(GError **error)
{
	if (access("/sys/kernel/btf/vmlinux", R_OK))
		return error_failed(
			error,
			"there is no BTF at /sys/kernel/btf/vmlinux: mount /sys, or use a kernel built with CONFIG_DEBUG_INFO_BTF=y");
	return TRUE;
}

gboolean host_check_proc(GError **error)
{
	g_autofree char *self = g_file_read_link("/proc/self", NULL);

	if (!self || g_ascii_strtoll(self, NULL, 10) != getpid())
		return error_failed(
			error,
			"/proc does not show this pid namespace: mount one that does, as `unshare --mount-proc` would");
	return TRUE;
}

gboolean host_check(GError **error)
{
	return host_check_privileges(error) && host_check_btf(error) && host_check_kernel(error) &&
	       host_check_lockdown(error) && host_check_proc(error);
}
