#include "jit/file.h"

#include <sys/inotify.h>
#include <sys/stat.h>
#include <zlib.h>

#define MAX_EPOCHS 16
#define MAX_UNREAD (G_GUINT64_CONSTANT(4) << 30)
#define FINGERPRINT_SIZE 4096
/* A file's times come from the coarse clock, which can lag by a tick and a little more. */
#define TIME_LAG (20 * MILLISECOND)

struct JitFile {
	JitShared *shared;
	gboolean is_dump;

	/* Under the lock. */
	GPtrArray *epochs;
	JitIndex *wishes; /* the regions asked for before there was a file */
	guint64 checked;
	int watch;

	/* The reader's own. */
	JitOpener opener;
	Fd fd;
	JitEpoch *epoch; /* the last */
	JitBlocks *blocks;
	guint64 size, fingerprint;
	gint64 modified;
	gboolean refused, rewritten;
};

JitFile *jit_file_new(JitShared *shared, gboolean is_dump)
{
	JitFile *file = g_new0(JitFile, 1);

	file->shared = shared;
	file->is_dump = is_dump;
	file->epochs = g_ptr_array_new_with_free_func((GDestroyNotify)jit_epoch_free);
	file->watch = file->fd = -1;
	return file;
}

void jit_file_free(JitFile *file)
{
	if (!file)
		return;
	if (file->watch >= 0)
		inotify_rm_watch(file->shared->inotify, file->watch);
	fd_close(&file->fd);
	jit_blocks_free(file->blocks);
	jit_index_free(file->wishes);
	g_ptr_array_unref(file->epochs);
	g_free(file);
}

static void refuse(JitFile *file)
{
	if (!file->refused)
		jit_count(file->shared, JIT_REFUSED);
	file->refused = TRUE;
}

/* Of both ends of the first `size` bytes, which a file that is only appended to keeps. */
static guint64 fingerprint(int fd, guint64 size)
{
	guint8 ends[2][FINGERPRINT_SIZE];
	gsize length = MIN(size, FINGERPRINT_SIZE);

	if (pread(fd, ends[0], length, 0) != (ssize_t)length ||
	    pread(fd, ends[1], length, (off_t)(size - length)) != (ssize_t)length)
		return G_MAXUINT64;
	return crc32(0, ends[0], length) << 32 | crc32(0, ends[1], length);
}

static gint64 modified_at(const struct stat *status)
{
	return CLAMP(status->st_mtim.tv_sec, 0, G_MAXINT64 / SECOND / 2) * SECOND +
	       status->st_mtim.tv_nsec;
}

/*
 * Whether the last write was before one monotonic time or after another; 0 leaves either open. If
 * the wall clock has been stepped since, that must hold by its old and its new setting.
 */
static gboolean is_outside(const JitReading *reading, const struct stat *status, guint64 from,
			   guint64 to)
{
	const Clocks *clocks = reading->clocks;
	guint64 now = clocks_now(clocks);
	gint64 ahead = clocks_wall(clocks, now) - (gint64)now, modified = modified_at(status);

	return (from &&
		modified + TIME_LAG < MIN(clocks_wall(clocks, from), (gint64)from + ahead)) ||
	       (to && modified > MAX(clocks_wall(clocks, to), (gint64)to + ahead));
}

static gboolean was_rewritten(const JitFile *file, const struct stat *status)
{
	if ((guint64)status->st_size == file->size && modified_at(status) == file->modified &&
	    file->epoch->last.time > file->epoch->last.modified + TIME_LAG)
		return FALSE;
	return fingerprint(file->fd, file->size) != file->fingerprint;
}

static void begin_epoch(JitFile *file, const JitReading *reading, const struct stat *status)
{
	gboolean first = !file->blocks;
	gboolean stale = !file->is_dump && is_outside(reading, status, reading->stale_before, 0);
	gboolean empty = !first && jit_blocks_are_empty(file->blocks);

	if (stale)
		jit_count(file->shared, JIT_STALE);
	file->rewritten = !first;
	jit_blocks_free(file->blocks);
	/* Some runtimes append to what they find. */
	file->blocks = jit_blocks_new(file->is_dump, stale ? status->st_size : 0);

	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(reading->lock);
	g_autoptr(JitIndex) wishes = g_steal_pointer(&file->wishes);
	const JitIndex *model = first ? wishes : file->epoch->index;
	JitEpoch *epoch = jit_epoch_new(model ? jit_index_new_like(model)
					      : jit_index_new(&file->shared->budget, FALSE),
					status->st_ino);

	if (empty || file->epochs->len == MAX_EPOCHS)
		g_ptr_array_remove_index(file->epochs, empty ? file->epochs->len - 1 : 1);
	g_ptr_array_add(file->epochs, epoch);
	file->epoch = epoch;
}

/*
 * A sample carries the length only of a file that is open. Looking when a writer closes the file
 * bounds the time of its lines, and costs nothing for one that keeps it open.
 */
static int watch(const JitFile *file)
{
	g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", file->fd);

	return inotify_add_watch(file->shared->inotify, link,
				 IN_CLOSE_WRITE | (file->rewritten ? IN_MODIFY : 0));
}

static gboolean look_at(const JitFile *file, Clocks *clocks, struct stat *status, JitLook *look)
{
	look->time = clocks_now(clocks);
	if (fstat(file->fd, status))
		return FALSE;

	guint64 after = clocks_now(clocks);

	look->size = status->st_size;
	clocks_convert(clocks, CLOCK_REALTIME, NULL, modified_at(status), &look->modified);
	look->modified = MIN(look->modified, after);
	look->written = MIN(look->modified + TIME_LAG, after);
	return TRUE;
}

/* TRUE if there is now another file. */
static gboolean open_file(JitFile *file, const JitOrigin *origin, const JitReading *reading)
{
	JitOpener opener = file->opener;
	gboolean refused;
	struct stat status;
	g_auto(Fd) fd = jit_origin_open(origin, &opener, &refused);

	if (refused)
		refuse(file);
	if (fd >= 0 && !fstat(fd, &status) && is_outside(reading, &status, 0, reading->ended)) {
		jit_count(file->shared, JIT_STALE);
		return FALSE;
	}
	file->opener = opener;
	if (fd < 0)
		return FALSE;
	if (file->watch >= 0)
		inotify_rm_watch(file->shared->inotify, file->watch);
	fd_close(&file->fd);
	file->fd = g_steal_fd(&fd);
	return TRUE;
}

static void catch_up(JitFile *file, const JitReading *reading, gboolean replaced)
{
	struct stat status;
	JitLook look = {0};

	if (!look_at(file, reading->clocks, &status, &look))
		return;
	if (replaced || !file->blocks || was_rewritten(file, &status))
		begin_epoch(file, reading, &status);
	/* Taken first, so that a rewrite during the read shows next time. */
	if (file->epoch->last.size != (guint64)status.st_size || !file->epoch->last.time)
		file->fingerprint = fingerprint(file->fd, status.st_size);
	file->size = status.st_size;
	file->modified = modified_at(&status);
	if (file->size > jit_blocks_end(file->blocks) + MAX_UNREAD) {
		refuse(file);
		return;
	}

	g_auto(JitWindow) window = jit_window_of(file->fd, status.st_size);

	jit_blocks_read(file->blocks, reading, &window, file->epoch, &look);
}

void jit_file_read(JitFile *file, const JitOrigin *origin, const JitReading *reading)
{
	guint64 time = clocks_now(reading->clocks);
	/* A jitdump stays the file that was mapped, while a map is whatever has its name. */
	gboolean replaced =
		origin->path &&
		!(origin->end && (guint32)file->opener.inode == (guint32)origin->inode) &&
		open_file(file, origin, reading);
	int watching = -1;

	if (file->fd >= 0) {
		catch_up(file, reading, replaced);
		watching = watch(file);
	}

	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(reading->lock);

	file->checked = time;
	file->watch = watching;
	g_clear_pointer(&file->wishes, jit_index_free);
}

JitFinding jit_file_find(JitFile *file, const JitQuestion *question)
{
	if (jit_file_exists(file)) {
		JitFinding finding = jit_epochs_find(file->epochs, question);

		/* It was looked at, but not read. */
		if (file->epoch->last.time < file->checked && file->checked >= question->time)
			finding.unread = FALSE;
		return finding;
	}
	if (file->checked >= question->time)
		return (JitFinding){.cause = JIT_NO_CAUSE};
	/* So that the first pass over the file need not be followed by a second. */
	if (!file->wishes)
		file->wishes = jit_index_new(&file->shared->budget, FALSE);
	jit_index_find(file->wishes, question->address, 0, 0, question->now);
	return (JitFinding){.unread = TRUE, .cause = JIT_NO_CAUSE};
}

gboolean jit_file_was_seen(const JitFile *file)
{
	return file->refused || jit_file_exists(file);
}

gboolean jit_file_exists(const JitFile *file)
{
	return file->epochs->len > 0;
}

gboolean jit_file_may_have_rules(const JitFile *file)
{
	if (!jit_file_exists(file))
		return !file->checked;
	return file->epoch->last.has_rules || !file->epoch->last.last_record;
}

guint64 jit_file_checked(const JitFile *file)
{
	return file->checked;
}

int jit_file_watch(const JitFile *file)
{
	return file->watch;
}

void jit_file_settle(JitFile *file, guint64 time)
{
	while (file->epochs->len > 1) {
		const JitEpoch *second = file->epochs->pdata[1];

		if (!second->first.time || second->first.written > time)
			break;
		g_ptr_array_remove_index(file->epochs, 0);
	}
	for (guint i = 0; i < file->epochs->len; i++)
		jit_epoch_settle(file->epochs->pdata[i], time);
}

void jit_file_evict(JitFile *file, guint64 time)
{
	for (guint i = 0; i < file->epochs->len; i++)
		jit_index_evict(((JitEpoch *)file->epochs->pdata[i])->index, time);
}
