#include "cli/options.h"

#include <string.h>

#include "base/error.h"
#include "cli/agent_options.h"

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

static gsize dictionary_bytes_with(guint destinations)
{
	g_autoptr(GPtrArray) argv = g_ptr_array_new_with_free_func(g_free);
	g_auto(AgentOptions) options = {0};

	g_ptr_array_add(argv, g_strdup("agent"));
	g_ptr_array_add(argv, g_strdup("--max-memory=32MiB"));
	for (guint i = 0; i < destinations; i++)
		g_ptr_array_add(argv, g_strdup_printf("--push=otlp=http://p,name=%u", i));
	g_ptr_array_add(argv, NULL);
	g_assert_true(agent_options_parse(&options, (char **)argv->pdata, NULL));
	return options.store.dictionary_bytes;
}

static void test_dictionaries_share_a_quarter_of_the_budget(void)
{
	g_assert_cmpuint(dictionary_bytes_with(0), >=, 5 << 20);
	for (guint count = 0; count <= 12; count += 3)
		g_assert_cmpuint(dictionary_bytes_with(count) * (1 + count / 3 * 2), <=, 8 << 20);
}

#define ADD(name) g_test_add_func("/options/" #name, test_##name)

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	ADD(a_command_keeps_its_own_arguments);
	ADD(a_forgotten_separator_gets_a_hint);
	ADD(operands_may_look_like_options_after_the_separator);
	ADD(dictionaries_share_a_quarter_of_the_budget);
	return g_test_run();
}
