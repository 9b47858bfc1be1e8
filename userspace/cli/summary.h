/* What `record` tells the user on standard error, as it runs and when it ends. */
#pragma once

#include "collector/collector.h"
#include "format/report.h"

/* Rewrites one line of a terminal. */
void summary_show_progress(const CollectorStats *stats, gint64 elapsed, gboolean is_stopped);
void summary_clear_progress(void);

/* The hottest functions, the counts, and what was lost. */
void summary_print(const Report *report, const CollectorStats *stats);
