#include "cli/options.h"

#include <string.h>

#include "base/error.h"

static void test_a_command_keeps_its_own_arguments(void)
{
	char *argv[] = {"record", "-F99", "-o", "-F\xff", "--", "xz", "-F9", "--", "--help", NULL};
	char **command = NULL;
	int hz = 0;
	g_autofree char *path = NULL;
	const GOptionEntry entries[] = {
		{"frequency", 'F', 0, G_OPTION_ARG_INT, &hz, "", ""},
		{"output", 'o', 0, G_OPTION_ARG_FILENAME, &path, "", ""},
		G_OPTION_ENTRY_NULL,
	};

	g_assert_true(
		options_parse(&(Options){.entries = {entries}, .command = &command}, argv, NULL));
	g_assert_cmpint(hz, ==, 99);
	g_assert_cmpstr(path, ==, "-F\xff");
	g_assert_true(command == argv + 5);
	g_assert_cmpstrv(command, ((char *[]){"xz", "-F9", "--", "--help", NULL}));
}

static void test_a_forgotten_separator_gets_a_hint(void)
{
	char *cases[][4] = {{"record", "xz", NULL}, {"record", "xz", "-9", NULL}};

	for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GError) error = NULL;
		char **command;

		g_assert_false(options_parse(&(Options){.command = &command}, cases[i], &error));
		g_assert_error(error, SMOLDER_ERROR, ERROR_USAGE);
		g_assert_nonnull(strstr(error->message, "after `--`"));
	}
}

static void test_operands_may_look_like_options_after_the_separator(void)
{
	g_auto(GStrv) operands = NULL;

	g_assert_true(options_parse(&(Options){.operands = &operands},
				    (char *[]){"view", "-", "--", "-x", NULL}, NULL));
	g_assert_cmpstrv(operands, ((char *[]){"-", "-x", NULL}));
}

#define ADD(name) g_test_add_func("/options/" #name, test_##name)

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	ADD(a_command_keeps_its_own_arguments);
	ADD(a_forgotten_separator_gets_a_hint);
	ADD(operands_may_look_like_options_after_the_separator);
	return g_test_run();
}
