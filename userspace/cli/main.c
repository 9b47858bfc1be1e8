#include <locale.h>
#include <stdio.h>

#include "base/error.h"
#include "cli/cli.h"
#include "worker/protocol.h"
#include "worker/spawner.h"

static const struct {
	const char *name;
	int (*run)(char **argv);
	const char *summary;
} verbs[] = {
	{"record", cli_record, "profile a command, processes, a cgroup or the whole host"},
	{"top", cli_top, "show the hottest functions, live in a terminal"},
	{"view", cli_view, "render a pprof or folded file, or the difference between two"},
	{"agent", cli_agent, "profile all the time: keep history, serve it and push it"},
	{"query", cli_query, "read a time range from an agent's history"},
	{"doctor", cli_doctor, "show what this host can do, and the fix for what it cannot"},
};

static void print_usage(FILE *stream)
{
	fputs("Usage: smolder VERB [OPTION...]\n\n", stream);
	for (gsize i = 0; i < G_N_ELEMENTS(verbs); i++)
		fprintf(stream, "  %-8s %s\n", verbs[i].name, verbs[i].summary);
	fputs("\nTry `sudo smolder record -- COMMAND`, or `smolder VERB --help`.\n", stream);
}

int main(int argc, char **argv)
{
	if (argc < 2) {
		print_usage(stderr);
		return ERROR_USAGE;
	}
	if (g_str_equal(argv[1], WORKER_VERB))
		return spawner_main();
	/* Only the character set: numbers in outputs must not depend on the locale. */
	setlocale(LC_CTYPE, "C.UTF-8");
	if (g_str_equal(argv[1], "--help") || g_str_equal(argv[1], "-h")) {
		print_usage(stdout);
		return 0;
	}
	if (g_str_equal(argv[1], "--version")) {
		puts("smolder " SMOLDER_VERSION);
		return 0;
	}
	for (gsize i = 0; i < G_N_ELEMENTS(verbs); i++) {
		if (!g_str_equal(argv[1], verbs[i].name))
			continue;

		g_autofree char *name = g_strconcat("smolder ", argv[1], NULL);

		g_set_prgname(name);
		return verbs[i].run(argv + 1);
	}
	cli_say("there is no verb \"%s\"", argv[1]);
	print_usage(stderr);
	return ERROR_USAGE;
}
