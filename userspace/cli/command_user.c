#include "cli/command_user.h"

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include "base/error.h"
#include "process/procfs.h"

/* What sudo sets for root, beside SUDO_*. */
static const char *const roots_variables[] = {"PATH",  "HOME", "USER",	   "LOGNAME",
					      "SHELL", "MAIL", "USERNAME", NULL};

static gboolean parse_id(const char *text, guint32 *id)
{
	guint64 value;

	if (!text || !g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT32 - 1, &value, NULL))
		return FALSE;
	*id = (guint32)value;
	return TRUE;
}

/* After `sudo -i`, `sudo -s` or `sudo su`, it is root who types. */
static gboolean is_root_shell(void)
{
	const char *command = g_getenv("SUDO_COMMAND") ?: "";

	return g_regex_match_simple("^\\S*/(su( .*)?|(ba|da|z|k|c|tc|fi|a)?sh( -[-a-z]*)*)$",
				    command, 0, 0);
}

/* 0 unless somebody typed sudo for this. */
static uid_t sudo_user(void)
{
	uid_t uid = 0;

	return !geteuid() && !is_root_shell() && parse_id(g_getenv("SUDO_UID"), &uid) ? uid : 0;
}

static guint32 status_number(const char *status, const char *key)
{
	const char *line = strstr(status, key);

	return line ? (guint32)g_ascii_strtoull(line + strlen(key), NULL, 10) : 0;
}

/* 0 if sudo did not stay to wait for us. */
static pid_t find_sudo(void)
{
	for (pid_t pid = getppid(); pid;) {
		g_autofree char *status = procfs_read(pid, "status");

		if (status && (g_str_has_prefix(status, "Name:\tsudo\n") ||
			       g_str_has_prefix(status, "Name:\tsudo-rs\n")))
			return pid;
		/* Any sudo beyond a process that is not root's was somebody else's. */
		if (!status || status_number(status, "\nUid:"))
			break;
		pid = (pid_t)status_number(status, "\nPPid:");
	}
	return 0;
}

/* sudo's own process still has the environment that it was typed in. NULL if it cannot be had. */
static GStrv read_typed_environment(void)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/environ", find_sudo()), *text = NULL;
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	gsize size;

	if (!g_file_get_contents(path, &text, &size, NULL) || !size)
		return NULL;
	for (const char *entry = text; entry < text + size; entry += strlen(entry) + 1)
		if (strchr(entry, '='))
			g_strv_builder_add(builder, entry);
	return g_strv_builder_end(builder);
}

/* Adds what was set for us alone, as by `sudo NAME=VALUE smolder`. */
static GStrv add_own_variables(GStrv environment)
{
	g_auto(GStrv) names = g_listenv();

	for (char **name = names; *name; name++)
		if (!g_str_has_prefix(*name, "SUDO_") && !g_strv_contains(roots_variables, *name))
			environment = g_environ_setenv(environment, *name, g_getenv(*name), TRUE);
	return environment;
}

static GStrv adapt_own_environment(const struct passwd *entry)
{
	GStrv environment = g_environ_unsetenv(g_get_environ(), "MAIL");

	if (!entry)
		return environment;
	environment = g_environ_setenv(environment, "HOME", entry->pw_dir, TRUE);
	environment = g_environ_setenv(environment, "SHELL", entry->pw_shell, TRUE);
	environment = g_environ_setenv(environment, "USER", entry->pw_name, TRUE);
	return g_environ_setenv(environment, "LOGNAME", entry->pw_name, TRUE);
}

/* `entry` is NULL for a user whom sudo knew and the password database no longer does. */
static CommandUser *user_new(uid_t uid, const struct passwd *entry)
{
	CommandUser *user = g_new0(CommandUser, 1);
	GStrv typed = uid == sudo_user() ? read_typed_environment() : NULL;
	int count = 0;

	user->name = entry ? g_strdup(entry->pw_name) : g_strdup_printf("%u", uid);
	user->uid = uid;
	user->gid = entry ? entry->pw_gid : uid;
	if (uid == sudo_user())
		parse_id(g_getenv("SUDO_GID"), &user->gid);
	user->environment = typed ? add_own_variables(typed) : adapt_own_environment(entry);
	user->groups = g_array_new(FALSE, TRUE, sizeof(gid_t));
	while (getgrouplist(user->name, user->gid, (gid_t *)user->groups->data, &count) < 0)
		g_array_set_size(user->groups, count);
	g_array_set_size(user->groups, count);
	return user;
}

gboolean command_user_choose(const char *name, CommandUser **user, GError **error)
{
	uid_t uid = sudo_user();

	if (!name) {
		*user = uid ? user_new(uid, getpwuid(uid)) : NULL;
		return TRUE;
	}

	const struct passwd *entry = getpwnam(name) ?: parse_id(name, &uid) ? getpwuid(uid) : NULL;

	if (!entry)
		return error_usage(error, "there is no user \"%s\": `getent passwd` lists them",
				   name);
	*user = entry->pw_uid == geteuid() ? NULL : user_new(entry->pw_uid, entry);
	return TRUE;
}

void command_user_free(CommandUser *user)
{
	if (!user)
		return;
	g_free(user->name);
	g_array_unref(user->groups);
	g_strfreev(user->environment);
	g_free(user);
}

gboolean command_user_become(const CommandUser *user)
{
	environ = user->environment;
	return !setgroups(user->groups->len, (const gid_t *)user->groups->data) &&
	       !setresgid(user->gid, user->gid, user->gid) &&
	       !setresuid(user->uid, user->uid, user->uid);
}
