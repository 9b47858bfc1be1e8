#include "cli/target_options.h"

#include <fcntl.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/heap_library.h"
#include "capture/event_spec.h"
#include "capture/process_list.h"
#include "cli/cli.h"
#include "labels/namespace.h"

#define COMMAND_HZ 999
#define OTHER_HZ 99
#define MATCHES_SHOWN 10

GOptionEntry *target_options_entries(TargetOptions *options)
{
	const GOptionEntry entries[] = {
		{"pid", 'p', 0, G_OPTION_ARG_STRING_ARRAY, &options->pid_lists,
		 "Profile running processes and their descendants", "PID|NAME,..."},
		{"cgroup", 0, 0, G_OPTION_ARG_FILENAME, &options->cgroup,
		 "Profile a cgroup and those below it", "PATH"},
		{"all", 'a', 0, G_OPTION_ARG_NONE, &options->all, "Profile the whole host", NULL},
		{"user", 0, 0, G_OPTION_ARG_STRING, &options->user,
		 "Run the command as this user (default: whoever typed sudo)", "NAME"},
		G_OPTION_ENTRY_NULL,
	};

	return g_memdup2(entries, sizeof(entries));
}

void target_options_clear(TargetOptions *options)
{
	g_free(options->cgroup);
	g_free(options->user);
	g_free(options->command_text);
	g_free(options->program);
	g_strfreev(options->pid_lists);
	g_strfreev(options->operands);
	g_clear_pointer(&options->pids, g_array_unref);
}

static void set_pids(const TargetOptions *options, Target *target)
{
	target->pids = (const pid_t *)options->pids->data;
	target->pid_count = options->pids->len;
}

static gboolean add_named(GArray *pids, const char *name, GError **error)
{
	g_autoptr(GArray) found = process_list_named(name);
	g_autoptr(GString) list = g_string_new("");

	if (!found->len)
		return error_failed(
			error,
			"no process is named \"%s\": give its name as `ps -e` shows it, or its program's",
			name);
	for (guint i = 0; i < MIN(found->len, MATCHES_SHOWN); i++)
		g_string_append_printf(list, "%s%d", i ? ", " : "", g_array_index(found, pid_t, i));
	cli_say("%s matches %u process%s: %s%s", name, found->len, found->len > 1 ? "es" : "",
		list->str, found->len > MATCHES_SHOWN ? ", ..." : "");
	g_array_append_vals(pids, found->data, found->len);
	return TRUE;
}

static gboolean add_pids(GArray *pids, const char *text, GError **error)
{
	/* Spaces and newlines too, for the sake of "$(pidof NAME)" and "$(pgrep NAME)". */
	g_auto(GStrv) words = g_strsplit_set(text, " \n", -1);
	gint64 pid;

	for (char **word = words; *word; word++) {
		if (!**word)
			continue;
		if (!g_ascii_string_to_signed(*word, 10, 1, G_MAXINT, &pid, NULL))
			return error_usage(error, "\"%s\" is not a pid: `pgrep NAME` finds one",
					   *word);
		g_array_append_vals(pids, &(pid_t){(pid_t)pid}, 1);
	}
	return TRUE;
}

static gboolean parse_pids(TargetOptions *options, GError **error)
{
	g_autofree char *joined = g_strjoinv(",", options->pid_lists);
	g_auto(GStrv) items = g_strsplit(joined, ",", -1);

	for (char **item = items; *item; item++) {
		gboolean is_name = (*item)[strspn(*item, "-0123456789 \n")] != '\0';

		if (!(is_name ? add_named : add_pids)(options->pids, g_strstrip(*item), error))
			return FALSE;
	}
	return options->pids->len || error_usage(error, "-p was given no pid");
}

/* A command's or a pid's cgroup is looked up under the container's mount, so they must stay. */
static void see_all_cgroups(const Target *target)
{
	g_autoptr(GError) cause = NULL;

	if ((target->kind == TARGET_HOST || target->kind == TARGET_CGROUP) &&
	    !cgroup_namespace_leave(&cause))
		cli_say("warning: some labels will be wrong or missing: %s", cause->message);
}

gboolean target_options_resolve(TargetOptions *options, Target *target, GError **error)
{
	gboolean has_command = options->command && options->command[0];
	int count = has_command + !!options->pid_lists + !!options->cgroup + !!options->all;

	if (options->operands && options->operands[0])
		return error_usage(
			error, "\"%s\" is not an option: put -- before a command, as in `%s -- %s`",
			options->operands[0], g_get_prgname(), options->operands[0]);
	options->pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
	if (count != 1)
		return error_usage(error, "%s: -- COMMAND..., -p PID, --cgroup PATH or -a",
				   count ? "choose only one thing to profile"
					 : "say what to profile");
	if (options->user && !has_command)
		return error_usage(error, "--user says who runs a command: give one after --");
	if (options->pid_lists && !parse_pids(options, error))
		return FALSE;
	target->kind = has_command	    ? TARGET_COMMAND
		       : options->pid_lists ? TARGET_PIDS
		       : options->cgroup    ? TARGET_CGROUP
					    : TARGET_HOST;
	target->cgroup = options->cgroup;
	set_pids(options, target);
	see_all_cgroups(target);
	return TRUE;
}

/* The arguments, and the #! line if the command is a script. */
static char *command_text(char **argv)
{
	g_autofree char *arguments = g_strjoinv(" ", argv), *path = g_find_program_in_path(*argv);
	g_auto(Fd) file = path ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
	char start[128] = "";

	if (pread(file, start, sizeof(start) - 1, 0) < 2 || !g_str_has_prefix(start, "#!"))
		*start = '\0';
	return g_strconcat(arguments, " ", start, NULL);
}

static gboolean wants_heap_sampler(const Sampling *sampling)
{
	gboolean is_wanted = FALSE;

	for (char **name = sampling->events; name && *name; name++) {
		g_autoptr(EventSpec) spec = event_spec_parse(*name, NULL);

		is_wanted |= spec && event_kind_is_of_allocators(spec->kind);
	}
	return is_wanted;
}

Command *target_options_fork(TargetOptions *options, Target *target, const Sampling *sampling,
			     CommandStreams streams, GError **error)
{
	g_autofree char *preload = NULL;

	if (wants_heap_sampler(sampling) && !(preload = heap_library_find(error)))
		return NULL;

	Command *command = command_new(options->command, options->user, preload, streams, error);

	if (command)
		g_array_append_vals(options->pids, &(pid_t){command_pid(command)}, 1);
	set_pids(options, target);
	target->command_text = options->command_text = command_text(options->command);
	target->program = options->program = g_find_program_in_path(*options->command);
	return command;
}

guint target_default_hz(const Target *target)
{
	return target->kind == TARGET_COMMAND ? COMMAND_HZ : OTHER_HZ;
}

char *target_options_describe(const TargetOptions *options, const Target *target)
{
	if (target->kind == TARGET_COMMAND)
		return g_filename_display_basename(options->command[0]);
	if (target->kind == TARGET_CGROUP)
		return g_filename_display_name(options->cgroup);
	if (target->kind == TARGET_HOST)
		return g_utf8_make_valid(g_get_host_name(), -1);
	return g_strdup_printf("process %d%s", target->pids[0],
			       target->pid_count > 1 ? " and others" : "");
}
