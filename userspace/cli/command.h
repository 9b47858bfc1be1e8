/* The command that `record` or `top` runs. It is forked at once, and held until sampling is ready.
 */
#pragma once

#include <glib.h>
#include <sys/types.h>

typedef struct Command Command;

/* Our descriptors that become its standard ones. */
typedef struct {
	int input, output, errors;
} CommandStreams;

/* `user_name` is a name or an id; without one, it runs as whoever typed sudo, or else as we do.
 * `preload` is a library for LD_PRELOAD, or NULL. */
Command *command_new(char **argv, const char *user_name, const char *preload,
		     CommandStreams streams, GError **error);
/* A command that was never released does not run. */
void command_free(Command *command);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Command, command_free)

pid_t command_pid(const Command *command);

/* Lets it exec. If that fails, command_status() is 127 or 126, as in a shell. */
gboolean command_release(Command *command, GError **error);

/* Call this at each SIGCHLD. */
void command_reap(Command *command);
gboolean command_has_ended(const Command *command);
void command_signal(const Command *command, int signal);

/* Its exit status, or 128 + the signal that ended it. */
int command_status(const Command *command);
