#include "cli/command.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/fd.h"
#include "cli/command_user.h"

#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127
#define STATUS_SIGNALLED 128
/* In place of an errno. */
#define NO_PRELOAD G_MAXINT

struct Command {
	const char *name;
	CommandUser *user; /* may be NULL */
	pid_t pid;
	/* A byte releases the child. An errno comes back if exec fails, negated if the user is why.
	 */
	Fd channel;
	gboolean has_ended;
	int status;
};

/* It goes first, so that it stands in front of an allocator that is preloaded too. */
static gboolean add_preload(const char *library)
{
	g_autofree char *list = g_strjoin(":", library, g_getenv("LD_PRELOAD"), NULL);

	return !access(library, R_OK) && !setenv("LD_PRELOAD", list, TRUE);
}

static _Noreturn void run_child(char **argv, const CommandUser *user, const char *preload,
				int channel, CommandStreams streams)
{
	char go;

	if (read(channel, &go, 1) != 1)
		_exit(ERROR_FAILED);
	dup2(streams.input, STDIN_FILENO);
	dup2(streams.output, STDOUT_FILENO);
	dup2(streams.errors, STDERR_FILENO);

	gboolean is_ready = !user || command_user_become(user);
	gboolean lacks_preload = is_ready && preload && !add_preload(preload);

	if (is_ready && !lacks_preload)
		execvp(argv[0], argv);

	int failure = lacks_preload ? NO_PRELOAD : is_ready ? errno : -errno;

	send(channel, &failure, sizeof(failure), MSG_NOSIGNAL);
	_exit(failure == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN);
}

Command *command_new(char **argv, const char *user_name, const char *preload,
		     CommandStreams streams, GError **error)
{
	g_autoptr(CommandUser) user = NULL;
	int ends[2];

	if (!command_user_choose(user_name, &user, error))
		return NULL;

	pid_t pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) ? -1 : fork();

	if (pid < 0) {
		(void)error_failed(error, "cannot start %s: %s", argv[0], g_strerror(errno));
		return NULL;
	}
	close(ends[pid != 0]);
	if (!pid)
		run_child(argv, user, preload, ends[1], streams);
	return g_memdup2(&(Command){.name = argv[0],
				    .user = g_steal_pointer(&user),
				    .pid = pid,
				    .channel = ends[0]},
			 sizeof(Command));
}

static void reap(Command *command, int flags)
{
	int status;

	if (!command->has_ended && waitpid(command->pid, &status, flags) == command->pid) {
		command->has_ended = TRUE;
		command->status = WIFSIGNALED(status) ? STATUS_SIGNALLED + WTERMSIG(status)
						      : WEXITSTATUS(status);
	}
}

void command_free(Command *command)
{
	if (!command)
		return;
	if (command->channel >= 0) {
		command_signal(command, SIGKILL);
		fd_close(&command->channel);
		reap(command, 0);
	}
	command_user_free(command->user);
	g_free(command);
}

pid_t command_pid(const Command *command)
{
	return command->pid;
}

gboolean command_release(Command *command, GError **error)
{
	int failure = 0;

	send(command->channel, "", 1, MSG_NOSIGNAL);

	gboolean has_failed = read(command->channel, &failure, sizeof(failure)) > 0;

	fd_close(&command->channel);
	if (!has_failed)
		return TRUE;
	reap(command, 0);
	if (failure == NO_PRELOAD)
		return error_failed(
			error,
			"the command's user cannot read smolder's heap sampler: install smolder with `make install`, or give --user root");
	if (command->user && failure != ENOENT)
		return error_failed(error, "cannot run %s as %s: %s: choose the user with --user",
				    command->name, command->user->name, g_strerror(ABS(failure)));
	return error_failed(error, "cannot run %s: %s%s", command->name, g_strerror(failure),
			    failure == ENOENT && g_getenv("SUDO_UID") && !strchr(command->name, '/')
				    ? ": PATH may differ under sudo, so give the full path"
				    : "");
}

void command_reap(Command *command)
{
	reap(command, WNOHANG);
}

gboolean command_has_ended(const Command *command)
{
	return command->has_ended;
}

void command_signal(const Command *command, int signal)
{
	if (!command->has_ended)
		kill(command->pid, signal);
}

int command_status(const Command *command)
{
	return command->status;
}
