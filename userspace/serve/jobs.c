#include "serve/jobs.h"

#include <errno.h>
#include <malloc.h>
#include <sys/eventfd.h>

#include "agent/usage.h"
#include "base/error.h"
#include "base/fd.h"

#define MAX_WAITING 32
static const struct timeval memory_check_time = {0, 20000};

struct Jobs {
	Budget *budget;
	guint width;
	GQueue waiting, running;
	Fd wake;
	struct event *woken, *memory_check;
	guint64 idle_memory, room; /* before the jobs that run now, and what they may add */
};

typedef struct {
	Jobs *jobs;
	Exchange *exchange; /* NULL once the client has left */
	Work work;
	GThread *thread;
	gint cancel, done;
	GBytes *body;
	GError *error;
} Job;

static void job_free(void *data)
{
	Job *job = data;

	if (job->thread) {
		g_thread_join(job->thread);
		budget_end_request(job->jobs->budget);
	} else {
		job->work.free(job->work.data);
	}
	g_clear_pointer(&job->body, g_bytes_unref);
	g_clear_error(&job->error);
	g_clear_pointer(&job->work.headers, g_ptr_array_unref);
	g_free(job);
}

static void *run(void *data)
{
	Job *job = data;

	job->body = job->work.make(job->work.data, &job->cancel, &job->error);
	job->work.free(job->work.data);
	/* A day's flame graph takes many times the memory that the agent lives in. */
	malloc_trim(0);
	g_atomic_int_set(&job->done, TRUE);
	eventfd_write(job->jobs->wake, 1);
	return NULL;
}

static void finish(Job *job)
{
	const GPtrArray *headers = job->exchange && job->body ? job->work.headers : NULL;

	for (guint i = 0; headers && i < headers->len; i += 2)
		exchange_add_header(job->exchange, headers->pdata[i], headers->pdata[i + 1]);
	if (job->exchange && job->body)
		exchange_make_room(job->exchange,
				   job->jobs->room -
					   MIN(job->jobs->room, g_bytes_get_size(job->body)));
	if (job->exchange && job->body)
		exchange_reply(job->exchange, 200, job->work.type, job->body);
	else if (job->exchange && (job->cancel || !job->error))
		exchange_say(
			job->exchange, 503,
			"this query needs more than the %u MB that queries may take; narrow its range, filter it, or use "
			"`smolder query`",
			(guint)(job->jobs->room / 1000000));
	else if (job->exchange)
		exchange_fail(job->exchange, job->error);
	job_free(job);
}

/* If the kernel were left to end a query that is too large, it would end sampling with it. */
static void on_memory_check(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
	Jobs *jobs = data;
	Job *oldest = g_queue_peek_head(&jobs->running);

	if (!oldest)
		return;
	if (usage_resident() > jobs->idle_memory + jobs->room)
		g_atomic_int_set(&oldest->cancel, TRUE);
	evtimer_add(jobs->memory_check, &memory_check_time);
}

static void start_waiting(Jobs *jobs)
{
	if (jobs->waiting.length && !evtimer_pending(jobs->memory_check, NULL)) {
		jobs->idle_memory = usage_resident();
		jobs->room = budget_query_room(jobs->budget);
		evtimer_add(jobs->memory_check, &memory_check_time);
	}
	/* The budget is checked only while no job runs, so jobs must not overlap for ever. */
	while (jobs->waiting.length &&
	       jobs->running.length < (budget_is_overdue(jobs->budget) ? 1 : jobs->width)) {
		Job *job = g_queue_pop_head(&jobs->waiting);

		job->thread = g_thread_try_new("query", run, job, &job->error);
		if (!job->thread) {
			finish(job);
			continue;
		}
		budget_begin_request(jobs->budget);
		g_queue_push_tail(&jobs->running, job);
	}
}

static void on_wake(evutil_socket_t fd, short what G_GNUC_UNUSED, void *data)
{
	Jobs *jobs = data;
	eventfd_t count;

	eventfd_read(fd, &count);
	for (GList *link = jobs->running.head, *next; link; link = next) {
		Job *job = link->data;

		next = link->next;
		if (g_atomic_int_get(&job->done)) {
			g_queue_delete_link(&jobs->running, link);
			finish(job);
		}
	}
	start_waiting(jobs);
}

static void on_gone(void *data)
{
	Job *job = data;

	job->exchange = NULL;
	g_atomic_int_set(&job->cancel, TRUE);
	if (g_queue_remove(&job->jobs->waiting, job))
		job_free(job);
}

Jobs *jobs_new(struct event_base *base, Budget *budget, guint width, GError **error)
{
	int wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	if (wake < 0) {
		(void)error_failed(error, "cannot make an eventfd: %s", g_strerror(errno));
		return NULL;
	}

	Jobs *jobs = g_new0(Jobs, 1);

	jobs->budget = budget;
	jobs->width = width;
	jobs->wake = wake;
	jobs->woken = event_new(base, wake, EV_READ | EV_PERSIST, on_wake, jobs);
	jobs->memory_check = evtimer_new(base, on_memory_check, jobs);
	event_add(jobs->woken, NULL);
	return jobs;
}

void jobs_free(Jobs *jobs)
{
	if (!jobs)
		return;
	g_queue_clear_full(&jobs->running, job_free);
	event_free(jobs->woken);
	event_free(jobs->memory_check);
	fd_close(&jobs->wake);
	g_free(jobs);
}

gboolean jobs_turn_away(const Jobs *jobs, Exchange *exchange)
{
	if (jobs->waiting.length < MAX_WAITING)
		return FALSE;
	exchange_add_header(exchange, "Retry-After", "1");
	exchange_say(exchange, 503, "%d queries are waiting already; try again", MAX_WAITING);
	return TRUE;
}

void jobs_add(Jobs *jobs, Exchange *exchange, const Work *work)
{
	Job *job = g_new0(Job, 1);

	job->jobs = jobs;
	job->exchange = exchange;
	job->work = *work;
	if (work->headers)
		g_ptr_array_ref(work->headers);
	exchange_defer(exchange, on_gone, job);
	g_queue_push_tail(&jobs->waiting, job);
	start_waiting(jobs);
}
