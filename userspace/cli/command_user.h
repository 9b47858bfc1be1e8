/* Who a command runs as: the user who typed sudo, or the one that --user names. */
#pragma once

#include <glib.h>
#include <sys/types.h>

typedef struct {
	char *name;
	uid_t uid;
	gid_t gid;
	GArray *groups; /* of gid_t */
	GStrv environment;
} CommandUser;

/* `name` is a user's name or id, or NULL. `*user` stays NULL if the command is to run as we do. */
gboolean command_user_choose(const char *name, CommandUser **user, GError **error);
void command_user_free(CommandUser *user);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CommandUser, command_user_free)

/* For the forked child. On failure errno has the reason. */
gboolean command_user_become(const CommandUser *user);
