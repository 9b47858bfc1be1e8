#include "capture/cpu_account.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"

/* The columns of /proc/stat's first line. */
enum {
	TIME_USER,
	TIME_NICE,
	TIME_SYSTEM,
	TIME_IDLE,
	TIME_IOWAIT,
	TIME_IRQ,
	TIME_SOFTIRQ,
};

static gboolean read_host(guint64 *time)
{
	g_autofree char *text = NULL;
	guint64 ticks = 0;

	if (!g_file_get_contents("/proc/stat", &text, NULL, NULL) ||
	    !g_str_has_prefix(text, "cpu "))
		return FALSE;

	char *at = text + strlen("cpu ");

	for (int column = TIME_USER; column <= TIME_SOFTIRQ; column++) {
		guint64 value = g_ascii_strtoull(at, &at, 10);

		ticks += column == TIME_IDLE || column == TIME_IOWAIT ? 0 : value;
	}
	*time = ticks * (SECOND / sysconf(_SC_CLK_TCK));
	return TRUE;
}

/* Only cgroup v2 has this. */
static gboolean read_cgroup(const char *cgroup, guint64 *time, struct stat *status)
{
	g_autofree char *path = g_build_filename(cgroup, "cpu.stat", NULL), *text = NULL;

	if (stat(cgroup, status) || !g_file_get_contents(path, &text, NULL, NULL) ||
	    !g_str_has_prefix(text, "usage_usec "))
		return FALSE;
	*time = g_ascii_strtoull(text + strlen("usage_usec "), NULL, 10) * MICROSECOND;
	return TRUE;
}

void cpu_account_update(CpuAccount *account, const char *cgroup)
{
	struct stat status = {0};
	guint64 time;

	if (cgroup ? !read_cgroup(cgroup, &time, &status) : !read_host(&time))
		return;
	if (account->is_known)
		account->total +=
			status.st_ino == account->inode ? time - MIN(time, account->last) : time;
	*account = (CpuAccount){TRUE, account->total, time, status.st_ino};
}
