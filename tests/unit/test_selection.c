/* Matchers, and copying what they select between profiles. */
#include "base/error.h"
#include "support/stores.h"

static void matchers_work_as_in_prometheus(void)
{
	static char *labels[] = {"service", "api-1", "note", "a, \"b\"", "app.io/name", "x", NULL};
	static const struct {
		char *text;
		gboolean matches;
	} cases[] = {
		{"service=api-1", TRUE},
		{" service = api-1\r\n", TRUE},
		{"service=api", FALSE},
		{"service!=api", TRUE},
		{"service=~api", FALSE},
		{"service=~pi-1|api", FALSE},
		{"service=~db|api-\\d{1,2}", TRUE},
		{"service=~\"api-\\\\d\"", TRUE},
		{"service=~'api-\\d'", TRUE},
		{"service!~`(?i)API.*`", FALSE},
		{"missing=", TRUE},
		{"missing!=", FALSE},
		{"missing=~.*", TRUE},
		{"note=a, \"b\"", TRUE},
		{"note=\"a, \\\"b\\\"\"", TRUE},
		{"{service=\"api-1\", app.io/name=x,}", TRUE},
		{"service=\"api-1\",\"app.io/name\"=\"y\"", FALSE},
		{"{}", TRUE},
	};

	for (guint i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GError) error = NULL;
		g_autoptr(Matchers) matchers =
			matchers_parse((char *[]){cases[i].text, NULL}, &error);

		g_test_message("%s", cases[i].text);
		g_assert_no_error(error);
		g_assert_cmpint(matchers_match(matchers, labels), ==, cases[i].matches);
	}
}

static void a_bad_matcher_is_refused_and_adds_nothing(void)
{
	static const char *const cases[] = {"",		"service", "=x",    "a==b",	"a~b",
					    "a!",	"a=\"b",   "a=~(",  "a=~x)|(y", "{a=b",
					    "a=\"b\"c", "{a=b,c}", "a=\xff"};
	g_autoptr(Matchers) matchers = matchers_new();

	for (guint i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GError) error = NULL;

		g_assert_false(matchers_add(matchers, cases[i], &error));
		g_assert_error(error, SMOLDER_ERROR, ERROR_USAGE);
	}
	g_assert_true(matchers_match(matchers, NULL));
}

static void merging_keeps_every_field(void)
{
	g_autoptr(Profile) target = window_made_up(1, 100);
	g_autoptr(Profile) source = window_made_up(2, 100);
	g_autofree char *first = samples_as_text(target), *second = samples_as_text(source);
	g_autofree char *expected = g_strconcat(first, second, NULL);

	profile_merge(target, source, NULL);

	g_autofree char *found = samples_as_text(target);

	g_assert_cmpstr(found, ==, expected);
}

static void merging_selects_and_drops(void)
{
	char *texts[] = {"service=web", "pid!=3", "tid!=0", "cpu=~0|512", "event=cpu-clock", NULL};
	g_autoptr(Matchers) matchers = matchers_parse(texts, NULL);
	g_autoptr(Profile) source = window_made_up(1, 1000);
	g_autoptr(Profile) target = profile_new(PROFILE_TOTALS);
	Selection selection = {WINDOWS_EPOCH + 2 * SECOND, WINDOWS_EPOCH + 8 * SECOND, matchers,
			       MERGE_DROP_PID | MERGE_DROP_THREAD | MERGE_DROP_LABELS |
				       MERGE_DROP_STACKS};
	guint count = 0;

	for (guint32 i = 0; i < profile_sample_count(source); i++) {
		const Sample *sample = profile_sample(source, i);

		count += sample->pid % 2 && sample->pid != 3 && sample->tid && sample->cpu <= 512 &&
			 !sample->event && sample->wall >= selection.from &&
			 sample->wall < selection.to;
	}
	profile_merge(target, source, &selection);

	g_autofree char *found = samples_as_text(target);
	g_autofree char *expected =
		g_strdup_printf("cpu-clock pid 0 tid 0 cpu 0 at 0 0: %u for %ld process=api\n",
				count, count * (SECOND / 19));

	g_assert_cmpstr(found, ==, expected);
}

#define ADD(test) g_test_add_func("/selection/" #test, test)

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	ADD(matchers_work_as_in_prometheus);
	ADD(a_bad_matcher_is_refused_and_adds_nothing);
	ADD(merging_keeps_every_field);
	ADD(merging_selects_and_drops);
	return g_test_run();
}
