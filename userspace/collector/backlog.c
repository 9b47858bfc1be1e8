#include "collector/backlog.h"

#include "collector/walker.h"

void backlog_clear(Backlog *backlog)
{
	for (BacklogStage stage = 0; stage < BACKLOG_DONE; stage++) {
		while (backlog->queues[stage].head) {
			Pending *pending = g_queue_pop_head_link(&backlog->queues[stage])->data;

			walker_free(pending->walker);
			pending_free(pending);
		}
	}
}

static void advance(Backlog *backlog, Pending *pending, BacklogStage from, gboolean hurry)
{
	BacklogStage to = backlog->advance(backlog->context, pending, hurry);

	backlog->bytes -= pending->bytes;
	pending->bytes = to == BACKLOG_DONE ? 0 : pending_size(pending);
	backlog->bytes += pending->bytes;
	if (from != BACKLOG_DONE && from != to)
		g_queue_unlink(&backlog->queues[from], &pending->link);
	pending->wait.is_parked = to == BACKLOG_DONE;
	if (to == BACKLOG_DONE && !pending->wait.is_open)
		pending_free(pending);
	else if (to != BACKLOG_DONE && from != to)
		g_queue_push_tail_link(&backlog->queues[to], &pending->link);
}

void backlog_add(Backlog *backlog, Pending *pending)
{
	advance(backlog, pending, BACKLOG_DONE, FALSE);
}

void backlog_resume(Backlog *backlog, BacklogStage stage, gboolean hurry)
{
	for (GList *link = backlog->queues[stage].head, *next; link; link = next) {
		next = link->next;
		advance(backlog, link->data, stage, hurry);
	}
}

/* Gives up on names before stacks, and on the oldest samples first. */
guint backlog_bound(Backlog *backlog)
{
	guint count = 0;

	for (BacklogStage stage = BACKLOG_DONE; stage-- > 0;)
		for (; backlog->bytes > backlog->max_bytes && backlog->queues[stage].head; count++)
			advance(backlog, backlog->queues[stage].head->data, stage, TRUE);
	return count;
}

guint64 backlog_oldest(const Backlog *backlog, BacklogStage stage, guint64 time)
{
	for (BacklogStage earlier = 0; earlier <= stage; earlier++)
		for (const GList *link = backlog->queues[earlier].head; link; link = link->next)
			time = MIN(time, ((const Pending *)link->data)->record.time);
	return time;
}
