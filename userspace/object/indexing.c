#include "object/indexing.h"

#include "object/fetching.h"

/* DWARF that is read once and briefly is not worth indexing. */
#define LONG_USE_SECONDS 60
#define FIRST_RETRY_SECONDS 60U
#define MAX_TRIES 6
/* Those that wait hold their files. Others get their turn when they are next asked about. */
#define MAX_WAITING 16

struct Indexing {
	Objects *objects;
	GQueue waiting;
	Object *object; /* in hand, or NULL */
	FileNeeds needs;
	IndexKey key;
	Fd fd_queue;
	gboolean is_with_worker;
};

Indexing *indexing_new(Objects *objects)
{
	Indexing indexing = {
		.objects = objects, .needs.wanted = g_byte_array_new(), .fd_queue = -1};

	return g_memdup2(&indexing, sizeof(indexing));
}

void indexing_free(Indexing *indexing)
{
	g_queue_clear_full(&indexing->waiting, (GDestroyNotify)object_unref);
	object_unref(indexing->object);
	g_byte_array_unref(indexing->needs.wanted);
	fd_close(&indexing->fd_queue);
	g_free(indexing);
}

void indexing_note(Object *object, gboolean lacks_room)
{
	Indexing *indexing = object->objects->indexing;
	IndexProgress *index = &object->index;
	guint32 now = object->objects->now;

	index->first_read = index->first_read ?: now;
	if (index->state == INDEX_UNAVAILABLE || now < index->retry_at ||
	    indexing->waiting.length == MAX_WAITING ||
	    (index->state == INDEX_NEW && !lacks_room &&
	     now - index->first_read < LONG_USE_SECONDS))
		return;
	index->retry_at = G_MAXUINT32;
	g_queue_push_tail(&indexing->waiting, object_ref(object));
}

static void finish(Indexing *indexing, gboolean is_built)
{
	Object *object = g_steal_pointer(&indexing->object);
	Reading *debug = &object->readings[ROLE_DEBUG];

	/* Even a success is not repeated at once: the index may be deleted as fast as it is made.
	 */
	object->index.retry_at =
		object->objects->now + (FIRST_RETRY_SECONDS << 2 * object->index.tries);
	object->index.tries += object->index.tries < MAX_TRIES;
	if (is_built) {
		g_autoptr(GByteArray) request = message_new(REQUEST_FORGET);

		debug->is_partial = TRUE;
		debug->retry_at = 0;
		message_put_u32(request, object->id);
		pool_tell(object->objects->pool, ROLE_DEBUG, request);
	}
	fd_close(&indexing->fd_queue);
	object_unref(object);
}

/* Needs come in their order, so the key covers every file that the indexer has seen. */
static gboolean take_need(Indexing *indexing, Cursor *reply)
{
	Wanted wanted = wanted_get(reply);

	if (reply->failed || wanted.need <= indexing->needs.met || wanted.need == NEED_SPLIT ||
	    (need_is_download(wanted.need) && !indexing->objects->downloads))
		return FALSE;
	needs_set(&indexing->needs, &wanted);
	return TRUE;
}

static gboolean take_files(Indexing *indexing, Cursor *cursor, Inbox *reply)
{
	FetchedFiles files;

	if (!fetching_take(cursor, &reply->descriptors, &files))
		return FALSE;
	indexing->fd_queue = files.fd;
	indexing->key = files.key;
	indexing->needs.met = indexing->needs.need;
	indexing->needs.need = NEED_NOTHING;
	if (indexing->needs.met == NEED_INDEX_DONE)
		finish(indexing, TRUE);
	return TRUE;
}

static gboolean on_done(void *job, Inbox *reply, G_GNUC_UNUSED Cause cause)
{
	Indexing *indexing = job;
	Cursor cursor = reply ? inbox_cursor(reply) : cursor_of(NULL, 0);
	MessageType type = cursor_u8(&cursor);

	indexing->is_with_worker = FALSE;
	if (indexing->needs.need ? type != REPLY_FETCHED || !take_files(indexing, &cursor, reply)
				 : type != REPLY_NEED || !take_need(indexing, &cursor))
		finish(indexing, type == REPLY_ANSWERS);
	return TRUE;
}

static gboolean give(Indexing *indexing, Worker *worker)
{
	PoolJob job = {on_done, indexing, 0};

	if (indexing->needs.need)
		return fetching_start(worker, job, indexing->object, &indexing->needs,
				      &indexing->key);

	g_autoptr(GByteArray) request = message_new(REQUEST_INDEX);
	g_auto(Fd) fd_queue = g_steal_fd(&indexing->fd_queue);

	message_put_u8(request, indexing->objects->downloads ? ASK_DOWNLOADS : 0);
	message_put_u8(request, indexing->needs.met);
	return worker_give(worker, job, request, &fd_queue, fd_queue >= 0);
}

void indexing_run(Indexing *indexing)
{
	Pool *pool = indexing->objects->pool;
	FileNeeds *needs = &indexing->needs;
	gboolean failed;

	if (!indexing->object) {
		pool_dismiss(pool, ROLE_INDEXER);
		indexing->object = g_queue_pop_head(&indexing->waiting);
		needs->met = NEED_NOTHING;
		if (indexing->object)
			needs_set(needs, &(Wanted){.need = NEED_BINARY});
	}
	if (!indexing->object || indexing->is_with_worker)
		return;

	Worker *worker =
		pool_take(pool, needs->need ? need_role(needs->need) : ROLE_INDEXER, 0, &failed);

	indexing->is_with_worker = worker && give(indexing, worker);
	if (failed || (worker && !indexing->is_with_worker))
		finish(indexing, FALSE);
}
