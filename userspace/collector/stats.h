/* Gathers what the collector's parts have counted. */
#pragma once

#include "collector/queue.h"

/* It starts as zeroes. */
typedef struct {
	CollectorStats stats; /* which points to the rest */
	guint64 lost[LOSS_COUNT], overload[OVERLOAD_COUNT];
	GArray *unnamed_info, *unnamed;
} StatsSheet;

void stats_sheet_fill(StatsSheet *sheet, const Services *services, const Queue *queue,
		      const Emitter *emitter);
void stats_sheet_clear(StatsSheet *sheet);
