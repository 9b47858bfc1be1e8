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
	GQueue sending; /* they go at their clients' pace, and so leave their places to others */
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
	Handover *handover;
	gboolean is_sending;
	GBytes *body;
	GError *error;
} Job;

static void job_free(void *data)
{
	Job *job = data;

	if (job->thread) {
		g_thread_join(job->thread);
		if (!job->is_sending)
			budget_end_request(job->jobs->budget);
	} else {
		job->work.free(job->work.data);
	}
	handover_free(job->handover);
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

/* `held` is the memory that the answer takes until it has been read. */
static void prepare_answer(const Job *job, gsize held)
{
	const GPtrArray *headers = job->work.headers;

	for (guint i = 0; headers && i < headers->len; i += 2)
		exchange_add_header(job->exchange, headers->pdata[i], headers->pdata[i + 1]);
	exchange_make_room(job->exchange, job->jobs->room - MIN(job->jobs->room, held));
}

static void finish(Job *job)
{
	if (job->exchange && job->body)
		prepare_answer(job, g_bytes_get_size(job->body));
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

static void send_more(void *data)
{
	Job *job = data;
	gsize held;

	if (job->exchange && exchange_is_sending(job->exchange))
		return;

	g_autoptr(GBytes) piece = handover_take(job->handover, &held);

	if (piece && job->exchange)
		exchange_send(job->exchange, piece, send_more);
	if (!g_atomic_int_get(&job->done))
		return;
	if (job->exchange)
		exchange_end(job->exchange, job->body);
	g_queue_remove(&job->jobs->sending, job);
	job_free(job);
}

/* FALSE if it has no piece yet. */
static gboolean start_sending(Job *job)
{
	gsize held;
	g_autoptr(GBytes) piece = job->exchange ? handover_take(job->handover, &held) : NULL;

	if (!piece)
		return FALSE;
	held += g_bytes_get_size(piece);
	prepare_answer(job, held);
	exchange_begin(job->exchange, job->work.type, held);
	exchange_send(job->exchange, piece, send_more);
	job->is_sending = TRUE;
	budget_end_request(job->jobs->budget);
	g_queue_push_tail(&job->jobs->sending, job);
	return TRUE;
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
		} else if (start_sending(job)) {
			g_queue_delete_link(&jobs->running, link);
		}
	}
	for (GList *link = jobs->sending.head, *next; link; link = next) {
		next = link->next;
		send_more(link->data);
	}
	start_waiting(jobs);
}

static void on_gone(void *data)
{
	Job *job = data;

	job->exchange = NULL;
	g_atomic_int_set(&job->cancel, TRUE);
	handover_close(job->handover);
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
	g_queue_clear_full(&jobs->sending, job_free);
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
	job->handover = handover_new(jobs->wake);
	if (work->handover && exchange_takes_pieces(exchange))
		*work->handover = job->handover;
	if (work->headers)
		g_ptr_array_ref(work->headers);
	exchange_defer(exchange, on_gone, job);
	g_queue_push_tail(&jobs->waiting, job);
	start_waiting(jobs);
}
