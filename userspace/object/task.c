#include "object/task.h"

#include <sys/sysmacros.h>

#define FIRST_RETRY_SECONDS 5U
/* Each failure makes the wait four times as long: up to 5 minutes, or 6 hours for DWARF. */
static const guint8 max_failures[READER_COUNT] = {[ROLE_QUICK] = 3, [ROLE_DEBUG] = 6};

void task_set_fd_queue(Task *task, Fd fd_queue)
{
	task->object->objects->fd_queues[task->reader] += (fd_queue >= 0) - (task->fd_queue >= 0);
	fd_close(&task->fd_queue);
	task->fd_queue = fd_queue;
}

void task_dequeue(Task *task)
{
	if (task->queued)
		g_queue_unlink(&task->object->objects->queues[task->reader][task->stage],
			       &task->link);
	task->queued = FALSE;
}

void task_enqueue(Task *task, Stage stage, gboolean first)
{
	GQueue *queue = &task->object->objects->queues[task->reader][stage];

	task_dequeue(task);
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
		       .needs.wanted = g_byte_array_new(),
		       .fd_queue = -1};
	object->objects->tasks++;
	task_enqueue(task, STAGE_READ, FALSE);
	return task;
}

static void task_free(Task *task)
{
	task_dequeue(task);
	task_set_fd_queue(task, -1);
	g_ptr_array_unref(task->urgent);
	g_queue_clear(&task->others);
	g_ptr_array_unref(task->asked);
	g_byte_array_unref(task->needs.wanted);
	task->object->readings[task->reader].task = NULL;
	task->object->objects->tasks--;
	object_unref(task->object);
	g_free(task);
}

void tasks_clear(Objects *objects)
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

Entry *task_next_question(Task *task)
{
	return task->urgent->len ? g_ptr_array_steal_index(task->urgent, task->urgent->len - 1)
				 : g_queue_pop_head(&task->others);
}

void task_recall_questions(Task *task, guint first)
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

void tasks_ask(Object *object, Entry *entry)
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
		task_enqueue(task, STAGE_READ, TRUE);
}

void task_advance(Task *task)
{
	if (need_is_download(task->needs.need))
		task_enqueue(task, STAGE_DOWNLOAD, FALSE);
	else if (task->needs.need)
		task_enqueue(task, STAGE_OPEN, task->needs.need != NEED_BINARY);
	else if (task->urgent->len || task->others.length)
		task_enqueue(task, STAGE_READ, task->needs.met || task->urgent->len);
	else
		task_free(task);
}

void task_want(Task *task, const Wanted *wanted)
{
	needs_set(&task->needs, wanted);
	task_advance(task);
}

void tasks_find(Object *object)
{
	if (!object->readings[ROLE_QUICK].task)
		task_want(task_of(object, ROLE_QUICK), &(Wanted){.need = NEED_HANDLE});
}

void object_count_cause(Object *object, Cause cause)
{
	if (cause >= CAUSE_COUNT || object->counted & 1U << cause)
		return;
	object->counted |= 1U << cause;
	object->objects->counts[cause]++;
}

static void back_off(const Task *task, Cause cause)
{
	Reading *reading = &task->object->readings[task->reader];

	object_count_cause(task->object, cause);
	reading->retry_at =
		task->object->objects->now + (FIRST_RETRY_SECONDS << 2 * reading->failures);
	/* A want of descriptors or processes is not the file's fault. */
	if (cause != CAUSE_NO_WORKER && reading->failures < max_failures[task->reader])
		reading->failures++;
}

void task_fail(Task *task, Cause cause)
{
	Reading *reading = &task->object->readings[task->reader];

	task_recall_questions(task, 0);
	/* A file that was only being looked for has cost nothing yet. */
	if (task->urgent->len || task->others.length)
		back_off(task, cause);
	else if (cause != CAUSE_NO_WORKER && !reading->failures)
		reading->failures++;
	reading->is_partial = FALSE;
	for (Entry *entry; (entry = task_next_question(task));)
		give_up(task->object, entry);
	task->object->objects->news = TRUE;
	task_free(task);
}

void task_do_without(const Task *task, Cause cause)
{
	Reading *reading = &task->object->readings[task->reader];

	if (reading->is_partial)
		return;
	reading->is_partial = TRUE;
	/* The quick reader leaves debug files to the other from now on. */
	if (task->reader == ROLE_QUICK) {
		object_count_cause(task->object, cause);
		reading->plain = TRUE;
	} else {
		back_off(task, cause);
	}
}

/* Only file systems without a block device are likely to stall as a whole. */
guint64 task_stall_group(const Task *task)
{
	guint64 device = task->object->facts.device;

	return task->needs.need <= NEED_BINARY && !major(device) ? device : 0;
}

static void fail_parked(Objects *objects, Role reader, guint64 group)
{
	for (GList *link = objects->queues[reader][STAGE_PARKED].head, *next; link; link = next) {
		next = link->next;
		if (task_stall_group(link->data) == group)
			task_fail(link->data, CAUSE_HUNG);
	}
}

void task_take_loss(Task *task, Cause cause)
{
	Reading *reading = &task->object->readings[task->reader];

	if (cause == CAUSE_HUNG)
		fail_parked(task->object->objects, task->reader, task_stall_group(task));
	/* The binary's own rules and symbols do not depend on its debug files. */
	if (task->needs.need > NEED_BINARY) {
		if (task->needs.need != NEED_INDEX)
			task_do_without(task, cause);
		task->needs.met = task->needs.need;
		task->needs.need = NEED_NOTHING;
		task_advance(task);
	} else if (task->reader == ROLE_QUICK && task->stage == STAGE_READ && !reading->plain &&
		   cause != CAUSE_NO_WORKER &&
		   (cause != CAUSE_HUNG || task->needs.met != NEED_BINARY)) {
		object_count_cause(task->object, cause);
		reading->plain = TRUE;
		task->needs.met = NEED_NOTHING;
		task_recall_questions(task, 0);
		task_advance(task);
	} else {
		task_fail(task, cause);
	}
}
