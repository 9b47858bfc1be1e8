/* The text of --push, and the files that it names. */
#include <glib/gstdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "push/credentials.h"

static GPtrArray *parse(const char *first, const char *second, GError **error)
{
	const char *specs[] = {first, second, NULL};

	return destinations_parse((char *const *)specs, error);
}

static void test_path_is_added_once(void)
{
	static const char *const cases[][2] = {
		{"pyroscope=http://p:4040", "http://p:4040/push.v1.PusherService/Push"},
		{" Pyroscope = HTTPS://P/under/ ,", "https://p/under/push.v1.PusherService/Push"},
		{"otlp=http://[::1]:4318/v1development/profiles/",
		 "http://[::1]:4318/v1development/profiles"},
		{"otlp=https://c/a%2Cb?key=x%26y",
		 "https://c/a%2Cb/v1development/profiles?key=x%26y"},
	};

	for (guint i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GError) error = NULL;
		g_autoptr(GPtrArray) all = parse(cases[i][0], NULL, &error);

		g_assert_no_error(error);
		g_assert_cmpstr(((Destination *)all->pdata[0])->url, ==, cases[i][1]);
	}
}

static void test_settings_take_units_and_repeat(void)
{
	g_autoptr(GPtrArray) all =
		parse("parca=http://p, max-size=200kB,TIMEOUT=1.5s,keep=pid,keep=thread,tenant=a=b",
		      NULL, NULL);
	const Destination *destination = all->pdata[0];

	g_assert_cmpuint(destination->max_size, ==, 200000);
	g_assert_cmpint(destination->timeout, ==, 1500 * MILLISECOND);
	g_assert_cmpuint(destination->keep->len, ==, 2);
	g_assert_cmpstr(destination->tenant, ==, "a=b");
}

static void test_mistakes_are_named_and_secrets_are_not(void)
{
	static const char *const cases[][2] = {
		{"", "must start with"},
		{"http://me:SECRET@p", "must start with"},
		{"pyroscop=http://p", "must start with"},
		{"otlp=p:4318", "must look like"},
		{"otlp=ftp://p", "must look like"},
		{"otlp=http://", "must look like"},
		{"otlp=http://p:99999", "must look like"},
		{"otlp=http://p/a b", "must look like"},
		{"otlp=http://me:SECRET@p", "holds credentials"},
		{"otlp=http://me:12,SECRET@p", "setting number 1 is unknown"},
		{"otlp=http://p,token=SECRET", "setting 'token' is unknown"},
		{"otlp=http://p,proxy=http://me:SECRET@q", "proxy: the URL holds credentials"},
		{"otlp=http://p,user=me:SECRET,password-file=f", "cannot hold a ':'"},
		{"otlp=http://p,user=me", "go together"},
		{"otlp=http://p,user=me,password-file=f,token-file=g", "not both"},
		{"otlp=http://p,tenant", "tenant: it has no value"},
		{"otlp=http://p,tenant=a,tenant=b", "twice"},
		{"otlp=http://p,tenant=a\r\nX: y", "printable"},
		{"otlp=http://p,ca-file=f", "https://"},
		{"otlp=https://p,key-file=f", "needs cert-file"},
		{"otlp=http://p,max-size=10", "max-size must be"},
		{"otlp=http://p,timeout=soon", "timeout: "},
	};

	for (guint i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GError) error = NULL;

		g_assert_null(parse(cases[i][0], NULL, &error));
		g_assert_error(error, SMOLDER_ERROR, ERROR_USAGE);
		if (!strstr(error->message, cases[i][1]) || strstr(error->message, "SECRET"))
			g_test_fail_printf("%s: %s", cases[i][0], error->message);
	}
}

static void test_destinations_are_told_apart(void)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(GPtrArray) tenants =
		parse("otlp=http://p:1/SECRET,tenant=a", "otlp=http://p:1/SECRET,tenant=b", NULL);
	const Destination *a = tenants->pdata[0], *b = tenants->pdata[1];

	g_assert_cmpstr(a->name, ==, "otlp@p:1");
	g_assert_cmpstr(b->name, ==, "otlp@p:1#2");
	g_assert_cmpstr(a->cursor, !=, b->cursor);
	g_assert_null(parse("otlp=http://p", "OTLP=http://P/", &error));
	g_assert_nonnull(strstr(error->message, "repeats number 1"));
}

static void test_a_name_keeps_its_place_when_the_url_changes(void)
{
	g_autoptr(GPtrArray) before = parse("otlp=http://old,name=main", NULL, NULL);
	g_autoptr(GPtrArray) after = parse("otlp=https://new,name=main", NULL, NULL);

	g_assert_cmpstr(((Destination *)before->pdata[0])->cursor, ==,
			((Destination *)after->pdata[0])->cursor);
}

/* `setting` gets a file that holds `contents`, or a FIFO if that is NULL. */
static Credentials *read_file(const char *setting, const char *contents, gssize size,
			      GError **error)
{
	g_autofree char *directory = g_dir_make_tmp(NULL, NULL);
	g_autofree char *path = g_build_filename(directory, "secret", NULL);
	g_autofree char *spec = g_strdup_printf("otlp=http://p?key=inquery,%s=%s", setting, path);
	g_autoptr(GPtrArray) all = parse(spec, NULL, NULL);
	Credentials *credentials;

	g_assert_true(contents ? g_file_set_contents(path, contents, size, NULL)
			       : mkfifo(path, 0600) == 0);
	credentials = credentials_read(all->pdata[0], error);
	g_unlink(path);
	g_rmdir(directory);
	return credentials;
}

static void test_token_reads_as_editors_save_it(void)
{
	static const char *const spellings[] = {"abc", "abc\n", "\357\273\277abc\r\n",
						"\n  abc \r\r\n\n", "bearer abc\n"};

	for (guint i = 0; i < G_N_ELEMENTS(spellings); i++) {
		g_autoptr(Credentials) credentials =
			read_file("token-file", spellings[i], -1, NULL);

		g_assert_cmpstr(credentials->headers->pdata[0], ==, "Authorization: Bearer abc");
	}
}

static void test_bad_files_are_explained(void)
{
	g_autofree char *huge = g_strnfill(70000, 'S');
	const struct {
		const char *setting, *contents;
		gssize size;
		const char *message;
	} cases[] = {
		{"token-file", " \r\n", -1, "is empty"},
		{"token-file", "SECRET\nX-Other: y\n", -1, "more than one line"},
		{"token-file", "\xff\xfeS\0E\0", 6, "UTF-16"},
		{"token-file", huge, -1, "over the limit of 64 KiB"},
		{"token-file", NULL, 0, "not a regular file"},
		{"header-file", "SECRET\n", -1, "Name: value"},
		{"proxy-auth-file", "SECRET\n", -1, "USER:PASSWORD"},
	};

	for (guint i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GError) error = NULL;

		g_assert_null(
			read_file(cases[i].setting, cases[i].contents, cases[i].size, &error));
		g_assert_nonnull(strstr(error->message, cases[i].message));
		g_assert_null(strstr(error->message, "SECRET"));
	}
}

static void test_a_reason_is_one_short_line_without_secrets(void)
{
	g_autoptr(Credentials) credentials =
		read_file("user=me,password-file", "p@ss word\n", -1, NULL);
	g_autofree char *echo = credentials_censor(
		credentials,
		"bad p@ss word\n\x1b[2J bWU6cEBzcyB3b3Jk p%40ss%20word inquery \xff\xc3");
	g_autofree char *padding = g_strnfill(598, '.');
	g_autofree char *cut = g_strconcat(padding, "p@ss word", padding, NULL);
	g_autofree char *shortened = credentials_censor(credentials, cut);

	g_assert_cmpstr(credentials->headers->pdata[0], ==,
			"Authorization: Basic bWU6cEBzcyB3b3Jk");
	g_assert_cmpstr(echo, ==, "bad [hidden]  [2J [hidden] [hidden] [hidden] ??");
	g_assert_cmpuint(strlen(shortened), <, 700);
	g_assert_null(strstr(shortened, "p@"));
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/push/settings/path-is-added-once", test_path_is_added_once);
	g_test_add_func("/push/settings/units-and-repeats", test_settings_take_units_and_repeat);
	g_test_add_func("/push/settings/mistakes-are-named-and-secrets-are-not",
			test_mistakes_are_named_and_secrets_are_not);
	g_test_add_func("/push/settings/destinations-are-told-apart",
			test_destinations_are_told_apart);
	g_test_add_func("/push/settings/a-name-keeps-its-place",
			test_a_name_keeps_its_place_when_the_url_changes);
	g_test_add_func("/push/credentials/token-reads-as-editors-save-it",
			test_token_reads_as_editors_save_it);
	g_test_add_func("/push/credentials/bad-files-are-explained", test_bad_files_are_explained);
	g_test_add_func("/push/credentials/a-reason-has-no-secrets",
			test_a_reason_is_one_short_line_without_secrets);
	return g_test_run();
}
