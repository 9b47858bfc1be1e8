/*
 * When there are more hardware events than counters, the kernel gives them turns. A sample then
 * also stands for the time that its event spent waiting.
 */
#pragma once

#include <glib.h>

#include "bpf/event_types.h"

/* Start from zeroes. */
typedef struct {
	guint64 first, latest; /* the times of readings */
	guint64 turned;	       /* when `middle` became `oldest` */
	struct reading oldest, middle;
	double scale;
} Multiplex;

/* Whether a sample of this time needs a new reading. They get rarer as the event gets older. */
gboolean multiplex_is_due(const Multiplex *multiplex, guint64 time);
/* Takes the event's totals. The scale follows those of the last second or two. */
void multiplex_note(Multiplex *multiplex, guint64 time, struct reading totals);

guint64 multiplex_scale(const Multiplex *multiplex, guint64 weight);
