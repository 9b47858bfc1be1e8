#include "jit/jit.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>

#include "base/error.h"
#include "base/fd.h"

#define MAX_THREADS 32
#define SLOW_READ (50 * MILLISECOND)
#define COLD (300 * SECOND)

typedef struct {
	JitProcess *process;
	Clocks *clocks;
	guint64 started; /* 0 while it waits for a thread */
	guint64 cpu_time;
} Read;

struct Jit {
	Clocks *clocks;
	JitShared *shared;
	Fd epoll, wake;
	GThreadPool *threads; /* or NULL */
	GPtrArray *reads;     /* under way */
	GAsyncQueue *done;
};

static guint64 thread_cpu_time(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return time.tv_sec * SECOND + time.tv_nsec;
}

static void run_read(void *data, void *context)
{
	Read *read = data;
	Jit *jit = context;
	guint64 before = thread_cpu_time();

	__atomic_store_n(&read->started, clocks_now(read->clocks), __ATOMIC_RELAXED);
	jit_process_read(read->process, read->clocks);
	read->cpu_time = thread_cpu_time() - before;
	g_async_queue_push(jit->done, read);
	eventfd_write(jit->wake, 1);
}

static void end_read(Jit *jit, Read *read)
{
	jit_process_end_read(read->process, clocks_now(jit->clocks), read->cpu_time);
	g_ptr_array_remove_fast(jit->reads, read);
	jit_process_unref(read->process);
	clocks_free(read->clocks);
	g_free(read);
}

static gboolean wake_on(const Jit *jit, int fd)
{
	return !epoll_ctl(jit->epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {0}});
}

Jit *jit_new(Clocks *clocks, gsize budget, JitDeadlines deadlines, GError **error)
{
	g_autoptr(Jit) jit = g_new(Jit, 1);

	*jit = (Jit){
		.clocks = clocks,
		.shared = g_rc_box_new0(JitShared),
		.epoll = epoll_create1(EPOLL_CLOEXEC),
		.wake = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC),
		.reads = g_ptr_array_new(),
		.done = g_async_queue_new(),
	};
	jit->shared->budget.limit = (gssize)budget;
	jit->shared->deadlines = deadlines;
	jit->shared->inotify = -1;
	if (jit->epoll < 0 || jit->wake < 0 || !wake_on(jit, jit->wake)) {
		(void)error_failed(error, "cannot follow JIT files: %s", g_strerror(errno));
		return NULL;
	}
	return g_steal_pointer(&jit);
}

void jit_free(Jit *jit)
{
	if (!jit)
		return;
	g_atomic_int_set(&jit->shared->stopping, TRUE);
	while (jit->reads->len > 0) {
		Read *read = g_async_queue_timeout_pop(jit->done, G_USEC_PER_SEC);

		/* A thread that is stuck in a file system still has the use of all this. */
		if (!read)
			return;
		end_read(jit, read);
	}
	if (jit->threads)
		g_thread_pool_free(jit->threads, FALSE, TRUE);
	fd_close(&jit->epoll);
	fd_close(&jit->wake);
	fd_close(&jit->shared->inotify);
	g_rc_box_release(jit->shared);
	g_ptr_array_unref(jit->reads);
	g_async_queue_unref(jit->done);
	g_free(jit);
}

JitShared *jit_shared(const Jit *jit)
{
	return jit->shared;
}

int jit_fd(const Jit *jit)
{
	return jit->epoll;
}

static void take_notifications(const Jit *jit)
{
	struct inotify_event events[64]; /* a watch on a file gives no names */
	ssize_t size = read(jit->shared->inotify, events, sizeof(events));

	for (ssize_t i = 0; i < size / (ssize_t)sizeof(*events); i++)
		for (GList *link = jit->shared->processes.head;
		     link && events[i].mask & (IN_CLOSE_WRITE | IN_MODIFY); link = link->next)
			jit_process_notify(link->data, events[i].wd);
}

gboolean jit_dispatch(Jit *jit)
{
	gboolean answered = FALSE;
	eventfd_t count;

	if (!jit->threads)
		return FALSE;
	eventfd_read(jit->wake, &count);
	for (Read *read; (read = g_async_queue_try_pop(jit->done)); answered = TRUE)
		end_read(jit, read);
	take_notifications(jit);
	return answered;
}

/* Without inotify, writers that keep no descriptor open are only timed less closely. */
static gboolean start_threads(Jit *jit)
{
	g_autoptr(GError) error = NULL;

	if (jit->threads)
		return TRUE;
	jit->threads = g_thread_pool_new(run_read, jit, 1, TRUE, &error);
	if (!jit->threads)
		return FALSE;
	jit->shared->inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	wake_on(jit, jit->shared->inotify);
	return TRUE;
}

/* One thread does for all, but for the files that are slow to read. */
static void count_threads(const Jit *jit, guint64 now)
{
	int wanted = 1;

	for (guint i = 0; i < jit->reads->len; i++) {
		Read *read = jit->reads->pdata[i];
		guint64 started = __atomic_load_n(&read->started, __ATOMIC_RELAXED);

		wanted += started && started + SLOW_READ < now;
	}
	wanted = MIN(wanted, MAX_THREADS);
	if (wanted != g_thread_pool_get_max_threads(jit->threads))
		g_thread_pool_set_max_threads(jit->threads, wanted, NULL);
}

void jit_flush(Jit *jit)
{
	if (!jit->shared->has_requests || !start_threads(jit))
		return;

	guint64 now = clocks_now(jit->clocks);

	jit->shared->has_requests = FALSE;
	for (GList *link = jit->shared->processes.head; link; link = link->next) {
		if (!jit_process_begin_read(link->data, now))
			continue;

		Read *read = g_new(Read, 1);

		*read = (Read){jit_process_ref(link->data), clocks_copy(jit->clocks), 0, 0};
		g_ptr_array_add(jit->reads, read);
		g_thread_pool_push(jit->threads, read, NULL);
	}
	count_threads(jit, now);
}

gboolean jit_is_reading(const Jit *jit)
{
	return jit->reads->len > 0;
}

static gboolean is_over_budget(const Jit *jit)
{
	const JitBudget *budget = &jit->shared->budget;

	return __atomic_load_n(&budget->used, __ATOMIC_RELAXED) > budget->limit;
}

/* Evicts ever warmer code, down to that which was needed in the last second or so. */
static void evict(const Jit *jit, guint64 now, gboolean for_good)
{
	for (guint64 age = COLD; age >= SECOND; age /= 2) {
		for (GList *link = jit->shared->processes.head; link; link = link->next)
			jit_process_evict(link->data, now - MIN(now, age), for_good);
		if (!is_over_budget(jit))
			break;
	}
}

void jit_tidy(Jit *jit, guint64 settled)
{
	guint64 now = clocks_now(jit->clocks);

	for (GList *link = jit->shared->processes.head; link; link = link->next)
		jit_process_settle(link->data, settled);
	evict(jit, now, FALSE);
	if (is_over_budget(jit))
		evict(jit, now, TRUE);
}

void jit_stop(Jit *jit)
{
	jit->shared->stopped = clocks_now(jit->clocks);
}

Counters jit_counters(const Jit *jit)
{
	static const CounterInfo info[] = {JIT_COUNTERS(COUNTER_INFO)};

	return (Counters){info, jit->shared->counts, JIT_COUNTER_COUNT};
}
