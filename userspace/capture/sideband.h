/* The kernel's reports of fork, exec, mmap and exit, from a ring on each CPU, in time order. */
#pragma once

#include "capture/family.h"
#include "process/event.h"

typedef struct Sideband Sideband;

/* Each report wakes `epoll`, with `token` as its data: a 5 ms process must be caught alive. */
Sideband *sideband_new(Scope *scope, int epoll, guint64 token, GError **error);
void sideband_free(Sideband *sideband);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sideband, sideband_free)

/* From now on, drops the events of all other processes. */
void sideband_keep_to(Sideband *sideband, const Family *family);

/* Opens the events again after the scope has changed, and reports what fell between as lost. */
gboolean sideband_reopen(Sideband *sideband, Scope *scope, guint64 now, GError **error);

/*
 * Hands over every event up to `now`, a time that was read before this call. Any event that one of
 * those depends on is then in its ring already, whichever CPU it came from.
 */
void sideband_read(Sideband *sideband, guint64 now,
		   void (*apply)(void *context, const ProcessEvent *event), void *context);

/* Whether a ring has filled fast enough, since the last call, to be read more often. */
gboolean sideband_was_crowded(Sideband *sideband);

gsize sideband_bytes(const Sideband *sideband);
/* Whether a ring holds unread events. It takes no system call. */
gboolean sideband_has_news(const Sideband *sideband);
