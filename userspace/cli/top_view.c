#include "cli/top_view.h"

#include "cli/top_terminal.h"

static void step_free(void *data)
{
	TopStep *step = data;

	g_free(step->scope);
	g_strfreev(step->chain);
	g_free(step->callees);
	g_free(step->selected);
	g_free(step);
}

/* Takes `scope`. */
static TopStep *add_step(TopView *view, TopListing listing, guint32 pid, guint32 tid, char *scope)
{
	TopStep *step = g_memdup2(&(TopStep){listing, pid, tid, .scope = scope}, sizeof(*step));

	g_ptr_array_add(view->steps, step);
	return step;
}

void top_view_init(TopView *view, const TopHistory *history)
{
	*view = (TopView){history, .steps = g_ptr_array_new_with_free_func(step_free)};
	top_view_reset(view);
}

void top_view_clear(TopView *view)
{
	g_clear_pointer(&view->steps, g_ptr_array_unref);
	g_clear_pointer(&view->rows, g_array_unref);
}

void top_view_refresh(TopView *view)
{
	const TopStep *step = top_view_step(view);
	TopQuestion question = {step->listing, view->event,	     step->pid,
				step->tid,     view->sorts_by_total, step->chain};

	g_clear_pointer(&view->rows, g_array_unref);
	view->rows = top_table(view->history, &question, &view->sum);
	view->cursor = step->selected && view->cursor < view->rows->len ? view->cursor : 0;
	for (guint i = 0; step->selected && i < view->rows->len; i++)
		if (g_str_equal(g_array_index(view->rows, TopRow, i).key, step->selected))
			view->cursor = i;
}

void top_view_reset(TopView *view)
{
	g_ptr_array_set_size(view->steps, 0);
	add_step(view, TOP_FUNCTIONS, 0, 0, NULL);
	top_view_refresh(view);
}

static const TopRow *select_row(TopView *view, gint64 index)
{
	TopStep *step = top_view_step(view);

	g_clear_pointer(&step->selected, g_free);
	if (!view->rows->len)
		return NULL;
	view->cursor = CLAMP(index, 0, view->rows->len - 1);

	const TopRow *row = &g_array_index(view->rows, TopRow, view->cursor);

	step->selected = g_strdup(row->key);
	return row;
}

static void open_row(TopView *view)
{
	const TopStep *from = top_view_step(view);
	const TopRow *row = select_row(view, view->cursor);

	if (!row || row->is_root)
		return;
	if (from->listing == TOP_PROCESSES || from->listing == TOP_THREADS) {
		add_step(view, TOP_FUNCTIONS, row->pid, row->tid,
			 g_strdup_printf("%s (%s)", row->name, row->where));
		return;
	}

	TopStep *step = add_step(view, TOP_CALLERS, from->pid, from->tid, g_strdup(from->scope));
	g_autoptr(GStrvBuilder) chain = g_strv_builder_new();

	for (char **key = from->chain; key && *key; key++)
		g_strv_builder_add(chain, *key);
	g_strv_builder_add(chain, row->key);
	step->chain = g_strv_builder_end(chain);
	step->callees = g_strjoin(" > ", row->name, from->callees, NULL);
}

/* The threads are those of the process that has been opened, if one has. */
static void list_tasks(TopView *view, TopListing listing)
{
	for (guint i = 0; listing == TOP_THREADS && i < view->steps->len; i++) {
		const TopStep *step = view->steps->pdata[i];

		if (!step->pid || step->tid)
			continue;
		g_ptr_array_set_size(view->steps, (int)i + 1);
		add_step(view, listing, step->pid, 0, g_strdup(step->scope));
		return;
	}
	g_ptr_array_set_size(view->steps, 1);
	add_step(view, listing, 0, 0, NULL);
}

static gboolean move_cursor(TopView *view, int key, int page)
{
	const struct {
		int key;
		gint64 rows;
	} moves[] = {
		{TERMINAL_UP, -1},	    {'k', -1},
		{TERMINAL_DOWN, 1},	    {'j', 1},
		{TERMINAL_PAGE_UP, -page},  {TERMINAL_PAGE_DOWN, page},
		{TERMINAL_HOME, -G_MAXINT}, {TERMINAL_END, G_MAXINT},
	};

	for (guint i = 0; i < G_N_ELEMENTS(moves); i++) {
		if (moves[i].key != key)
			continue;
		select_row(view, view->cursor + moves[i].rows);
		if (key == TERMINAL_HOME)
			g_clear_pointer(&top_view_step(view)->selected, g_free);
		return TRUE;
	}
	return FALSE;
}

void top_view_press(TopView *view, int key, int page)
{
	if (key == 'o' || (view->shows_output && key == TERMINAL_BACK)) {
		view->shows_output = !view->shows_output;
		return;
	}
	if (view->shows_output || move_cursor(view, key, page))
		return;
	switch (key) {
	case ' ':
		view->is_paused = !view->is_paused;
		return;
	case TERMINAL_ENTER:
	case 'c':
		open_row(view);
		break;
	case TERMINAL_BACK:
		g_ptr_array_set_size(view->steps, MAX((int)view->steps->len - 1, 1));
		break;
	case 'f':
		g_ptr_array_set_size(view->steps, 1);
		break;
	case 'p':
	case 't':
		list_tasks(view, key == 'p' ? TOP_PROCESSES : TOP_THREADS);
		break;
	case 's':
		view->sorts_by_total = !view->sorts_by_total;
		break;
	case 'e':
		view->event = (view->event + 1) % profile_event_count(view->history->filling);
		break;
	default:
		return;
	}
	top_view_refresh(view);
}
