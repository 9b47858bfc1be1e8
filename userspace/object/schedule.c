#include "object/schedule.h"

#include "object/catalog.h"
#include "object/indexing.h"
#include "object/task.h"

#define BATCH_QUESTIONS 512
#define BATCH_BYTES (48 << 10)
/* The opener runs no further ahead of a reader. */
#define MAX_FD_QUEUES 8
/* A load takes five rounds, and starts again if its worker goes. */
#define MAX_ROUNDS 20
#define MAX_LATE_PER_DEVICE 2

/* Without lines, one answer serves for a function's every address, and takes less room so. */
static void file_by_block(Object *object, Entry *entry)
{
	EntryHeap *heap = &object->objects->heap;
	Entry key = {.kind = ENTRY_BLOCK, .key = entry->key >> STRETCH_BLOCK_SHIFT};
	Entry *block = g_hash_table_lookup(object->entries, &key);

	if (!block) {
		block = entry_new(heap, &key);
		block->state = ENTRY_ANSWERED;
		g_hash_table_add(object->entries, block);
	}
	block->used = entry->used;
	entry_block_add(heap, block, entry);
	g_hash_table_remove(object->entries, entry);
	entry_free(heap, entry);
}

static Freshness check_file(Object *object)
{
	Freshness freshness = catalog_check(object);

	for (Role reader = 0; reader < READER_COUNT; reader++)
		object->readings[reader].is_doubted |= freshness == FRESHNESS_DOUBTED;
	return freshness;
}

/* A worker reads a file as it is now, so it can be rewritten under a question. FALSE if it was. */
static gboolean confirm_file(Task *task, const char *build_id)
{
	Object *object = task->object;

	if (check_file(object) == FRESHNESS_STALE ||
	    (object->build_id && !g_str_equal(object->build_id, build_id))) {
		task_fail(task, CAUSE_CHANGED);
		return FALSE;
	}
	if (!object->readings[task->reader].is_doubted)
		return TRUE;
	task_recall_questions(task, 0);
	task->needs.met = NEED_NOTHING;
	if (++task->rounds > MAX_ROUNDS)
		task_fail(task, CAUSE_CHANGED);
	else
		task_advance(task);
	return FALSE;
}

static gboolean take_answers(Task *task, Cursor *reply)
{
	Object *object = task->object;
	Objects *objects = object->objects;
	const char *build_id = build_id_get(reply);
	Cause cause = cursor_u8(reply);
	gboolean lacks_index = cursor_u8(reply);
	guint taken = 0;

	if (!reply->failed && !confirm_file(task, build_id))
		return TRUE;
	if (cause == CAUSE_TOO_LARGE && task->reader == ROLE_DEBUG)
		task_do_without(task, cause);
	for (; taken < task->asked->len && cursor_left(reply); taken++) {
		Entry *entry = task->asked->pdata[taken];
		Cursor answer = cursor_slice(reply, cursor_u32(reply));

		if (!entry_take(&objects->heap, entry, answer, object->path))
			break;
		entry->used = objects->now;
		if (entry->state == ENTRY_REFINING)
			tasks_ask(object, entry);
		else if (task->reader == ROLE_DEBUG && object->readings[ROLE_DEBUG].is_partial)
			entry->state = ENTRY_UNREFINED;
		else if (entry->stretch.first < entry->stretch.last)
			file_by_block(object, entry);
	}
	task_recall_questions(task, taken);
	objects->news = TRUE;
	if (!taken || reply->failed || cursor_left(reply))
		return FALSE;
	if (!object->build_id)
		object->build_id = g_strdup(build_id);
	object_count_cause(object, cause);
	if (lacks_index && task->reader == ROLE_DEBUG)
		indexing_note(object, cause == CAUSE_TOO_LARGE);
	task->rounds = 0;
	task->needs.met = NEED_NOTHING;
	task_advance(task);
	return TRUE;
}

static gboolean take_need(Task *task, Cursor *reply)
{
	Wanted wanted = wanted_get(reply);

	if (reply->failed || wanted.need == NEED_HANDLE || ++task->rounds > MAX_ROUNDS ||
	    wanted.need == NEED_INDEX_PART || wanted.need == NEED_INDEX_DONE ||
	    (need_is_download(wanted.need) && !task->object->objects->downloads))
		return FALSE;
	task_recall_questions(task, 0);
	task_want(task, &wanted);
	return TRUE;
}

static gboolean take_fetched(Task *task, Cursor *reply, Descriptors *descriptors)
{
	FetchedFiles files;

	/* The kernel drops a descriptor that we have no room for. */
	if (!fetching_take(reply, descriptors, &files) ||
	    (files.fd < 0 && task->needs.need <= NEED_BINARY)) {
		task_fail(task, CAUSE_NO_WORKER);
		return TRUE;
	}
	object_count_cause(task->object, files.cause);
	if (files.cause == CAUSE_NOT_DOWNLOADED)
		task_do_without(task, files.cause);
	if (task->reader == ROLE_DEBUG)
		task->object->index.key = files.key;
	if (task->needs.need == NEED_INDEX)
		task->object->index.state = files.index;
	if (task->needs.need == NEED_HANDLE) {
		catalog_identify(task->object, files.fd, &files.identity);
	} else {
		task_set_fd_queue(task, files.fd);
		task->needs.met = task->needs.need;
	}
	task->needs.need = NEED_NOTHING;
	task_advance(task);
	return TRUE;
}

static gboolean on_done(void *job, Inbox *reply, Cause cause)
{
	Task *task = job;

	if (!reply) {
		task_take_loss(task, cause);
		return FALSE;
	}

	Cursor cursor = inbox_cursor(reply);
	MessageType type = cursor_u8(&cursor);
	gboolean reading = task->stage == STAGE_READ;

	if (type == REPLY_FAILED) {
		cause = cursor_u8(&cursor);
		/* The file's bytes were seen, so this is no passing failure. */
		task->object->is_not_elf = reading && task->reader == ROLE_QUICK &&
					   !task->object->build_id &&
					   (cause == CAUSE_NONE || cause == CAUSE_MALFORMED);
		task_fail(task, cause);
		return TRUE;
	}
	if ((type == REPLY_ANSWERS && reading && take_answers(task, &cursor)) ||
	    (type == REPLY_NEED && reading && take_need(task, &cursor)) ||
	    (type == REPLY_FETCHED && !reading && take_fetched(task, &cursor, &reply->descriptors)))
		return TRUE;
	task_take_loss(task, CAUSE_CRASHED);
	return FALSE;
}

static gboolean send_questions(Task *task, Worker *worker)
{
	Object *object = task->object;
	Reading *reading = &object->readings[task->reader];
	g_autoptr(GByteArray) request = message_new(REQUEST_ASK);
	/* Rules go alone, so that they do not wait for a symbol table to be indexed. */
	guint room = task->urgent->len ? task->urgent->len : task->others.length;
	gboolean is_afresh = reading->is_partial && object->objects->now >= reading->retry_at &&
			     (!task->needs.met || task->reader == ROLE_QUICK);

	message_put_u64(request, task->reader == ROLE_QUICK ? object->objects->limits.quick_room
							    : object->objects->limits.debug_room);
	message_put_u32(request, object->id);
	message_put_u8(request, (object->is_vdso ? ASK_VDSO : 0) |
					(reading->plain ? ASK_PLAIN : 0) |
					(is_afresh || reading->is_doubted ? ASK_AFRESH : 0) |
					(object->objects->downloads ? ASK_DOWNLOADS : 0));
	message_put_u8(request, task->needs.met);
	while (task->asked->len < MIN(room, BATCH_QUESTIONS) && request->len < BATCH_BYTES) {
		Entry *entry = task_next_question(task);

		g_ptr_array_add(task->asked, entry);
		entry_put_question(entry, request);
	}
	reading->worker = worker_serial(worker);
	if (!worker_give(worker, (PoolJob){on_done, task, task_stall_group(task)}, request,
			 &task->fd_queue, task->fd_queue >= 0)) {
		task_recall_questions(task, 0);
		return FALSE;
	}
	reading->is_partial &= !is_afresh;
	reading->is_doubted = FALSE;
	task_set_fd_queue(task, -1);
	return TRUE;
}

static gboolean send_fetch(Task *task, Worker *worker)
{
	return fetching_start(worker, (PoolJob){on_done, task, task_stall_group(task)},
			      task->object, &task->needs, &task->object->index.key);
}

/* FALSE if the task has to wait, and the rest of its queue with it. */
static gboolean start(Task *task)
{
	Objects *objects = task->object->objects;
	gboolean reading = task->stage == STAGE_READ, failed;
	Role role = reading ? task->reader : need_role(task->needs.need);
	guint64 group = task_stall_group(task);

	if (task->needs.need == NEED_BINARY && objects->fd_queues[task->reader] >= MAX_FD_QUEUES)
		return FALSE;
	if (group && pool_count_late(objects->pool, role, group) >= MAX_LATE_PER_DEVICE) {
		task_enqueue(task, STAGE_PARKED, FALSE);
		return TRUE;
	}

	Worker *worker = pool_take(objects->pool, role,
				   reading ? task->object->readings[role].worker : 0, &failed);

	if (!worker && !failed)
		return FALSE;
	if (worker && reading && check_file(task->object) == FRESHNESS_STALE)
		task_fail(task, CAUSE_CHANGED);
	else if (worker && (reading ? send_questions(task, worker) : send_fetch(task, worker)))
		task_dequeue(task);
	else if (!worker || ++task->rounds > MAX_ROUNDS)
		task_fail(task, CAUSE_NO_WORKER);
	return TRUE;
}

void schedule_run(Objects *objects)
{
	/* Readers go first: each fd queue that they take lets the opener fetch another. */
	for (Stage stage = 0; stage < STAGE_PARKED; stage++) {
		for (Role reader = 0; reader < READER_COUNT; reader++) {
			const GQueue *queue = &objects->queues[reader][stage];

			while (queue->head && start(queue->head->data))
				continue;
		}
	}
	indexing_run(objects->indexing);
}

void schedule_tidy(Objects *objects)
{
	for (Role reader = 0; reader < READER_COUNT; reader++) {
		const GQueue *parked = &objects->queues[reader][STAGE_PARKED];

		while (parked->head)
			task_advance(parked->head->data);
	}
}
