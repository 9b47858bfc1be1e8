/* Passes an answer, a piece at a time, from the thread that writes it to the event loop. */
#pragma once

#include <glib.h>

typedef struct Handover Handover;

/* `wake` is an eventfd, which is raised for each piece. */
Handover *handover_new(int wake);
void handover_free(Handover *handover);

/* A ReportDrain on a Handover. It sleeps until the piece is taken, or nobody will take it. */
gboolean handover_give(void *data, GString *piece, gsize held);

/* The piece that waits, or NULL. `held` is what its writer goes on holding. */
GBytes *handover_take(Handover *handover, gsize *held);
void handover_close(Handover *handover);
