#include "serve/handover.h"

#include <malloc.h>
#include <sys/eventfd.h>

struct Handover {
	int wake;
	GMutex lock;
	GCond changed;
	GString *piece; /* the writer's, or NULL */
	gsize held;
	gboolean is_closed;
};

Handover *handover_new(int wake)
{
	Handover *handover = g_new0(Handover, 1);

	handover->wake = wake;
	g_mutex_init(&handover->lock);
	g_cond_init(&handover->changed);
	return handover;
}

void handover_free(Handover *handover)
{
	g_mutex_clear(&handover->lock);
	g_cond_clear(&handover->changed);
	g_free(handover);
}

gboolean handover_give(void *data, GString *piece, gsize held)
{
	Handover *handover = data;

	/* The wait may be long, and reading the history has left much memory free. */
	if (!handover->held)
		malloc_trim(0);

	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&handover->lock);

	handover->piece = piece;
	handover->held = held;
	eventfd_write(handover->wake, 1);
	while (handover->piece && !handover->is_closed)
		g_cond_wait(&handover->changed, &handover->lock);
	handover->piece = NULL;
	g_string_truncate(piece, 0);
	return !handover->is_closed;
}

GBytes *handover_take(Handover *handover, gsize *held)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&handover->lock);
	const GString *piece = g_steal_pointer(&handover->piece);

	if (!piece)
		return NULL;
	*held = handover->held;
	g_cond_signal(&handover->changed);
	return g_bytes_new(piece->str, piece->len);
}

void handover_close(Handover *handover)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&handover->lock);

	handover->is_closed = TRUE;
	g_cond_signal(&handover->changed);
}
