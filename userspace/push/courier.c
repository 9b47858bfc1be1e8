#include "push/courier.h"

#include <signal.h>

#include "base/clock.h"
#include "base/times.h"
#include "push/pace.h"
#include "push/shape.h"
#include "store/cursors.h"
#include "store/reader.h"

/* Pyroscope's limit for a profile. For all others it bounds the memory that encoding takes. */
#define MAX_SAMPLES 16000
/* A receiver that finds less than this too large would not take its halves either. */
#define SMALLEST_SPLIT 512
#define QUIET_TIME (600 * SECOND)
#define WINDOW_DURATION (10 * SECOND)
#define MAX_UNSAVED 100

struct Courier {
	const PushConfig *config;
	const Destination *destination;
	GThread *thread;
	gint cancelled;

	GMutex lock;
	GCond changed;
	gboolean woken, hurried, finished;
	PushStatus status;
	gint64 closed; /* when the window in hand did, in Unix nanoseconds, or 0 */

	/* The rest is the thread's alone. */
	Client *client;
	StoreReader *reader;
	Pace pace;
	guint64 done, saved; /* window numbers */
	gint64 took;	     /* by the last request */
	gint64 oldest;	     /* as in Verdict */
	guint64 too_old;     /* windows passed over since the last were reported */
	char *refusal;	     /* the first reason for the window in hand */
	gboolean complained;
	gint64 quiet_until[PUSH_FAILURE_COUNT + 1]; /* the last is for warnings */
};

#define say(courier, format, ...) \
	(courier)->config->say("push to %s: " format, (courier)->destination->name, ##__VA_ARGS__)

static gint64 now(void)
{
	return g_get_monotonic_time() * MICROSECOND;
}

static void count(Courier *courier, guint64 *counter, guint64 amount)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&courier->lock);

	*counter += amount;
}

static void set_closed(Courier *courier, gint64 closed)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&courier->lock);

	courier->closed = closed;
}

/* Returns FALSE, and soon, once the agent is stopping. */
static gboolean rest(Courier *courier, gint64 duration)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&courier->lock);
	gint64 deadline = (now() + duration) / MICROSECOND;

	while (!courier->hurried && g_cond_wait_until(&courier->changed, &courier->lock, deadline))
		;
	return !courier->hurried;
}

/* Whether a window was stored since the last call. With `waits`, FALSE means that none will be. */
static gboolean take_wake(Courier *courier, gboolean waits)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&courier->lock);
	gboolean woken;

	while (waits && !courier->woken && !courier->hurried)
		g_cond_wait(&courier->changed, &courier->lock);
	woken = courier->woken;
	courier->woken = FALSE;
	return woken;
}

/* A trouble that lasts, or comes and goes, is logged only now and then. */
static gboolean is_news(Courier *courier, guint subject)
{
	if (now() < courier->quiet_until[subject])
		return FALSE;
	courier->quiet_until[subject] = now() + QUIET_TIME;
	return TRUE;
}

/* Notes a failure and waits. Returns whether to try again. */
static gboolean back_off(Courier *courier, guint failure, const char *reason, gint64 retry_after)
{
	if (g_atomic_int_get(&courier->cancelled))
		return FALSE;
	count(courier, &courier->status.failures[failure], 1);
	if (is_news(courier, failure)) {
		say(courier, "%s; profiles wait in the store, and it is tried again", reason);
		courier->complained = TRUE;
	}
	return rest(courier, pace_retry(&courier->pace, retry_after));
}

/* Tries until the verdict is final. Returns FALSE if the agent stops first. */
static gboolean post(Courier *courier, GBytes *body, Verdict *verdict)
{
	do {
		gint64 start = now();

		verdict_clear(verdict);
		if (g_atomic_int_get(&courier->cancelled))
			return FALSE;
		*verdict = client_post(courier->client, body);
		courier->took = now() - start;
		if (verdict->accepted || verdict->failure == PUSH_FAILED_REFUSED ||
		    verdict->failure == PUSH_FAILED_TOO_LARGE) {
			courier->pace.failures = 0;
			return TRUE;
		}
	} while (back_off(courier, verdict->failure, verdict->reason, verdict->retry_after));
	return FALSE;
}

static void note_accepted(Courier *courier, Piece piece, gsize bytes, const char *warning)
{
	guint64 samples = 0;

	for (guint32 i = 0; i < piece.count; i++)
		samples += profile_sample(piece.profile, piece.first + i)->count;
	count(courier, &courier->status.samples, samples);
	count(courier, &courier->status.bytes, bytes);
	if (courier->complained)
		say(courier, "working again");
	courier->complained = FALSE;
	if (warning && is_news(courier, PUSH_FAILURE_COUNT))
		say(courier, "the receiver warns: %s", warning);
}

typedef enum {
	PIECE_DONE,
	PIECE_TOO_LARGE,
	PIECE_INTERRUPTED,
} PieceResult;

static PieceResult send_piece(Courier *courier, Piece piece)
{
	g_autoptr(GBytes) body = NULL;
	g_auto(Verdict) verdict = {0};
	gsize size;

	if (piece.count > MAX_SAMPLES)
		return PIECE_TOO_LARGE;
	body = courier->destination->protocol->encode(piece, &size);
	if (size > courier->destination->max_size && piece.count > 1)
		return PIECE_TOO_LARGE;
	if (!post(courier, body, &verdict))
		return PIECE_INTERRUPTED;
	if (verdict.accepted) {
		note_accepted(courier, piece, g_bytes_get_size(body), verdict.reason);
		return PIECE_DONE;
	}
	if (verdict.failure == PUSH_FAILED_TOO_LARGE && piece.count > 1 && size >= SMALLEST_SPLIT) {
		count(courier, &courier->status.failures[PUSH_FAILED_TOO_LARGE], 1);
		if (is_news(courier, PUSH_FAILED_TOO_LARGE))
			say(courier,
			    "%s; sending halves. A max-size under %zu would avoid the detour",
			    verdict.reason, size);
		return PIECE_TOO_LARGE;
	}
	count(courier, &courier->status.failures[PUSH_FAILED_REFUSED], 1);
	courier->oldest = verdict.oldest;
	if (!courier->refusal)
		courier->refusal = g_steal_pointer(&verdict.reason);
	return PIECE_DONE;
}

/* Returns FALSE if the agent stops first. */
static gboolean send_window(Courier *courier, const Profile *shaped)
{
	g_autoptr(GArray) waiting = g_array_new(FALSE, FALSE, sizeof(Piece));
	Piece piece = {shaped, 0, profile_sample_count(shaped)}, halves[2];

	g_array_append_val(waiting, piece);
	while (waiting->len) {
		PieceResult result;

		piece = g_array_index(waiting, Piece, 0);
		g_array_remove_index(waiting, 0);
		result = send_piece(courier, piece);
		if (result == PIECE_INTERRUPTED)
			return FALSE;
		if (result == PIECE_TOO_LARGE) {
			piece_split(piece, halves);
			g_array_prepend_vals(waiting, halves, 2);
		}
	}
	return TRUE;
}

/* The saved number is that of the next window, which is never the 0 of an unknown cursor. */
static void save_cursor(Courier *courier)
{
	g_autoptr(GError) error = NULL;

	if (store_cursor_save(courier->config->data_dir, courier->destination->cursor,
			      courier->done + 1, &error)) {
		courier->saved = courier->done;
		return;
	}
	count(courier, &courier->status.failures[PUSH_FAILED_STORE], 1);
	if (is_news(courier, PUSH_FAILED_STORE))
		say(courier, "%s; a restart would send some profiles again", error->message);
}

/* A destination that is new to the store starts `backfill` before its end. */
static gboolean load_cursor(Courier *courier)
{
	guint64 next = store_cursor_load(courier->config->data_dir, courier->destination->cursor);
	guint64 wanted = courier->destination->backfill / WINDOW_DURATION;
	g_autoptr(GError) error = NULL;
	StoreExtent extent;

	if (next) {
		courier->done = courier->saved = next - 1;
		return TRUE;
	}
	while (!store_extent(courier->reader, &extent, &error)) {
		if (!back_off(courier, PUSH_FAILED_STORE, error->message, 0))
			return FALSE;
		g_clear_error(&error);
	}
	if (extent.last)
		courier->done = extent.last - MIN(wanted, extent.last - extent.first + 1);
	save_cursor(courier);
	return TRUE;
}

static gboolean read_window(Courier *courier, StoreWindow *window)
{
	g_autoptr(GError) error = NULL;

	while (!store_next_window(courier->reader, courier->done, window, &error)) {
		if (!back_off(courier, PUSH_FAILED_STORE, error->message, 0))
			return FALSE;
		g_clear_error(&error);
	}
	return TRUE;
}

static void report_too_old(Courier *courier)
{
	if (courier->too_old)
		say(courier, "skipped %" G_GUINT64_FORMAT " more windows that are too old for it",
		    courier->too_old);
	courier->too_old = 0;
}

/* Takes over the window's profile. Returns FALSE if the agent stops first. */
static gboolean deliver(Courier *courier, StoreWindow *window, gint64 pause)
{
	g_autoptr(Profile) stored = window->profile;
	g_autoptr(Profile) shaped = NULL;
	ProfileSpan span = profile_span(stored);
	guint outcome = PUSH_DELIVERED;

	set_closed(courier, span.start + span.duration);
	if (window->skipped) {
		count(courier, &courier->status.windows[PUSH_EXPIRED], window->skipped);
		say(courier, "%" G_GUINT64_FORMAT " windows left the store before they were sent",
		    window->skipped);
	}
	if (profile_sample_count(stored) && span.start + span.duration < courier->oldest) {
		outcome = PUSH_REFUSED;
		courier->too_old++;
	} else if (profile_sample_count(stored)) {
		report_too_old(courier);
		shaped = shape_window(stored, courier->destination);
		g_clear_pointer(&stored, profile_free);
		rest(courier, pause);
		if (!send_window(courier, shaped))
			return FALSE;
	}
	if (courier->refusal) {
		g_autofree char *time = time_format(span.start, NULL);

		outcome = PUSH_REFUSED;
		say(courier, "the window of %s was refused, and is skipped: %s", time,
		    courier->refusal);
		g_clear_pointer(&courier->refusal, g_free);
	}
	courier->done = window->number;
	if (shaped || courier->done - courier->saved >= MAX_UNSAVED)
		save_cursor(courier);
	count(courier, &courier->status.windows[outcome], 1);
	return TRUE;
}

/* Delivers all that is stored. `fresh` if no backlog lies before it. FALSE if stopped first. */
static gboolean catch_up(Courier *courier, gboolean fresh)
{
	for (StoreWindow window = {0}; !window.is_newest || take_wake(courier, FALSE);
	     fresh = FALSE) {
		gint64 pause;

		if (g_atomic_int_get(&courier->cancelled) || !read_window(courier, &window))
			return FALSE;
		if (!window.profile)
			break;
		if (!courier->took)
			pause = fresh ? 0 : pace_start();
		else if (fresh)
			pause = pace_fresh(&courier->pace, profile_span(window.profile).duration);
		else
			pause = pace_backlog(courier->took);
		if (!deliver(courier, &window, pause))
			return FALSE;
	}
	set_closed(courier, 0);
	report_too_old(courier);
	courier->oldest = 0;
	return TRUE;
}

static void *run(void *context)
{
	Courier *courier = context;
	sigset_t signals;

	/* SIGPIPE above all, which OpenSSL's writes raise. */
	sigfillset(&signals);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	if (load_cursor(courier) && catch_up(courier, FALSE))
		while (take_wake(courier, TRUE) && catch_up(courier, TRUE))
			;
	if (courier->done != courier->saved)
		save_cursor(courier);
	g_mutex_lock(&courier->lock);
	courier->finished = TRUE;
	g_cond_broadcast(&courier->changed);
	g_mutex_unlock(&courier->lock);
	return NULL;
}

Courier *courier_start(const PushConfig *config, const Libcurl *curl,
		       const Destination *destination, GError **error)
{
	Courier *courier = g_new0(Courier, 1);

	courier->config = config;
	courier->destination = destination;
	courier->status.name = destination->name;
	courier->reader = store_reader_new(config->data_dir);
	courier->pace = pace_new();
	g_mutex_init(&courier->lock);
	g_cond_init(&courier->changed);
	courier->client = client_new(curl, destination, &courier->cancelled, error);
	if (courier->client)
		courier->thread = g_thread_try_new("push", run, courier, error);
	if (!courier->thread)
		g_clear_pointer(&courier, courier_free);
	return courier;
}

void courier_hurry(Courier *courier)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&courier->lock);

	courier->woken = courier->hurried = TRUE;
	g_cond_broadcast(&courier->changed);
}

void courier_cancel(Courier *courier, gint64 deadline)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&courier->lock);

	while (!courier->finished && g_cond_wait_until(&courier->changed, &courier->lock, deadline))
		;
	g_atomic_int_set(&courier->cancelled, TRUE);
}

void courier_free(Courier *courier)
{
	if (courier->thread)
		g_thread_join(courier->thread);
	client_free(courier->client);
	store_reader_free(courier->reader);
	g_free(courier->refusal);
	g_cond_clear(&courier->changed);
	g_mutex_clear(&courier->lock);
	g_free(courier);
}

void courier_wake(Courier *courier)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&courier->lock);

	courier->woken = TRUE;
	g_cond_broadcast(&courier->changed);
}

PushStatus courier_status(Courier *courier)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&courier->lock);
	PushStatus status = courier->status;

	if (courier->closed)
		status.lag = MAX(g_get_real_time() * MICROSECOND - courier->closed, 0);
	return status;
}
