#include "cli/record_session.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>

#include "base/error.h"
#include "base/fd.h"
#include "cli/cli.h"
#include "cli/summary.h"
#include "process/procfs.h"

#define PROGRESS_INTERVAL (200 * MILLISECOND)
/* How long a command that was told to end gets to do so, and to flush its files. */
#define EXIT_WAIT (2 * SECOND)

typedef struct {
	const Session *session;
	Collector *collector;
	Fd signals;
	gboolean shows_progress, is_stopped, is_dismissed;
	guint64 started, now, checked;
	int signal;		   /* the last that asked us to end */
	gboolean is_signal_shared; /* it came from the terminal, so the command has it too */
} Run;

static sigset_t held_signals(void)
{
	sigset_t signals;
	struct sigaction hangup;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGCHLD);
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN) /* as nohup sets */
		sigaddset(&signals, SIGHUP);
	return signals;
}

void session_hold_signals(void)
{
	sigset_t signals = held_signals();

	sigprocmask(SIG_BLOCK, &signals, NULL);
	/* A closed standard error must not cost the profile. */
	(void)signal(SIGPIPE, SIG_IGN);
	(void)signal(SIGCHLD, SIG_DFL);
}

static void read_signals(Run *run)
{
	struct signalfd_siginfo info;

	while (read(run->signals, &info, sizeof(info)) == sizeof(info)) {
		if (info.ssi_signo != SIGCHLD) {
			run->signal = (int)info.ssi_signo;
			run->is_signal_shared = info.ssi_code == SI_KERNEL;
		} else if (run->session->command) {
			command_reap(run->session->command);
		}
	}
}

/* Waits for something to happen, no later than `deadline`. TRUE at each progress interval. */
static gboolean turn(Run *run, guint64 deadline)
{
	const SessionDisplay *display = run->session->display;
	struct pollfd fds[] = {{collector_fd(run->collector), POLLIN, 0},
			       {run->signals, POLLIN, 0},
			       {display ? display->fd : -1, POLLIN, 0}};
	guint64 left = deadline - MIN(deadline, run->now);

	/* The collector wakes us well within a second, and a timer costs something to set. */
	ppoll(fds, G_N_ELEMENTS(fds), left < SECOND ? &(struct timespec){0, (long)left} : NULL,
	      NULL);
	if (fds[1].revents)
		read_signals(run);
	if (fds[0].revents)
		collector_dispatch(run->collector);
	run->now = clocks_now(collector_clocks(run->collector));

	gboolean is_due = run->now - run->checked >= PROGRESS_INTERVAL;

	if (display && (is_due || fds[2].revents))
		run->is_dismissed |= !display->update(display->context, run->now);
	if (!is_due)
		return FALSE;
	run->checked = run->now;
	if (run->shows_progress && (!run->is_stopped || collector_stats(run->collector)->waiting))
		summary_show_progress(collector_stats(run->collector),
				      (gint64)(run->now - run->started), run->is_stopped);
	return TRUE;
}

static gboolean have_pids_ended(const Target *target)
{
	if (target->kind != TARGET_PIDS)
		return FALSE;
	for (guint i = 0; i < target->pid_count; i++)
		if (procfs_is_alive(target->pids[i]))
			return FALSE;
	return TRUE;
}

static gboolean has_command_ended(const Run *run)
{
	return run->session->command && command_has_ended(run->session->command);
}

static void sample(Run *run)
{
	guint64 deadline =
		run->session->duration ? run->started + run->session->duration : G_MAXUINT64;

	while (!run->signal && !run->is_dismissed && run->now < deadline && !has_command_ended(run))
		if (turn(run, deadline) && have_pids_ended(run->session->target))
			break;
}

/* The recording is over, and the command still runs. Returns the status to exit with. */
static int end_command(Run *run)
{
	Command *command = run->session->command;
	guint64 deadline = run->now + EXIT_WAIT;
	gboolean is_timed_out = !run->signal;

	if (!run->is_signal_shared)
		command_signal(command, run->signal ?: SIGTERM);
	for (run->signal = 0; !run->signal && run->now < deadline && !has_command_ended(run);)
		turn(run, deadline);
	run->signal = 0;
	if (!has_command_ended(run))
		cli_say("the command is still running, as process %d", command_pid(command));
	return is_timed_out ? 0 : command_status(command);
}

gboolean session_run(const Session *session, Collector *collector, Profile *profile, int *status,
		     GError **error)
{
	const Clocks *clocks = collector_clocks(collector);
	sigset_t held = held_signals();
	g_auto(Fd) signals = signalfd(-1, &held, SFD_CLOEXEC | SFD_NONBLOCK);
	guint64 now = clocks_now(clocks);
	Run run = {session,	   collector,
		   signals,	   !session->display && isatty(STDERR_FILENO),
		   .started = now, .now = now,
		   .checked = now};
	ProfileSpan span = {clocks_wall(clocks, now), 0};

	*status = ERROR_FAILED;
	if (signals < 0)
		return error_failed(error, "cannot watch for signals: %s", g_strerror(errno));
	if (session->command && !command_release(session->command, error)) {
		*status = command_status(session->command);
		return FALSE;
	}
	if (!session->command && !session->duration && !session->display && !run.shows_progress)
		cli_say("recording until interrupted%s",
			session->target->kind == TARGET_PIDS ? ", or until the target exits" : "");
	sample(&run);
	span.duration = (gint64)(run.now - run.started);
	profile_set_span(profile, span);
	profile_set_bound(profile, has_command_ended(&run) && !run.signal ? BOUND_BY_COMMAND
									  : BOUND_BY_TIME);
	collector_stop(collector);
	run.is_stopped = TRUE;
	if (session->display)
		session->display->stop(session->display->context);
	*status = 0;
	if (session->command)
		*status = has_command_ended(&run) ? command_status(session->command)
						  : end_command(&run);
	for (run.signal = 0;
	     !run.signal && collector_settled(collector) < run.started + span.duration;)
		turn(&run, G_MAXUINT64);
	if (run.signal)
		collector_hurry(collector);
	collector_finish(collector);
	if (run.shows_progress)
		summary_clear_progress();
	return TRUE;
}
