#include "store/store.h"

#include <errno.h>
#include <signal.h>
#include <sys/eventfd.h>

#include "base/error.h"
#include "base/fd.h"
#include "store/archive.h"

/* Past this the oldest waiting windows are dropped, though never the newest few. */
#define QUEUE_MAX_BYTES (4 << 20)
#define QUEUE_MIN_WINDOWS 3
#define RETRY_INTERVAL (5 * G_TIME_SPAN_SECOND)

/* Reference-counted, so that nobody holds the mutex while reading one. */
typedef struct {
	guint64 number;
	Profile *profile;
	gsize size;
} QueuedWindow;

struct Store {
	StoreConfig config;
	Archive *archive; /* the thread's alone, once that runs */
	GThread *thread;

	GMutex mutex; /* guards the rest */
	GCond changed;
	GQueue queue;	  /* oldest first; a window stays until it is on disk */
	gboolean writing; /* the oldest */
	gsize queued_size;
	guint64 next_number;
	guint64 failures;
	guint cause; /* under which a dropped window counts */
	gboolean retry_now, closing, should_shed;
	GArray *watchers; /* Fd */
	StoreStats stats;
};

static guint64 samples_in(const Profile *window)
{
	guint64 count = 0;

	for (guint32 i = 0; i < profile_sample_count(window); i++) {
		const Sample *sample = profile_sample(window, i);

		count += event_samples_taken(profile_event(window, sample->event), sample->count);
	}
	return count;
}

static void queued_clear(void *queued)
{
	profile_free(((QueuedWindow *)queued)->profile);
}

static void queued_release(void *queued)
{
	g_atomic_rc_box_release_full(queued, queued_clear);
}

static void dequeue(Store *store, guint position)
{
	QueuedWindow *queued = g_queue_pop_nth(&store->queue, position);

	store->queued_size -= queued->size;
	queued_release(queued);
}

static void drop(Store *store, guint position, guint cause)
{
	const QueuedWindow *queued = g_queue_peek_nth(&store->queue, position);

	store->stats.lost_windows++;
	store->stats.lost[cause] += samples_in(queued->profile);
	dequeue(store, position);
}

static void note_usage(Store *store)
{
	ArchiveUsage usage = archive_usage(store->archive);

	store->stats.bytes = usage.bytes;
	store->stats.files = usage.files;
	store->stats.damaged_files = usage.damaged_files;
}

static void note_commit(Store *store, const QueuedWindow *queued)
{
	store->stats.committed = queued->number;
	store->stats.windows++;
	store->stats.samples += samples_in(queued->profile);
	store->stats.problem[0] = '\0';
	store->cause = STORE_LOST_QUEUE_FULL;
	dequeue(store, 0);
	for (guint i = 0; i < store->watchers->len; i++)
		eventfd_write(g_array_index(store->watchers, Fd, i), 1);
}

static void notice(const Store *store, const char *message)
{
	if (store->config.notice)
		store->config.notice(store->config.context, message);
}

/* Called with the mutex, which it lets go of meanwhile. FALSE means to try again later. */
static gboolean write_oldest(Store *store)
{
	const QueuedWindow *queued = g_queue_peek_head(&store->queue);
	gboolean was_failing = store->stats.problem[0] != '\0';
	g_autoptr(GError) error = NULL;

	store->writing = TRUE;
	store->retry_now = FALSE;
	if (store->should_shed)
		archive_end_file_early(store->archive);
	store->should_shed = FALSE;
	g_mutex_unlock(&store->mutex);

	WriteResult result = archive_write(store->archive, queued->number, queued->profile, &error);

	if (error && !was_failing) {
		g_autofree char *message = g_strdup_printf(
			"history is not being saved, but sampling goes on: %s", error->message);

		notice(store, message);
	} else if (result == WRITE_DONE && was_failing) {
		notice(store, "history is being saved again");
	}

	g_mutex_lock(&store->mutex);
	store->writing = FALSE;
	note_usage(store);
	if (error) {
		g_strlcpy(store->stats.problem, error->message, sizeof(store->stats.problem));
		store->cause =
			result == WRITE_DISK_FULL ? STORE_LOST_DISK_FULL : STORE_LOST_WRITE_FAILED;
		store->failures++;
	} else if (result == WRITE_DONE) {
		note_commit(store, queued);
	} else {
		drop(store, 0, STORE_LOST_TOO_LARGE);
	}
	g_cond_broadcast(&store->changed);
	return !error;
}

static void *write_windows(void *data)
{
	Store *store = data;

	g_mutex_lock(&store->mutex);
	while (store->queue.length || !store->closing) {
		gboolean is_last_try = store->closing;

		if (!store->queue.length) {
			g_cond_wait(&store->changed, &store->mutex);
		} else if (!write_oldest(store)) {
			gint64 deadline = g_get_monotonic_time() + RETRY_INTERVAL;

			if (is_last_try)
				break;
			while (!store->retry_now && !store->closing &&
			       g_cond_wait_until(&store->changed, &store->mutex, deadline))
				;
		}
	}
	g_mutex_unlock(&store->mutex);
	return NULL;
}

Store *store_open(const StoreConfig *config, GError **error)
{
	g_autoptr(Store) store = g_new0(Store, 1);
	sigset_t all, before;

	store->config = *config;
	store->config.directory = g_strdup(config->directory);
	g_mutex_init(&store->mutex);
	g_cond_init(&store->changed);
	store->watchers = g_array_new(FALSE, FALSE, sizeof(Fd));
	g_array_set_clear_func(store->watchers, (GDestroyNotify)fd_close);
	store->archive = archive_open(&store->config, error);
	if (!store->archive)
		return NULL;
	store->next_number = archive_first_unused(store->archive);
	store->stats.committed = archive_newest(store->archive);
	store->cause = STORE_LOST_QUEUE_FULL;
	note_usage(store);

	/* Signals are the main thread's business, and SIGXFSZ becomes a failed write. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	store->thread = g_thread_try_new("store", write_windows, store, error);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return store->thread ? g_steal_pointer(&store) : NULL;
}

void store_close(Store *store)
{
	if (!store)
		return;
	if (store->thread) {
		g_mutex_lock(&store->mutex);
		store->closing = TRUE;
		g_cond_broadcast(&store->changed);
		g_mutex_unlock(&store->mutex);
		g_thread_join(store->thread);
	}
	if (store->queue.length) {
		g_autofree char *message =
			g_strdup_printf("the last %u window(s) could not be saved: %s",
					store->queue.length, store->stats.problem);

		notice(store, message);
	}
	g_queue_clear_full(&store->queue, queued_release);
	archive_close(store->archive);
	g_array_unref(store->watchers);
	g_cond_clear(&store->changed);
	g_mutex_clear(&store->mutex);
	g_free((char *)store->config.directory);
	g_free(store);
}

const char *store_directory(const Store *store)
{
	return store->config.directory;
}

void store_shed(Store *store)
{
	g_mutex_lock(&store->mutex);
	store->should_shed = TRUE;
	g_mutex_unlock(&store->mutex);
}

guint64 store_append(Store *store, Profile *window)
{
	QueuedWindow *queued = g_atomic_rc_box_new(QueuedWindow);
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&store->mutex);

	*queued = (QueuedWindow){store->next_number++, window, profile_size(window)};
	g_queue_push_tail(&store->queue, queued);
	store->queued_size += queued->size;
	while (store->queued_size > QUEUE_MAX_BYTES && store->queue.length > QUEUE_MIN_WINDOWS)
		drop(store, store->writing ? 1 : 0, store->cause);
	g_cond_broadcast(&store->changed);
	return store->next_number - 1;
}

gboolean store_flush(Store *store)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&store->mutex);
	/* A try that is under way began before this call, and does not count. */
	guint64 failures = store->failures + store->writing;

	while (store->queue.length && store->failures <= failures) {
		store->retry_now = TRUE;
		g_cond_broadcast(&store->changed);
		g_cond_wait(&store->changed, &store->mutex);
	}
	return !store->queue.length;
}

guint64 store_copy_queued(Store *store, const Selection *selection, Profile *target)
{
	g_autoptr(GPtrArray) held = g_ptr_array_new_with_free_func(queued_release);

	g_mutex_lock(&store->mutex);

	const QueuedWindow *oldest = g_queue_peek_head(&store->queue);
	guint64 before = oldest ? oldest->number : store->next_number;

	for (GList *link = store->queue.head; link; link = link->next)
		g_ptr_array_add(held, g_atomic_rc_box_acquire(link->data));
	g_mutex_unlock(&store->mutex);

	for (guint i = 0; i < held->len; i++) {
		const Profile *window = ((QueuedWindow *)held->pdata[i])->profile;
		ProfileSpan span = profile_span(target);
		gint64 earlier = MAX(span.start - profile_span(window).start, 0);

		profile_copy(target, window, selection);
		profile_set_span(target,
				 (ProfileSpan){span.start - earlier, span.duration + earlier});
	}
	return before;
}

int store_watch(Store *store, GError **error)
{
	Fd fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);

	if (fd < 0) {
		(void)error_failed(error, "cannot make an eventfd: %s", g_strerror(errno));
		return -1;
	}
	g_mutex_lock(&store->mutex);
	g_array_append_val(store->watchers, fd);
	g_mutex_unlock(&store->mutex);
	return fd;
}

StoreStats store_stats(Store *store)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&store->mutex);

	store->stats.queued = store->queue.length;
	return store->stats;
}

Counters store_losses(const StoreStats *stats)
{
	static const CounterInfo info[] = {STORE_LOSSES(COUNTER_INFO)};

	return (Counters){info, stats->lost, STORE_LOSS_COUNT};
}
