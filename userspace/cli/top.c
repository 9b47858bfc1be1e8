#include <errno.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "base/error.h"
#include "base/units.h"
#include "capture/event_spec.h"
#include "cli/cli.h"
#include "cli/options.h"
#include "cli/record_session.h"
#include "cli/sampling_options.h"
#include "cli/target_options.h"
#include "cli/top_output.h"
#include "cli/top_screen.h"

#define DEFAULT_INTERVAL SECOND
#define MAX_INTERVAL (60 * SECOND)
/* A new size of the terminal, and new output, show this soon. */
#define REDRAW_PERIOD (250 * MILLISECOND)
#define MAX_NOTICES 100

typedef struct {
	TargetOptions target;
	SamplingOptions sampling;
	char *interval_text, *title;
	gint64 interval;
	Collector *collector;
	TopHistory history;
	guint64 turned; /* when the interval began */
	TopView view;
	Terminal *terminal; /* NULL unless we have the screen */
	TopOutput *output;  /* NULL without a command */
	GPtrArray *notices; /* those that came while we had the screen */
	Fd events, timer;
} Top;

static void top_clear(Top *top)
{
	collector_free(top->collector);
	top_view_clear(&top->view);
	top_history_clear(&top->history);
	top_output_free(top->output);
	target_options_clear(&top->target);
	sampling_options_clear(&top->sampling);
	g_ptr_array_unref(top->notices);
	g_free(top->interval_text);
	g_free(top->title);
	fd_close(&top->events);
	fd_close(&top->timer);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Top, top_clear)

static gboolean parse(Top *top, char **argv, GError **error)
{
	g_autofree GOptionEntry *target = target_options_entries(&top->target);
	g_autofree GOptionEntry *sampling = sampling_options_entries(&top->sampling);
	const GOptionEntry own[] = {
		{"interval", 0, 0, G_OPTION_ARG_STRING, &top->interval_text,
		 "Update this often, from 1s (the default) to 1m", "TIME"},
		G_OPTION_ENTRY_NULL,
	};
	Options options = {
		.synopsis = TARGET_SYNOPSIS,
		.summary =
			"Show the hottest functions of the last five intervals, live in a terminal.\n"
			"Enter shows a function's callers, p the processes, t the threads, and q quits.",
		.examples = "  smolder top -a\n"
			    "  smolder top -p 1234 -e off-cpu\n"
			    "  smolder top -- python3 server.py",
		.entries = {target, own, sampling},
		.operands = &top->target.operands,
		.command = &top->target.command,
	};

	if (!options_parse(&options, argv, error) ||
	    (top->interval_text && !duration_parse(top->interval_text, &top->interval, error)))
		return FALSE;
	return (top->interval >= DEFAULT_INTERVAL && top->interval <= MAX_INTERVAL) ||
	       error_usage(error, "--interval %s is not between 1s and 1m", top->interval_text);
}

static void take_notice(void *context, const char *message)
{
	Top *top = context;

	if (!top->terminal) {
		cli_say("%s", message);
		return;
	}
	if (top->notices->len == MAX_NOTICES)
		g_ptr_array_remove_index(top->notices, 0);
	g_ptr_array_add(top->notices, g_strdup(message));
}

/* Starts an interval. The one before is dropped if `duration` is 0. */
static void turn_history(Top *top, guint64 now, gint64 duration)
{
	Profile *next = profile_new(PROFILE_TOTALS);

	collector_set_output(top->collector, next);
	top_history_turn(&top->history, next, duration);
	top->turned = now;
}

static void draw(Top *top)
{
	TopStatus status = {top->title, collector_stats(top->collector),
			    top->notices->len ? top->notices->pdata[top->notices->len - 1] : NULL,
			    top->output ? top->output->text : NULL};

	top_screen_draw(top->terminal, &top->view, &status);
}

static gboolean update(void *context, guint64 now)
{
	Top *top = context;
	struct epoll_event keyboard[3];
	guint64 ticks;
	gboolean is_due = read(top->timer, &ticks, sizeof(ticks)) > 0;

	if (top->output)
		top_output_read(top->output);
	if (!top->terminal) {
		if (top->output)
			top_output_flush(top->output);
		return FALSE;
	}
	/* Under nohup, no signal says that the terminal has gone. */
	for (int i = epoll_wait(top->events, keyboard, G_N_ELEMENTS(keyboard), 0); i > 0; i--)
		if (keyboard[i - 1].events & EPOLLHUP)
			return FALSE;
	for (int key; (key = terminal_key(top->terminal)) != TERMINAL_NO_KEY; is_due = TRUE) {
		if (key == 'q')
			return FALSE;
		top_view_press(&top->view, key, top_screen_page(top->terminal));
	}
	if (now - top->turned + REDRAW_PERIOD / 2 >= (guint64)top->interval) {
		collector_drain(top->collector);
		turn_history(top, now, top->view.is_paused ? 0 : (gint64)(now - top->turned));
		top_view_refresh(&top->view);
		is_due = TRUE;
	}
	if (is_due)
		draw(top);
	return TRUE;
}

/* Gives the screen back, and prints what would have gone there. */
static void stop(void *context)
{
	Top *top = context;

	epoll_ctl(top->events, EPOLL_CTL_DEL, STDIN_FILENO, NULL);
	g_clear_pointer(&top->terminal, terminal_close);
	if (top->output) {
		top_output_read(top->output);
		top_output_flush(top->output);
	}
	for (guint i = 0; i < top->notices->len; i++)
		cli_say("%s", (const char *)top->notices->pdata[i]);
	g_ptr_array_set_size(top->notices, 0);
}

static gboolean watch(const Top *top, int fd)
{
	return !epoll_ctl(top->events, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN});
}

static gboolean take_screen(Top *top, GError **error)
{
	const struct timespec period = {0, REDRAW_PERIOD};

	top->events = epoll_create1(EPOLL_CLOEXEC);
	top->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (!watch(top, STDIN_FILENO) || !watch(top, top->timer) ||
	    (top->output && !watch(top, top->output->reader)) ||
	    timerfd_settime(top->timer, 0, &(struct itimerspec){period, period}, NULL))
		return error_failed(error, "cannot watch the terminal: %s", g_strerror(errno));
	top->terminal = terminal_open(error);
	if (top->terminal)
		draw(top);
	return top->terminal != NULL;
}

static int run(Top *top, const CollectorConfig *config, Session *session)
{
	g_autoptr(GError) error = NULL;
	/* The session notes its span here. Samples go to the history. */
	g_autoptr(Profile) whole = profile_new(PROFILE_TOTALS);
	int status;

	session_hold_signals();
	top->title = target_options_describe(&top->target, &config->target);
	top->collector = collector_new(config, whole, &error);
	if (!top->collector)
		return cli_fail(error);

	guint64 started = clocks_now(collector_clocks(top->collector));

	turn_history(top, started, 0);
	top_view_init(&top->view, &top->history);
	if (!take_screen(top, &error))
		return cli_fail(error);
	session->display = &(SessionDisplay){top->events, update, stop, top};

	gboolean has_run = session_run(session, top->collector, whole, &status, &error);

	stop(top);
	if (!has_run) {
		cli_fail(error);
		return status;
	}

	gint64 last = profile_span(whole).duration - (gint64)(top->turned - started);

	turn_history(top, 0, top->view.is_paused ? 0 : MAX(last, 1));
	top->view.sorts_by_total = FALSE;
	top_view_reset(&top->view);
	top_print(&top->view);
	return status;
}

static gboolean check_events(const Sampling *sampling, GError **error)
{
	for (char **name = sampling->events; name && *name; name++) {
		g_autoptr(EventSpec) spec = event_spec_parse(*name, NULL);

		if (spec && (spec->kind == EVENT_KIND_HEAP || spec->kind == EVENT_KIND_RSS))
			return error_usage(
				error,
				"top shows rates, and %s is a level: use -e alloc, or `smolder record -e %s`",
				spec->name, spec->name);
	}
	return TRUE;
}

int cli_top(char **argv)
{
	/* As an agent does, it goes on for hours and cannot wait long for names. */
	CollectorConfig config = {
		.use = COLLECTOR_CONTINUOUS, .is_live = TRUE, .notice = take_notice};
	g_auto(Top) top = {.interval = DEFAULT_INTERVAL,
			   .notices = g_ptr_array_new_with_free_func(g_free),
			   .events = -1,
			   .timer = -1};
	g_autoptr(GError) error = NULL;
	g_autoptr(Command) command = NULL;

	config.context = &top;
	if (!parse(&top, argv, &error) ||
	    !target_options_resolve(&top.target, &config.target, &error) ||
	    !sampling_options_resolve(&top.sampling, target_default_hz(&config.target),
				      &config.sampling, &error) ||
	    !check_events(&config.sampling, &error) || !terminal_is_there(&error))
		return cli_fail(error);
	if (config.target.kind == TARGET_COMMAND) {
		top.output = top_output_new(&error);
		command = top.output ? target_options_fork(&top.target, &config.target,
							   &config.sampling,
							   top_output_streams(top.output), &error)
				     : NULL;
		if (!command)
			return cli_fail(error);
	}
	return run(&top, &config, &(Session){.target = &config.target, .command = command});
}
