#include "cli/top_screen.h"

#include <stdio.h>

#include "base/units.h"
#include "format/escape.h"

enum {
	ROW_TITLE,
	ROW_HEALTH,
	ROW_SUBJECT,
	ROW_HEADINGS,
	ROW_TABLE
};

#define PRINTED_ROWS 10
#define BYTES_PER_COLUMN 4

int top_screen_page(const Terminal *terminal)
{
	return MAX(terminal_rows(terminal) - ROW_TABLE - 1, 1);
}

static void put_line(Terminal *terminal, int row, TerminalStyle style, const char *text)
{
	terminal_put(terminal, row, 0, G_MAXINT, style, text);
}

static double percent(double part, double whole)
{
	return whole > 0 ? 100 * part / whole : 0;
}

/* What 100% stands for. */
static char *describe_sum(const TopView *view)
{
	const Event *event = profile_event(view->history->filling, view->event);
	gint64 duration = top_history_duration(view->history);
	g_autofree char *span = duration_format(
		duration < SECOND / 2 ? duration : (duration + SECOND / 2) / SECOND * SECOND);
	double rate = (double)view->sum / (double)MAX(duration, 1);

	if (!duration)
		return g_strdup_printf("%s: waiting for samples", event->name);
	if (g_str_equal(event->unit, "nanoseconds"))
		return g_strdup_printf("%s in the last %s: %.2f %s", event->name, span, rate,
				       g_str_equal(event->type, "cpu") ? "CPUs" : "threads");

	guint64 each_second = (guint64)(rate * SECOND);
	g_autofree char *amount = g_str_equal(event->unit, "bytes")
					  ? size_format(each_second)
					  : g_strdup_printf("%" G_GUINT64_FORMAT, each_second);

	return g_strdup_printf("%s in the last %s: %s a second", event->name, span, amount);
}

static void draw_header(Terminal *terminal, const TopView *view, const TopStatus *status)
{
	const CollectorStats *stats = status->stats;
	const char *remark = stats->problem ?: status->notice;
	g_autofree char *sum = describe_sum(view);
	g_autofree char *title = g_strdup_printf(
		"%ssmolder top: %s, %s", view->is_paused ? "[paused] " : "", status->title, sum);
	g_autofree char *health =
		g_strdup_printf("%" G_GUINT64_FORMAT " samples so far, %" G_GUINT64_FORMAT
				" truncated, %" G_GUINT64_FORMAT " lost%s%s",
				stats->delivered, stats->with_user_stack - stats->whole,
				stats->taken - stats->delivered - stats->waiting - stats->idle,
				remark ? "; " : "", remark ?: "");

	put_line(terminal, ROW_TITLE, STYLE_BOLD, title);
	put_line(terminal, ROW_HEALTH, STYLE_PLAIN, health);
}

static char *shares_of(const TopView *view, const TopRow *row)
{
	double total = percent((double)row->total, (double)view->sum);

	if (top_view_step(view)->listing != TOP_FUNCTIONS)
		return g_strdup_printf(" %5.1f%%  ", total);
	return g_strdup_printf(" %5.1f%%  %5.1f%%  ", percent((double)row->self, (double)view->sum),
			       total);
}

static void draw_row(Terminal *terminal, int line, TerminalStyle style, const char *shares,
		     const char *name, const char *where)
{
	int start = (int)strlen(shares), room = terminal_columns(terminal) - start;
	int width = room < 40 ? room : MIN(room * 3 / 5, MAX(room - 48, 44));

	put_line(terminal, line, style, shares);
	terminal_put(terminal, line, start, width, style, name);
	terminal_put(terminal, line, start + width + 2, G_MAXINT, style ?: STYLE_DIM, where);
}

static void draw_table(Terminal *terminal, TopView *view)
{
	static const struct {
		const char *subject, *name;
	} words[] = {
		[TOP_FUNCTIONS] = {"Functions", "function"},
		[TOP_CALLERS] = {"Callers of ", "caller"},
		[TOP_PROCESSES] = {"Processes", "process"},
		[TOP_THREADS] = {"Threads", "thread"},
	};
	const TopStep *step = top_view_step(view);
	guint page = top_screen_page(terminal), count = view->rows->len;
	g_autofree char *subject = g_strconcat(words[step->listing].subject, step->callees ?: "",
					       step->scope ? " in " : "", step->scope, NULL);

	put_line(terminal, ROW_SUBJECT, STYLE_BOLD, subject);
	draw_row(terminal, ROW_HEADINGS, STYLE_DIM,
		 step->listing != TOP_FUNCTIONS ? "  share  "
		 : view->sorts_by_total		? "   self  >total  "
						: "  >self   total  ",
		 words[step->listing].name, "");
	view->first_shown = MIN(view->first_shown, MIN(view->cursor, count - MIN(count, page)));
	view->first_shown = MAX(view->first_shown + page, view->cursor + 1) - page;
	for (guint i = view->first_shown; i < MIN(count, view->first_shown + page); i++) {
		const TopRow *row = &g_array_index(view->rows, TopRow, i);
		g_autofree char *shares = shares_of(view, row);

		draw_row(terminal, ROW_TABLE + (int)(i - view->first_shown),
			 i == view->cursor ? STYLE_REVERSE : STYLE_PLAIN, shares, row->name,
			 row->where);
	}
	if (!count && view->history->count)
		put_line(terminal, ROW_TABLE, STYLE_PLAIN, "  no samples");
}

static void draw_output(Terminal *terminal, const GString *output)
{
	gsize end = output->len - (output->len && output->str[output->len - 1] == '\n');
	gsize most = (gsize)(terminal_columns(terminal) + 1) * BYTES_PER_COLUMN;

	put_line(terminal, ROW_SUBJECT, STYLE_BOLD, "The command's output");
	for (int row = terminal_rows(terminal) - 2; row > ROW_SUBJECT; row--) {
		const char *newline = memrchr(output->str, '\n', end);
		gsize start = newline ? newline + 1 - output->str : 0;
		g_autofree char *line = g_strndup(output->str + start, MIN(end - start, most));

		put_line(terminal, row, STYLE_PLAIN, g_strdelimit(line, "\t\r", ' '));
		if (!start)
			break;
		end = start - 1;
	}
}

static void draw_keys(Terminal *terminal, const TopView *view, const TopStatus *status)
{
	TopListing listing = top_view_step(view)->listing;
	g_autofree char *keys =
		g_strconcat("q quit  Enter ",
			    listing == TOP_FUNCTIONS || listing == TOP_CALLERS ? "callers" : "open",
			    view->steps->len > 1 ? "  Esc back" : "", "  p processes  t threads",
			    profile_event_count(view->history->filling) > 1 ? "  e event" : "",
			    status->output ? "  o output" : "",
			    listing == TOP_FUNCTIONS ? "  s sort" : "", "  Space pause", NULL);

	put_line(terminal, terminal_rows(terminal) - 1, STYLE_REVERSE,
		 view->shows_output ? "q quit  Esc back" : keys);
}

void top_screen_draw(Terminal *terminal, TopView *view, const TopStatus *status)
{
	view->shows_output &= status->output != NULL;
	terminal_erase(terminal);
	draw_header(terminal, view, status);
	if (view->shows_output && status->output)
		draw_output(terminal, status->output);
	else
		draw_table(terminal, view);
	draw_keys(terminal, view, status);
	terminal_show(terminal);
}

void top_print(const TopView *view)
{
	g_autofree char *sum = describe_sum(view);
	g_autoptr(GString) text = g_string_new("");

	escape_plain(text, sum);
	g_string_append(text, view->rows->len ? "\n   self   total  function\n" : "\n");
	for (guint i = 0; i < MIN(view->rows->len, PRINTED_ROWS); i++) {
		const TopRow *row = &g_array_index(view->rows, TopRow, i);
		g_autofree char *shares = shares_of(view, row);
		g_autofree char *line = g_strconcat(shares, row->name, "  ", row->where, NULL);

		if (!row->self)
			break;
		escape_plain(text, line);
		g_string_append_c(text, '\n');
	}
	fputs(text->str, stderr);
}
