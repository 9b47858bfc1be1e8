#include "object/schedule.h"

#include <sys/sysmacros.h>

#include "object/catalog.h"

#define BATCH_QUESTIONS 512
#define BATCH_BYTES (48 << 10)
/* The opener runs no further ahead of a reader. */
#define MAX_FD_QUEUES 8
/* A load takes five rounds, and starts again if its worker goes. */
#define MAX_ROUNDS 20
#define MAX_LATE_PER_DEVICE 2
#define FIRST_RETRY_SECONDS 5U
/* Each failure makes the wait four times as long: up to 5 minutes, or 6 hours for DWARF. */
static const guint8 max_failures[READER_COUNT] = {[ROLE_QUICK] = 3, [ROLE_DEBUG] = 6};

struct Task {
	Object *object;
	Role reader;
	GList link;
	Stage stage;
	gboolean queued;   /* or else a worker has it */
	GPtrArray *urgent; /* questions that stacks wait for */
	GQueue others;
	GPtrArray *asked;
	GByteArray *wanted; /* a Wanted, while `need` is set */
	Need need, met;
	Fd fd_queue;
	guint rounds;
};

static void set_fd_queue(Task *task, Fd fd_queue)
{
	task->object->objects->fd_queues[task->reader] += (fd_queue >= 0) - (task->fd_queue >= 0);
	fd_close(&task->fd_queue);
	task->fd_queue = fd_queue;
}

static void dequeue(Task *task)
{
	if (task->queued)
		g_queue_unlink(&task->object->objects->queues[task->reader][task->stage],
			       &task->link);
	task->queued = FALSE;
}

static void enqueue(Task *task, Stage stage, gboolean first)
{
	GQueue *queue = &task->object->objects->queues[task->reader][stage];

	dequeue(task);
	task->stage = stage;
	task->queued = TRUE;
	(first ? g_queue_push_head_link : g_queue_push_tail_link)(queue, &task->link);
}

static Task *task_of(Object *object, Role reader)
{
	Task *task = object->readings[reader].task;

	if (task)
		return task;
	task = object->readings[reader].task = g_new(Task, 1);
	*task = (Task){.object = object_ref(object),
		       .reader = reader,
		       .link.data = task,
		       .urgent = g_ptr_array_new(),
		       .asked = g_ptr_array_new(),
		       .wanted = g_byte_array_new(),
		       .fd_queue = -1};
	object->objects->tasks++;
	enqueue(task, STAGE_READ, FALSE);
	return task;
}

static void task_free(Task *task)
{
	dequeue(task);
	set_fd_queue(task, -1);
	g_ptr_array_unref(task->urgent);
	g_queue_clear(&task->others);
	g_ptr_array_unref(task->asked);
	g_byte_array_unref(task->wanted);
	task->object->readings[task->reader].task = NULL;
	task->object->objects->tasks--;
	object_unref(task->object);
	g_free(task);
}

void schedule_clear(Objects *objects)
{
	for (GList *link = objects->held.head, *next; link; link = next) {
		Object *object = link->data;

		next = link->next;
		for (Role reader = 0; reader < READER_COUNT; reader++)
			if (object->readings[reader].task)
				task_free(object->readings[reader].task);
	}
}

static gboolean is_urgent(const Entry *entry)
{
	return entry->kind == QUESTION_RULES || entry->kind == QUESTION_CFI_ROW;
}

static void add_question(Task *task, Entry *entry)
{
	if (is_urgent(entry))
		g_ptr_array_add(task->urgent, entry);
	else
		g_queue_push_tail(&task->others, entry);
}

static Entry *next_question(Task *task)
{
	return task->urgent->len ? g_ptr_array_steal_index(task->urgent, task->urgent->len - 1)
				 : g_queue_pop_head(&task->others);
}

/* Puts back the questions of the last request, from `first` on. */
static void recall_questions(Task *task, guint first)
{
	for (guint i = first; i < task->asked->len; i++)
		add_question(task, task->asked->pdata[i]);
	g_ptr_array_set_size(task->asked, 0);
}

static void give_up(const Object *object, Entry *entry)
{
	if (object->is_not_elf)
		entry->state = ENTRY_ANSWERED;
	else
		entry->state = entry->state == ENTRY_REFINING ? ENTRY_UNREFINED : ENTRY_FAILED;
}

void schedule_ask(Object *object, Entry *entry)
{
	Role reader = entry->state == ENTRY_REFINING ? ROLE_DEBUG : ROLE_QUICK;
	const Reading *reading = &object->readings[reader];

	if (object->is_not_elf ||
	    (object->objects->now < reading->retry_at && !reading->is_partial)) {
		give_up(object, entry);
		return;
	}

	Task *task = task_of(object, reader);

	add_question(task, entry);
	if (is_urgent(entry) && task->queued && task->stage == STAGE_READ)
		enqueue(task, STAGE_READ, TRUE);
}

/* Queues a task for its next step, or ends it if there is none. */
static void advance(Task *task)
{
	if (task->need == NEED_DEBUG_DOWNLOAD || task->need == NEED_SHARED_DOWNLOAD)
		enqueue(task, STAGE_DOWNLOAD, FALSE);
	else if (task->need)
		enqueue(task, STAGE_OPEN, task->need != NEED_BINARY);
	else if (task->urgent->len || task->others.length)
		enqueue(task, STAGE_READ, task->met || task->urgent->len);
	else
		task_free(task);
}

static void want(Task *task, const Wanted *wanted)
{
	task->need = wanted->need;
	g_byte_array_set_size(task->wanted, 0);
	wanted_put(task->wanted, wanted);
	advance(task);
}

void schedule_find(Object *object)
{
	if (!object->readings[ROLE_QUICK].task)
		want(task_of(object, ROLE_QUICK), &(Wanted){.need = NEED_HANDLE});
}

static void count(Object *object, Cause cause)
{
	if (cause >= CAUSE_COUNT || object->counted & 1U << cause)
		return;
	object->counted |= 1U << cause;
	object->objects->counts[cause]++;
}

static void back_off(const Task *task, Cause cause)
{
	Reading *reading = &task->object->readings[task->reader];

	count(task->object, cause);
	reading->retry_at =
		task->object->objects->now + (FIRST_RETRY_SECONDS << 2 * reading->failures);
	/* A want of descriptors or processes is not the file's fault. */
	if (cause != CAUSE_NO_WORKER && reading->failures < max_failures[task->reader])
		reading->failures++;
}

static void fail(Task *task, Cause cause)
{
	Reading *reading = &task->object->readings[task->reader];

	recall_questions(task, 0);
	/* A file that was only being looked for has cost nothing yet. */
	if (task->urgent->len || task->others.length)
		back_off(task, cause);
	else if (cause != CAUSE_NO_WORKER && !reading->failures)
		reading->failures++;
	reading->is_partial = FALSE;
	for (Entry *entry; (entry = next_question(task));)
		give_up(task->object, entry);
	task->object->objects->news = TRUE;
	task_free(task);
}

/* The reader goes on without a debug file, and its answers stand only until the next try. */
static void do_without(const Task *task, Cause cause)
{
	Reading *reading = &task->object->readings[task->reader];

	if (reading->is_partial)
		return;
	reading->is_partial = TRUE;
	/* The quick reader leaves debug files to the other from now on. */
	if (task->reader == ROLE_QUICK) {
		count(task->object, cause);
		reading->plain = TRUE;
	} else {
		back_off(task, cause);
	}
}

/* Only file systems without a block device are likely to stall as a whole. */
static guint64 stall_group(const Task *task)
{
	guint64 device = task->object->facts.device;

	return task->need <= NEED_BINARY && !major(device) ? device : 0;
}

static void fail_parked(Objects *objects, Role reader, guint64 group)
{
	for (GList *link = objects->queues[reader][STAGE_PARKED].head, *next; link; link = next) {
		next = link->next;
		if (stall_group(link->data) == group)
			fail(link->data, CAUSE_HUNG);
	}
}

static void take_loss(Task *task, Cause cause)
{
	Reading *reading = &task->object->readings[task->reader];

	if (cause == CAUSE_HUNG)
		fail_parked(task->object->objects, task->reader, stall_group(task));
	/* The binary's own rules and symbols do not depend on its debug files. */
	if (task->need > NEED_BINARY) {
		do_without(task, cause);
		task->met = task->need;
		task->need = NEED_NOTHING;
		advance(task);
	} else if (task->reader == ROLE_QUICK && task->stage == STAGE_READ && !reading->plain &&
		   cause != CAUSE_NO_WORKER && (cause != CAUSE_HUNG || task->met != NEED_BINARY)) {
		count(task->object, cause);
		reading->plain = TRUE;
		task->met = NEED_NOTHING;
		recall_questions(task, 0);
		advance(task);
	} else {
		fail(task, cause);
	}
}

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
		fail(task, CAUSE_CHANGED);
		return FALSE;
	}
	if (!object->readings[task->reader].is_doubted)
		return TRUE;
	recall_questions(task, 0);
	task->met = NEED_NOTHING;
	if (++task->rounds > MAX_ROUNDS)
		fail(task, CAUSE_CHANGED);
	else
		advance(task);
	return FALSE;
}

static gboolean take_answers(Task *task, Cursor *reply)
{
	Object *object = task->object;
	Objects *objects = object->objects;
	const char *build_id = build_id_get(reply);
	Cause cause = cursor_u8(reply);
	guint taken = 0;

	if (!reply->failed && !confirm_file(task, build_id))
		return TRUE;
	if (cause == CAUSE_TOO_LARGE && task->reader == ROLE_DEBUG)
		do_without(task, cause);
	for (; taken < task->asked->len && cursor_left(reply); taken++) {
		Entry *entry = task->asked->pdata[taken];
		Cursor answer = cursor_slice(reply, cursor_u32(reply));

		if (!entry_take(&objects->heap, entry, answer, object->path))
			break;
		entry->used = objects->now;
		if (entry->state == ENTRY_REFINING)
			schedule_ask(object, entry);
		else if (task->reader == ROLE_DEBUG && object->readings[ROLE_DEBUG].is_partial)
			entry->state = ENTRY_UNREFINED;
		else if (entry->stretch.first < entry->stretch.last)
			file_by_block(object, entry);
	}
	recall_questions(task, taken);
	objects->news = TRUE;
	if (!taken || reply->failed || cursor_left(reply))
		return FALSE;
	if (!object->build_id)
		object->build_id = g_strdup(build_id);
	count(object, cause);
	task->rounds = 0;
	task->met = NEED_NOTHING;
	advance(task);
	return TRUE;
}

static gboolean take_need(Task *task, Cursor *reply)
{
	Wanted wanted = wanted_get(reply);
	gboolean is_download =
		wanted.need == NEED_DEBUG_DOWNLOAD || wanted.need == NEED_SHARED_DOWNLOAD;

	if (reply->failed || wanted.need == NEED_HANDLE || ++task->rounds > MAX_ROUNDS ||
	    (is_download && !task->object->objects->downloads))
		return FALSE;
	recall_questions(task, 0);
	want(task, &wanted);
	return TRUE;
}

static gboolean take_fetched(Task *task, Cursor *reply, Descriptors *descriptors)
{
	Cause cause = cursor_u8(reply);
	const guint8 *bytes = cursor_bytes(reply, sizeof(FileIdentity));
	Fd fd = descriptors->length ? g_steal_fd(&descriptors->fds[0]) : -1;
	FileIdentity identity;

	/* The kernel drops a descriptor that we have no room for. */
	if (!bytes || (fd < 0 && task->need <= NEED_BINARY)) {
		fd_close(&fd);
		fail(task, CAUSE_NO_WORKER);
		return TRUE;
	}
	count(task->object, cause);
	if (cause == CAUSE_NOT_DOWNLOADED)
		do_without(task, cause);
	memcpy(&identity, bytes, sizeof(identity));
	if (task->need == NEED_HANDLE) {
		catalog_identify(task->object, fd, &identity);
	} else {
		set_fd_queue(task, fd);
		task->met = task->need;
	}
	task->need = NEED_NOTHING;
	advance(task);
	return TRUE;
}

gboolean schedule_done(void *job, Inbox *reply, Cause cause)
{
	Task *task = job;

	if (!reply) {
		take_loss(task, cause);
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
		fail(task, cause);
		return TRUE;
	}
	if ((type == REPLY_ANSWERS && reading && take_answers(task, &cursor)) ||
	    (type == REPLY_NEED && reading && take_need(task, &cursor)) ||
	    (type == REPLY_FETCHED && !reading && take_fetched(task, &cursor, &reply->descriptors)))
		return TRUE;
	take_loss(task, CAUSE_CRASHED);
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
			     (!task->met || task->reader == ROLE_QUICK);

	message_put_u64(request, task->reader == ROLE_QUICK ? object->objects->limits.quick_room
							    : object->objects->limits.debug_room);
	message_put_u32(request, object->id);
	message_put_u8(request, (object->is_vdso ? ASK_VDSO : 0) |
					(reading->plain ? ASK_PLAIN : 0) |
					(is_afresh || reading->is_doubted ? ASK_AFRESH : 0) |
					(object->objects->downloads ? ASK_DOWNLOADS : 0));
	message_put_u8(request, task->met);
	while (task->asked->len < MIN(room, BATCH_QUESTIONS) && request->len < BATCH_BYTES) {
		Entry *entry = next_question(task);

		g_ptr_array_add(task->asked, entry);
		entry_put_question(entry, request);
	}
	reading->worker = worker_serial(worker);
	if (!worker_give(worker, task, stall_group(task), request, &task->fd_queue,
			 task->fd_queue >= 0)) {
		recall_questions(task, 0);
		return FALSE;
	}
	reading->is_partial &= !is_afresh;
	reading->is_doubted = FALSE;
	set_fd_queue(task, -1);
	return TRUE;
}

static gboolean send_fetch(Task *task, Worker *worker)
{
	const Object *object = task->object;
	g_autoptr(GByteArray) request = message_new(REQUEST_FETCH);
	FileFacts facts = object->facts;
	int fds[2];
	guint fd_count = 0;

	facts.has_root = task->stage == STAGE_OPEN && object->root;
	facts.has_handle = task->stage == STAGE_OPEN && object->handle >= 0;
	if (facts.has_root)
		fds[fd_count++] = root_fd(object->root);
	if (facts.has_handle)
		fds[fd_count++] = object->handle;
	message_put(request, task->wanted->data, task->wanted->len);
	message_put(request, &facts, sizeof(facts));
	message_put_string(request, object->path);
	return worker_give(worker, task, stall_group(task), request, fds, fd_count);
}

/* FALSE if the task has to wait, and the rest of its queue with it. */
static gboolean start(Task *task)
{
	Objects *objects = task->object->objects;
	gboolean reading = task->stage == STAGE_READ, failed;
	Role role = task->stage == STAGE_OPEN ? ROLE_OPENER : ROLE_DOWNLOADER;
	guint64 group = stall_group(task);

	if (reading)
		role = task->reader;
	if (task->need == NEED_BINARY && objects->fd_queues[task->reader] >= MAX_FD_QUEUES)
		return FALSE;
	if (group && pool_count_late(objects->pool, role, group) >= MAX_LATE_PER_DEVICE) {
		enqueue(task, STAGE_PARKED, FALSE);
		return TRUE;
	}

	Worker *worker = pool_take(objects->pool, role,
				   reading ? task->object->readings[role].worker : 0, &failed);

	if (!worker && !failed)
		return FALSE;
	if (worker && reading && check_file(task->object) == FRESHNESS_STALE)
		fail(task, CAUSE_CHANGED);
	else if (worker && (reading ? send_questions(task, worker) : send_fetch(task, worker)))
		dequeue(task);
	else if (!worker || ++task->rounds > MAX_ROUNDS)
		fail(task, CAUSE_NO_WORKER);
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
}

void schedule_tidy(Objects *objects)
{
	for (Role reader = 0; reader < READER_COUNT; reader++) {
		const GQueue *parked = &objects->queues[reader][STAGE_PARKED];

		while (parked->head)
			advance(parked->head->data);
	}
}
