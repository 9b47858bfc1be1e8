/* Tells of programs that allocate where `alloc` and `heap` cannot see it, and counts them. */
#pragma once

#include "collector/services.h"

/* What is kept for each process. It starts as zeroes, and a forked child has its parent's. */
typedef struct {
	gboolean has_program, has_sampler;
	gboolean was_found; /* as a Go program */
} HeapSight;

/* It looks for none by itself unless one of those events is on a command or on -p. */
UnseenHeaps *unseen_heaps_new(const Services *services);
void unseen_heaps_free(UnseenHeaps *unseen);

gboolean unseen_heaps_are_sought(const UnseenHeaps *unseen);
/* `meaning` follows the path. On a cgroup or the host, only the first with each meaning is named.
 */
void unseen_heaps_tell(UnseenHeaps *unseen, const char *path, const char *meaning);

void unseen_heaps_note_file(UnseenHeaps *unseen, Process *process, const Mapping *mapping);
/* When a process ends, or sampling does. */
void unseen_heaps_review(UnseenHeaps *unseen, Process *process);
/* Goes on asking about files. TRUE if answers are still to come. */
gboolean unseen_heaps_ask(UnseenHeaps *unseen);

guint64 unseen_heaps_count(const UnseenHeaps *unseen);
