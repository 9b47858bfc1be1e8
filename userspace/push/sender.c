#include "push/sender.h"

#include <signal.h>

#include "base/clock.h"
#include "base/times.h"
#include "push/backfill.h"
#include "push/pace.h"
#include "push/shape.h"
#include "store/cursors.h"
#include "store/reader.h"

/* Pyroscope's limit for a profile. For all others it bounds the memory that encoding takes. */
#define MAX_SAMPLES 16000
/* A receiver that finds less than this too large would not take its halves either. */
#define SMALLEST_SPLIT 512
#define QUIET_TIME (600 * SECOND)
#define MAX_UNSAVED 100

struct Sender {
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
	gboolean over_quota; /* a part of the window in hand */
	guint64 one_by_one;  /* series are sent so up to this window */
	gboolean complained;
	gint64 quiet_until[PUSH_FAILURE_COUNT + 1]; /* the last is for warnings */
};

#define say(sender, format, ...) \
	(sender)->config->say("push to %s: " format, (sender)->destination->name, ##__VA_ARGS__)

static gint64 now(void)
{
	return g_get_monotonic_time() * MICROSECOND;
}

static void count(Sender *sender, guint64 *counter, guint64 amount)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sender->lock);

	*counter += amount;
}

static void set_closed(Sender *sender, gint64 closed)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sender->lock);

	sender->closed = closed;
}

/* Returns FALSE, and soon, once the agent is stopping. */
static gboolean rest(Sender *sender, gint64 duration)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sender->lock);
	gint64 deadline = (now() + duration) / MICROSECOND;

	while (!sender->hurried && g_cond_wait_until(&sender->changed, &sender->lock, deadline))
		;
	return !sender->hurried;
}

/* Whether a window was stored since the last call. With `waits`, FALSE means that none will be. */
static gboolean take_wake(Sender *sender, gboolean waits)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sender->lock);
	gboolean woken;

	while (waits && !sender->woken && !sender->hurried)
		g_cond_wait(&sender->changed, &sender->lock);
	woken = sender->woken;
	sender->woken = FALSE;
	return woken;
}

/* A trouble that lasts, or comes and goes, is logged only now and then. */
static gboolean is_news(Sender *sender, guint subject)
{
	if (now() < sender->quiet_until[subject])
		return FALSE;
	sender->quiet_until[subject] = now() + QUIET_TIME;
	return TRUE;
}

/* Notes a failure and waits. Returns whether to try again. */
static gboolean back_off(Sender *sender, guint failure, const char *reason, gint64 retry_after)
{
	if (g_atomic_int_get(&sender->cancelled))
		return FALSE;
	count(sender, &sender->status.failures[failure], 1);
	if (is_news(sender, failure)) {
		say(sender, "%s; profiles wait in the store, and it is tried again", reason);
		sender->complained = TRUE;
	}
	return rest(sender, pace_retry(&sender->pace, retry_after));
}

static void note_accepted(Sender *sender, Piece piece, gsize bytes, const char *warning)
{
	guint64 samples = 0;

	for (guint32 i = 0; i < piece.count; i++)
		samples += profile_sample(piece.profile, piece.first + i)->count;
	count(sender, &sender->status.samples, samples);
	count(sender, &sender->status.bytes, bytes);
	if (sender->complained)
		say(sender, "working again");
	sender->complained = FALSE;
	if (warning && is_news(sender, PUSH_FAILURE_COUNT))
		say(sender, "the receiver warns: %s", warning);
}

typedef enum {
	PIECE_DONE,
	PIECE_TOO_LARGE,
	PIECE_INTERRUPTED,
} PieceResult;

/*
 * Tries until the verdict is final. A receiver that throttles series by series has stored some
 * unknown part of the request, so from then on, for this window and the next, each goes alone.
 */
static PieceResult post(Sender *sender, Piece piece, GBytes *body, Verdict *verdict)
{
	while (!g_atomic_int_get(&sender->cancelled)) {
		gint64 start = now();

		verdict_clear(verdict);
		*verdict = client_post(sender->client, body);
		sender->took = now() - start;
		if (verdict_is_final(verdict)) {
			sender->pace.failures = 0;
			return PIECE_DONE;
		}
		if (!back_off(sender, verdict->failure, verdict->reason, verdict->retry_after))
			break;
		if (verdict->is_partial)
			sender->one_by_one = sender->done + 2;
		if (verdict->is_partial && !piece_is_one_series(piece))
			return PIECE_TOO_LARGE;
	}
	return PIECE_INTERRUPTED;
}

static PieceResult send_piece(Sender *sender, Piece piece)
{
	g_autoptr(GBytes) body = NULL;
	g_auto(Verdict) verdict = {0};
	PieceResult result;
	gsize size;

	if (piece.count > MAX_SAMPLES ||
	    (sender->done < sender->one_by_one && !piece_is_one_series(piece)))
		return PIECE_TOO_LARGE;
	body = sender->destination->protocol->encode(piece, &size);
	if (size > sender->destination->max_size && piece.count > 1)
		return PIECE_TOO_LARGE;
	result = post(sender, piece, body, &verdict);
	if (result != PIECE_DONE)
		return result;
	if (verdict.accepted) {
		note_accepted(sender, piece, g_bytes_get_size(body), verdict.reason);
		return PIECE_DONE;
	}
	if (verdict.failure == PUSH_FAILED_TOO_LARGE && piece.count > 1 && size >= SMALLEST_SPLIT) {
		count(sender, &sender->status.failures[PUSH_FAILED_TOO_LARGE], 1);
		if (is_news(sender, PUSH_FAILED_TOO_LARGE))
			say(sender,
			    "%s; sending halves. A max-size under %zu would avoid the detour",
			    verdict.reason, size);
		return PIECE_TOO_LARGE;
	}
	if (verdict.failure == PUSH_FAILED_QUOTA) {
		count(sender, &sender->status.failures[PUSH_FAILED_QUOTA], 1);
		if (is_news(sender, PUSH_FAILED_QUOTA))
			say(sender, "%s; it takes the other series, and those over it are skipped",
			    verdict.reason);
		sender->over_quota = TRUE;
		return PIECE_DONE;
	}
	count(sender, &sender->status.failures[PUSH_FAILED_REFUSED], 1);
	sender->oldest = verdict.oldest;
	if (!sender->refusal)
		sender->refusal = g_steal_pointer(&verdict.reason);
	return PIECE_DONE;
}

/* Returns FALSE if the agent stops first. */
static gboolean send_window(Sender *sender, const Profile *shaped)
{
	g_autoptr(GArray) waiting = g_array_new(FALSE, FALSE, sizeof(Piece));
	Piece piece = {shaped, 0, profile_sample_count(shaped)}, halves[2];

	g_array_append_vals(waiting, &piece, piece.count ? 1 : 0);
	while (waiting->len) {
		PieceResult result;

		piece = g_array_index(waiting, Piece, 0);
		g_array_remove_index(waiting, 0);
		result = send_piece(sender, piece);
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
static void save_cursor(Sender *sender)
{
	g_autoptr(GError) error = NULL;

	if (store_cursor_save(sender->config->data_dir, sender->destination->cursor,
			      sender->done + 1, &error)) {
		sender->saved = sender->done;
		return;
	}
	count(sender, &sender->status.failures[PUSH_FAILED_STORE], 1);
	if (is_news(sender, PUSH_FAILED_STORE))
		say(sender, "%s; a restart would send some profiles again", error->message);
}

/* A destination that is new to the store starts `backfill` ago. */
static gboolean load_cursor(Sender *sender)
{
	guint64 next = store_cursor_load(sender->config->data_dir, sender->destination->cursor);
	gint64 since = g_get_real_time() * MICROSECOND - sender->destination->backfill;
	g_autoptr(GError) error = NULL;

	if (next) {
		sender->done = sender->saved = next - 1;
		return TRUE;
	}
	while (!backfill_start(sender->reader, since, &sender->done, &error)) {
		if (!back_off(sender, PUSH_FAILED_STORE, error->message, 0))
			return FALSE;
		g_clear_error(&error);
	}
	save_cursor(sender);
	return TRUE;
}

static gboolean read_window(Sender *sender, StoreWindow *window)
{
	g_autoptr(GError) error = NULL;

	while (!store_next_window(sender->reader, sender->done, window, &error)) {
		if (!back_off(sender, PUSH_FAILED_STORE, error->message, 0))
			return FALSE;
		g_clear_error(&error);
	}
	return TRUE;
}

static void report_too_old(Sender *sender)
{
	if (sender->too_old)
		say(sender, "skipped %" G_GUINT64_FORMAT " more windows that are too old for it",
		    sender->too_old);
	sender->too_old = 0;
}

/* Takes over the window's profile. Returns FALSE if the agent stops first. */
static gboolean deliver(Sender *sender, StoreWindow *window, gint64 pause)
{
	g_autoptr(Profile) stored = window->profile;
	g_autoptr(Profile) shaped = NULL;
	ProfileSpan span = profile_span(stored);
	guint outcome = PUSH_DELIVERED;

	set_closed(sender, span.start + span.duration);
	if (window->skipped) {
		count(sender, &sender->status.windows[PUSH_EXPIRED], window->skipped);
		say(sender, "%" G_GUINT64_FORMAT " windows left the store before they were sent",
		    window->skipped);
	}
	if (profile_sample_count(stored) && span.start + span.duration < sender->oldest) {
		outcome = PUSH_REFUSED;
		sender->too_old++;
	} else if (profile_sample_count(stored)) {
		report_too_old(sender);
		shaped = shape_window(stored, sender->destination);
		g_clear_pointer(&stored, profile_free);
		rest(sender, pause);
		if (!send_window(sender, shaped))
			return FALSE;
	}
	if (sender->over_quota)
		outcome = PUSH_REFUSED;
	sender->over_quota = FALSE;
	if (sender->refusal) {
		g_autofree char *time = time_format(span.start, NULL);

		outcome = PUSH_REFUSED;
		say(sender, "the window of %s was refused, and is skipped: %s", time,
		    sender->refusal);
		g_clear_pointer(&sender->refusal, g_free);
	}
	sender->done = window->number;
	if (shaped || sender->done - sender->saved >= MAX_UNSAVED)
		save_cursor(sender);
	count(sender, &sender->status.windows[outcome], 1);
	return TRUE;
}

/* Delivers all that is stored. `fresh` if no backlog lies before it. FALSE if stopped first. */
static gboolean catch_up(Sender *sender, gboolean fresh)
{
	for (StoreWindow window = {0}; !window.is_newest || take_wake(sender, FALSE);
	     fresh = FALSE) {
		gint64 pause;

		if (g_atomic_int_get(&sender->cancelled) || !read_window(sender, &window))
			return FALSE;
		if (!window.profile)
			break;
		if (!sender->took)
			pause = fresh ? 0 : pace_start();
		else if (fresh)
			pause = pace_fresh(&sender->pace, profile_span(window.profile).duration);
		else
			pause = pace_backlog(sender->took);
		if (!deliver(sender, &window, pause))
			return FALSE;
	}
	set_closed(sender, 0);
	report_too_old(sender);
	sender->oldest = 0;
	return TRUE;
}

static void *run(void *context)
{
	Sender *sender = context;
	sigset_t signals;

	/* SIGPIPE above all, which OpenSSL's writes raise. */
	sigfillset(&signals);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	if (load_cursor(sender) && catch_up(sender, FALSE))
		while (take_wake(sender, TRUE) && catch_up(sender, TRUE))
			;
	if (sender->done != sender->saved)
		save_cursor(sender);
	g_mutex_lock(&sender->lock);
	sender->finished = TRUE;
	g_cond_broadcast(&sender->changed);
	g_mutex_unlock(&sender->lock);
	return NULL;
}

Sender *sender_start(const PushConfig *config, const Libcurl *curl, const Destination *destination,
		     GError **error)
{
	Sender *sender = g_new0(Sender, 1);

	sender->config = config;
	sender->destination = destination;
	sender->status.name = destination->name;
	sender->reader = store_reader_new(config->data_dir);
	sender->pace = pace_new();
	g_mutex_init(&sender->lock);
	g_cond_init(&sender->changed);
	sender->client = client_new(curl, destination, &sender->cancelled, error);
	if (sender->client)
		sender->thread = g_thread_try_new("push", run, sender, error);
	if (!sender->thread)
		g_clear_pointer(&sender, sender_free);
	return sender;
}

void sender_hurry(Sender *sender)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sender->lock);

	sender->woken = sender->hurried = TRUE;
	g_cond_broadcast(&sender->changed);
}

void sender_cancel(Sender *sender, gint64 deadline)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sender->lock);

	while (!sender->finished && g_cond_wait_until(&sender->changed, &sender->lock, deadline))
		;
	g_atomic_int_set(&sender->cancelled, TRUE);
}

void sender_free(Sender *sender)
{
	if (sender->thread)
		g_thread_join(sender->thread);
	client_free(sender->client);
	store_reader_free(sender->reader);
	g_free(sender->refusal);
	g_cond_clear(&sender->changed);
	g_mutex_clear(&sender->lock);
	g_free(sender);
}

void sender_wake(Sender *sender)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sender->lock);

	sender->woken = TRUE;
	g_cond_broadcast(&sender->changed);
}

PushStatus sender_status(Sender *sender)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sender->lock);
	PushStatus status = sender->status;

	if (sender->closed)
		status.lag = MAX(g_get_real_time() * MICROSECOND - sender->closed, 0);
	return status;
}
