#include "object/pool.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <sys/wait.h>

#include "base/error.h"
#include "object/object.h"

#define WORKERS_PER_ROLE 6
#define START_TIMEOUT (60 * G_TIME_SPAN_SECOND)
#define IDLE_TIMEOUT (90 * G_TIME_SPAN_SECOND)
#define SPARE_IDLE_TIMEOUT (3 * G_TIME_SPAN_SECOND)

static const struct {
	GTimeSpan late, hung;
} deadlines[ROLE_COUNT] = {
	[ROLE_QUICK] = {250 * G_TIME_SPAN_MILLISECOND, 10 * G_TIME_SPAN_SECOND},
	[ROLE_DEBUG] = {G_TIME_SPAN_SECOND, 30 * G_TIME_SPAN_SECOND},
	/* It goes on from there at the next try. */
	[ROLE_INDEXER] = {G_TIME_SPAN_HOUR, G_TIME_SPAN_HOUR},
	[ROLE_OPENER] = {100 * G_TIME_SPAN_MILLISECOND, 10 * G_TIME_SPAN_SECOND},
	[ROLE_DOWNLOADER] = {250 * G_TIME_SPAN_MILLISECOND, 300 * G_TIME_SPAN_SECOND},
};

struct Worker {
	Pool *pool;
	Role role;
	guint32 serial; /* 0 for a free place */
	Fd socket;
	gboolean ready;
	PoolDone *done;
	void *job;
	guint64 group;
	gint64 since; /* when it last became busy or idle */
	Inbox inbox;
};

struct Pool {
	Fd epoll, timer, spawner;
	pid_t spawner_pid;
	guint32 last_serial;
	gint64 alarm; /* when the timer goes off, or 0 */
	gsize cap;
	char *problem;
	Worker workers[ROLE_COUNT][WORKERS_PER_ROLE];
};

/* The first of a role's running workers after `last`, or with NULL the very first. */
static Worker *next_worker(Pool *pool, Role role, const Worker *last)
{
	for (gssize i = last ? last - pool->workers[role] + 1 : 0; i < WORKERS_PER_ROLE; i++)
		if (pool->workers[role][i].serial)
			return &pool->workers[role][i];
	return NULL;
}

static gboolean watch(Pool *pool, int fd, Worker *worker)
{
	struct epoll_event event = {.events = EPOLLIN, .data.ptr = worker};

	return !epoll_ctl(pool->epoll, EPOLL_CTL_ADD, fd, &event);
}

Pool *pool_new(GError **error)
{
	Pool *pool = g_new0(Pool, 1);

	pool->spawner = -1;
	pool->epoll = epoll_create1(EPOLL_CLOEXEC);
	pool->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (pool->epoll >= 0 && pool->timer >= 0 && watch(pool, pool->timer, NULL))
		return pool;
	(void)error_failed(error, "cannot prepare to watch the workers: %s", g_strerror(errno));
	pool_free(pool);
	return NULL;
}

/* The spawner kills its workers and leaves. It touches no workload's file, so it is prompt. */
static void stop_spawner(Pool *pool)
{
	if (pool->spawner < 0)
		return;
	/* A child of ours that has not yet run exec holds a copy, so close() alone would not do. */
	shutdown(pool->spawner, SHUT_RDWR);
	fd_close(&pool->spawner);
	TEMP_FAILURE_RETRY(waitpid(pool->spawner_pid, NULL, 0));
}

/* Workers get no more of the environment than they need: the rest may hold secrets. */
static GPtrArray *worker_environment(void)
{
	static const char *const wanted[] = {
		"DEBUGINFOD_*",	     "HOME=*",	       "XDG_CACHE_HOME=*",
		"*_proxy=*",	     "*_PROXY=*",      "SSL_CERT*",
		"LD_LIBRARY_PATH=*", "*SAN_OPTIONS=*", (CACHE_VARIABLE "=*"),
	};
	GPtrArray *kept = g_ptr_array_new();

	for (char **variable = environ; *variable; variable++) {
		for (gsize i = 0; i < G_N_ELEMENTS(wanted); i++) {
			if (g_pattern_match_simple(wanted[i], *variable)) {
				g_ptr_array_add(kept, *variable);
				break;
			}
		}
	}
	/* Otherwise GLib keeps freed blocks for itself. */
	g_ptr_array_add(kept, "G_SLICE=always-malloc");
	g_ptr_array_add(kept, NULL);
	return kept;
}

/*
 * Workers are forked from a spawner. A fork of ours would inherit threads' locks, secrets and
 * writable BPF maps, and an exec for each would load and relocate every library again.
 */
static gboolean start_spawner(Pool *pool)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return FALSE;

	g_auto(Fd) ours = ends[0];
	g_auto(Fd) theirs = ends[1];
	g_autoptr(GPtrArray) environment = worker_environment();
	char *argv[] = {"smolder", WORKER_VERB, NULL};
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t blocked;

	/* Whoever stops us may signal the whole group, and the last names are still to come. */
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGINT);
	sigaddset(&blocked, SIGTERM);
	sigaddset(&blocked, SIGHUP);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &blocked);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, theirs, STDIN_FILENO);
	posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);

	int failure = posix_spawn(&pool->spawner_pid, "/proc/self/exe", &actions, &attributes, argv,
				  (char **)environment->pdata);

	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	if (failure) {
		errno = failure;
		return FALSE;
	}
	fcntl(ours, F_SETFL, O_NONBLOCK);
	pool->spawner = g_steal_fd(&ours);
	return TRUE;
}

static gboolean order(Pool *pool, SpawnerOrder order, int fd)
{
	return pool->spawner >= 0 &&
	       socket_send(pool->spawner, &order, sizeof(order), &fd, fd >= 0) == sizeof(order);
}

static gboolean start_worker(Pool *pool, Worker *worker, Role role)
{
	SpawnerOrder start = {++pool->last_serial, role, role < READER_COUNT ? pool->cap : 0};
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return FALSE;

	g_auto(Fd) ours = ends[0];
	g_auto(Fd) theirs = ends[1];

	if (!order(pool, start, theirs)) {
		if (pool->spawner >= 0 && errno != EPIPE && errno != ECONNRESET)
			return FALSE;
		stop_spawner(pool);
		if (!start_spawner(pool) || !order(pool, start, theirs))
			return FALSE;
	}
	if (fcntl(ours, F_SETFL, O_NONBLOCK) || !watch(pool, ours, worker))
		return FALSE;
	*worker = (Worker){
		.pool = pool, .role = role, .serial = start.serial, .socket = g_steal_fd(&ours)};
	return TRUE;
}

static void close_worker(Worker *worker)
{
	epoll_ctl(worker->pool->epoll, EPOLL_CTL_DEL, worker->socket, NULL);
	fd_close(&worker->socket);
	inbox_clear(&worker->inbox);
	worker->serial = 0;
}

static void end_worker(Worker *worker, Cause cause)
{
	order(worker->pool, (SpawnerOrder){worker->serial, ROLE_COUNT, 0}, -1);
	close_worker(worker);
	if (worker->job)
		worker->done(g_steal_pointer(&worker->job), NULL,
			     worker->ready ? cause : CAUSE_NO_WORKER);
}

void pool_free(Pool *pool)
{
	if (!pool)
		return;
	for (Role role = 0; role < ROLE_COUNT; role++)
		for (Worker *worker = NULL; (worker = next_worker(pool, role, worker));)
			close_worker(worker);
	stop_spawner(pool);
	fd_close(&pool->epoll);
	fd_close(&pool->timer);
	g_free(pool->problem);
	g_free(pool);
}

int pool_fd(const Pool *pool)
{
	return pool->epoll;
}

const char *pool_problem(const Pool *pool)
{
	return pool->problem;
}

static void set_problem(Pool *pool, const char *reason)
{
	g_free(pool->problem);
	pool->problem = g_strdup_printf(
		"cannot start a worker to read unwind rules and names: %.200s", reason);
}

static void set_alarm(Pool *pool, gint64 time)
{
	struct itimerspec when = {
		.it_value = {time / G_USEC_PER_SEC, time % G_USEC_PER_SEC * 1000},
	};

	if (pool->alarm && pool->alarm <= time)
		return;
	pool->alarm = time;
	timerfd_settime(pool->timer, TFD_TIMER_ABSTIME, &when, NULL);
}

void pool_wake(Pool *pool)
{
	set_alarm(pool, g_get_monotonic_time());
}

static void take_reply(Worker *worker)
{
	Pool *pool = worker->pool;
	InboxState state =
		inbox_fill(&worker->inbox, worker->socket, worker->role >= CONFINED_COUNT);

	if (state == INBOX_WAITING)
		return;
	if (state == INBOX_CLOSED) {
		end_worker(worker, CAUSE_CRASHED);
		return;
	}

	g_auto(Inbox) reply = worker->inbox;
	Cursor cursor = inbox_cursor(&reply);
	MessageType type = cursor_u8(&cursor);

	worker->inbox = (Inbox){0};
	worker->since = g_get_monotonic_time();
	if (type == REPLY_READY && !worker->ready) {
		worker->ready = TRUE;
		g_clear_pointer(&pool->problem, g_free);
	} else if (type == REPLY_DYING) {
		Cause cause = cursor_u8(&cursor);

		if (!worker->ready)
			set_problem(pool, cursor_string(&cursor));
		end_worker(worker, cause < CAUSE_COUNT ? cause : CAUSE_CRASHED);
	} else if (!worker->job ||
		   !worker->done(g_steal_pointer(&worker->job), &reply, CAUSE_NONE)) {
		end_worker(worker, CAUSE_CRASHED);
	}
}

void pool_dispatch(Pool *pool)
{
	struct epoll_event events[ROLE_COUNT * WORKERS_PER_ROLE + 1];
	int count = epoll_wait(pool->epoll, events, G_N_ELEMENTS(events), 0);

	for (int i = 0; i < count; i++) {
		if (events[i].data.ptr)
			take_reply(events[i].data.ptr);
		else if (read(pool->timer, &(guint64){0}, sizeof(guint64)) > 0)
			pool->alarm = 0;
	}
}

static gboolean is_late(const Worker *worker, gint64 now)
{
	return worker->job && worker->ready && now - worker->since >= deadlines[worker->role].late;
}

static void tidy_role(Pool *pool, Role role, gint64 now)
{
	const Worker *newest = NULL;

	for (Worker *worker = NULL; (worker = next_worker(pool, role, worker));)
		if (!is_late(worker, now) && (!newest || worker->since > newest->since))
			newest = worker;
	for (Worker *worker = NULL; (worker = next_worker(pool, role, worker));) {
		GTimeSpan limit = worker == newest ? IDLE_TIMEOUT : SPARE_IDLE_TIMEOUT;

		if (worker->job)
			limit = worker->ready ? deadlines[role].hung : START_TIMEOUT;
		if (now - worker->since >= limit)
			end_worker(worker, CAUSE_HUNG);
	}
}

void pool_tidy(Pool *pool)
{
	/* If it is we who were stopped or starved, the replies are there. */
	pool_dispatch(pool);
	for (Role role = 0; role < ROLE_COUNT; role++)
		tidy_role(pool, role, g_get_monotonic_time());
}

void pool_dismiss(Pool *pool, Role role)
{
	for (Worker *worker = NULL; (worker = next_worker(pool, role, worker));)
		if (!worker->job)
			end_worker(worker, CAUSE_NONE);
}

void pool_set_cap(Pool *pool, gsize cap)
{
	pool->cap = cap;
}

Worker *pool_take(Pool *pool, Role role, guint32 liked, gboolean *failed)
{
	gint64 now = g_get_monotonic_time();
	Worker *best = NULL;

	*failed = FALSE;
	for (Worker *worker = NULL; (worker = next_worker(pool, role, worker));) {
		if (is_late(worker, now))
			continue;
		if (!best || worker->serial == liked || (best->job && !worker->job))
			best = worker;
		if (worker->serial == liked)
			break;
	}
	if (best && best->job && best->ready)
		set_alarm(pool, best->since + deadlines[role].late);
	if (best)
		return best->job ? NULL : best;

	for (guint i = 0; i < WORKERS_PER_ROLE; i++) {
		Worker *worker = &pool->workers[role][i];

		if (worker->serial)
			continue;
		if (start_worker(pool, worker, role))
			return worker;
		set_problem(pool, g_strerror(errno));
		*failed = TRUE;
		break;
	}
	return NULL;
}

guint32 worker_serial(const Worker *worker)
{
	return worker->serial;
}

gboolean worker_give(Worker *worker, PoolJob job, GByteArray *request, const int *fds,
		     guint fd_count)
{
	/* An idle worker's socket has room for any request. */
	if (!message_send(worker->socket, request, fds, fd_count)) {
		end_worker(worker, CAUSE_CRASHED);
		return FALSE;
	}
	worker->done = job.done;
	worker->job = job.job;
	worker->group = job.group;
	worker->since = g_get_monotonic_time();
	return TRUE;
}

guint pool_count_late(Pool *pool, Role role, guint64 group)
{
	gint64 now = g_get_monotonic_time();
	guint count = 0;

	for (Worker *worker = NULL; (worker = next_worker(pool, role, worker));)
		count += worker->group == group && is_late(worker, now);
	return count;
}

void pool_tell(Pool *pool, Role role, GByteArray *request)
{
	gint64 now = g_get_monotonic_time();

	for (Worker *worker = NULL; (worker = next_worker(pool, role, worker));)
		if (worker->ready && !is_late(worker, now) &&
		    !message_send(worker->socket, request, NULL, 0))
			end_worker(worker, CAUSE_CRASHED);
}
