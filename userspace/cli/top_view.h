/* What `top` shows: the table that the user has gone to, and the row under the cursor. */
#pragma once

#include "cli/top_table.h"

/* One step of the way to the present table. */
typedef struct {
	TopListing listing;
	guint32 pid, tid;
	char *scope;	/* the process or thread, in words; or NULL */
	GStrv chain;	/* as in TopQuestion */
	char *callees;	/* the chain, in words */
	char *selected; /* the key of the row that the cursor follows; NULL keeps it at the top */
} TopStep;

typedef struct {
	const TopHistory *history;
	GPtrArray *steps; /* never empty */
	guint32 event;
	gboolean sorts_by_total, is_paused, shows_output;
	GArray *rows;
	gint64 sum;
	guint cursor, first_shown;
} TopView;

void top_view_init(TopView *view, const TopHistory *history);
void top_view_clear(TopView *view);

static inline TopStep *top_view_step(const TopView *view)
{
	return view->steps->pdata[view->steps->len - 1];
}

/* Works the table out again. */
void top_view_refresh(TopView *view);
/* Goes back to the first table. */
void top_view_reset(TopView *view);
/* `key` is from terminal_key(), and `page` is how many rows are shown. */
void top_view_press(TopView *view, int key, int page);
