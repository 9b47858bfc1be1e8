#include "worker/confine.h"

#include <fcntl.h>
#include <grp.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/capability.h"
#include "worker/worker.h"

#define NOBODY 65534
#define LOWEST_PRIORITY 19
#define QUICK_MEMORY_CAP (256 << 20)
#define DEBUG_MEMORY_CAP (512 << 20)

MemoryUse memory_use(int meter)
{
	char text[160] = {0};
	char *at = text;
	gsize fields[6] = {0};

	if (pread(meter, text, sizeof(text) - 1, 0) > 0)
		for (gsize i = 0; i < G_N_ELEMENTS(fields); i++)
			fields[i] = strtoull(at, &at, 10) * getpagesize();
	return (MemoryUse){.mapped = fields[2], .own = fields[1] - fields[2], .data = fields[5]};
}

/* Allocates nothing, so that it works in a signal handler and when memory has run out. */
G_NORETURN static void die(Cause cause, const char *text)
{
	struct {
		guint32 size;
		guint8 type, cause;
		char text[122];
	} message = {sizeof(message) - sizeof(message.size), REPLY_DYING, cause, ""};

	memcpy(message.text, text, strnlen(text, sizeof(message.text) - 1));
	_exit(write(WORKER_SOCKET, &message, sizeof(message)) < 0 ? 2 : 1);
}

static void on_bus_error(G_GNUC_UNUSED int number)
{
	die(CAUSE_TRUNCATED, "");
}

/* When malloc fails, GLib logs a fatal error and libdw exits. */
static void on_fatal_log(G_GNUC_UNUSED const char *domain, G_GNUC_UNUSED GLogLevelFlags level,
			 const char *message, G_GNUC_UNUSED void *data)
{
	die(strstr(message, "allocat") ? CAUSE_TOO_LARGE : CAUSE_CRASHED, "");
}

static void on_exit_called(void)
{
	die(CAUSE_TOO_LARGE, "");
}

static void report_deaths(void)
{
	signal(SIGBUS, on_bus_error);
	g_log_set_handler("GLib", G_LOG_LEVEL_ERROR | G_LOG_FLAG_FATAL, on_fatal_log, NULL);
	atexit(on_exit_called);
}

static void require(gboolean done, const char *what)
{
	if (!done)
		die(CAUSE_NO_WORKER, g_strdup_printf("%s: %s", what, g_strerror(errno)));
}

static void cap_memory(Role role, gsize wanted, int meter)
{
	g_auto(Fd) score = open("/proc/self/oom_score_adj", O_WRONLY);
	rlim_t most =
		role == ROLE_QUICK || role == ROLE_INDEXER ? QUICK_MEMORY_CAP : DEBUG_MEMORY_CAP;
	rlim_t cap = MIN(wanted ?: most, most);
	struct rlimit limit = {0, 0};

	setrlimit(RLIMIT_CORE, &limit);
	getrlimit(RLIMIT_DATA, &limit);
	limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_cur, memory_use(meter).data + cap);
	require(!setrlimit(RLIMIT_DATA, &limit), "setrlimit");
	/* If the cgroup runs out of memory first, let it be this process that goes. */
	(void)!write(score, "1000", 4);
}

static gboolean clear_capabilities(void)
{
	cap_t none = cap_init();
	gboolean done = none && !cap_set_proc(none);

	cap_free(none);
	return done;
}

gboolean renounce_file_privileges(void)
{
	return !getauxval(AT_SECURE) ||
	       (!setresgid(getgid(), getgid(), getgid()) &&
		!setresuid(getuid(), getuid(), getuid()) && clear_capabilities());
}

static void drop_privileges(gboolean change_user)
{
	cap_t held = cap_get_proc();

	require(held != NULL, "capget");
	/*
	 * Without CAP_KILL the spawner could not end a worker of another user. A user namespace
	 * may have no such user, and then seccomp alone keeps the worker from files.
	 */
	if (change_user && capability_is_in(held, CAP_EFFECTIVE, CAP_KILL) &&
	    capability_is_in(held, CAP_EFFECTIVE, CAP_SETUID) && !setgroups(0, NULL) &&
	    !setresgid(NOBODY, NOBODY, NOBODY))
		require(!setresuid(NOBODY, NOBODY, NOBODY) || errno == EINVAL, "setresuid");
	require(clear_capabilities(), "capset");
	cap_free(held);
}

static void filter_system_calls(Role role)
{
	static const int allowed[] = {
		SCMP_SYS(read),		SCMP_SYS(pread64),	  SCMP_SYS(write),
		SCMP_SYS(recvmsg),	SCMP_SYS(lseek),	  SCMP_SYS(close),
		SCMP_SYS(poll),		SCMP_SYS(ppoll),	  SCMP_SYS(restart_syscall),
		SCMP_SYS(brk),		SCMP_SYS(munmap),	  SCMP_SYS(mremap),
		SCMP_SYS(madvise),	SCMP_SYS(futex),	  SCMP_SYS(sysinfo),
		SCMP_SYS(rt_sigreturn), SCMP_SYS(rt_sigprocmask), SCMP_SYS(clock_gettime),
		SCMP_SYS(exit),		SCMP_SYS(exit_group),	  SCMP_SYS(send),
		SCMP_SYS(sigaltstack),	SCMP_SYS(_llseek),
	};
	const struct scmp_arg_cmp no_code = SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0);
	/* libdw looks for files by itself, and copes with being refused. */
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));

	require(filter != NULL, "seccomp");

	int failure = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(mmap), 1, no_code);

	failure |= seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(mprotect), 1, no_code);
	failure |= seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(sendto), 1,
				    SCMP_A4(SCMP_CMP_EQ, 0));
	for (gsize i = 0; i < G_N_ELEMENTS(allowed); i++)
		failure |= seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed[i], 0);
	if (role == ROLE_INDEXER)
		failure |= seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(ftruncate), 0) |
			   seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(fstatfs), 0);
	require(!failure && !seccomp_load(filter), "seccomp");
	seccomp_release(filter);
}

void confine(Role role, gsize cap, int meter, pid_t parent)
{
	report_deaths();
	require(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "no_new_privs");
	if (role != ROLE_OPENER) {
		cap_memory(role, cap, meter);
		/* The downloader's cache belongs to our user. */
		drop_privileges(role != ROLE_DOWNLOADER);
	}
	/* A change of user resets both. Others who run as nobody must not attach to us. */
	require(!prctl(PR_SET_DUMPABLE, 0) && !prctl(PR_SET_PDEATHSIG, SIGKILL), "prctl");
	if (getppid() != parent)
		_exit(0);
	if (role == ROLE_INDEXER) {
		setpriority(PRIO_PROCESS, 0, LOWEST_PRIORITY);
		setrlimit(RLIMIT_FSIZE, &(struct rlimit){INDEXER_FILE_BYTES, INDEXER_FILE_BYTES});
	}
	if (role < CONFINED_COUNT)
		filter_system_calls(role);
}
