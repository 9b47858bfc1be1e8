#include "worker/spawner.h"

/*
 * The process that forks, kills and reaps the workers. It keeps the privileges that the opener
 * needs, and touches nothing of a workload's, so it never stalls.
 */
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/resources.h"
#include "worker/confine.h"
#include "worker/worker.h"

/* A process that waits for a FUSE daemon outlives even SIGKILL. */
#define LAST_WAIT_MILLISECONDS 300

typedef struct {
	guint32 serial;
	pid_t pid;
} Child;

G_NORETURN static void run_worker(Role role, gsize cap, pid_t spawner)
{
	static const char *const names[] = {WORKER_QUICK_NAME, WORKER_DEBUG_NAME,
					    WORKER_INDEXER_NAME, "smolder-open", "smolder-fetch"};
	int meter = open("/proc/self/statm", O_RDONLY);
	g_autoptr(GByteArray) ready = message_new(REPLY_READY);

	prctl(PR_SET_NAME, names[role]);
	if (role == ROLE_QUICK || role == ROLE_OPENER)
		resources_raise_priority();
	confine(role, cap, meter, spawner);
	message_send(WORKER_SOCKET, ready, NULL, 0);
	if (role == ROLE_OPENER)
		opener_serve();
	else if (role == ROLE_DOWNLOADER)
		downloader_serve();
	else if (role == ROLE_INDEXER)
		indexer_serve();
	else
		reader_serve(role, meter);
	_exit(0);
}

static void start(GArray *children, SpawnerOrder order, int socket)
{
	pid_t spawner = getpid();
	Child child = {order.serial, fork()};

	if (child.pid > 0)
		g_array_append_val(children, child);
	if (child.pid)
		return;
	dup2(socket, WORKER_SOCKET);
	closefrom(STDERR_FILENO + 1);
	run_worker(order.role, order.cap, spawner);
}

/* Kills them all if `serial` is 0. */
static void kill_children(const GArray *children, guint32 serial)
{
	for (guint i = 0; i < children->len; i++)
		if (!serial || g_array_index(children, Child, i).serial == serial)
			kill(g_array_index(children, Child, i).pid, SIGKILL);
}

static void reap(GArray *children, int signals)
{
	struct signalfd_siginfo info;

	while (read(signals, &info, sizeof(info)) > 0)
		continue;
	for (guint i = children->len; i-- > 0;)
		if (waitpid(g_array_index(children, Child, i).pid, NULL, WNOHANG))
			g_array_remove_index_fast(children, i);
}

static gboolean obey(GArray *children)
{
	g_auto(Descriptors) descriptors = {0};
	SpawnerOrder order;

	if (socket_receive(WORKER_SOCKET, &order, sizeof(order), &descriptors) != sizeof(order))
		return FALSE;
	if (order.role >= ROLE_COUNT)
		kill_children(children, order.serial);
	else if (descriptors.length)
		start(children, order, descriptors.fds[0]);
	return TRUE;
}

/* A worker that cannot die must not hold our caller's pipes open, nor its working directory. */
static gboolean detach(void)
{
	g_auto(Fd) null = open("/dev/null", O_WRONLY);

	return dup2(null, STDOUT_FILENO) >= 0 && dup2(null, STDERR_FILENO) >= 0 && !chdir("/");
}

int spawner_main(void)
{
	g_autoptr(GArray) children = g_array_new(FALSE, FALSE, sizeof(Child));
	sigset_t deaths;

	prctl(PR_SET_NAME, "smolder-workers");
	/* Children of a process that ignores the signal vanish with their CPU time. */
	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&deaths);
	sigaddset(&deaths, SIGCHLD);
	sigprocmask(SIG_BLOCK, &deaths, NULL);
	if (!renounce_file_privileges() || !detach())
		return 1;

	g_auto(Fd) signals = signalfd(-1, &deaths, SFD_NONBLOCK);
	struct pollfd watched[] = {{signals, POLLIN, 0}, {WORKER_SOCKET, POLLIN, 0}};

	while (TEMP_FAILURE_RETRY(poll(watched, 2, -1)) > 0) {
		if (watched[0].revents)
			reap(children, signals);
		if (watched[1].revents && !obey(children))
			break;
	}
	kill_children(children, 0);
	while (children->len && poll(watched, 1, LAST_WAIT_MILLISECONDS) > 0)
		reap(children, signals);
	/* Running the libraries' destructors would cost as much as all the rest. */
	_exit(0);
}
