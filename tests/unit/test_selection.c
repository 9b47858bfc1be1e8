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
		{"service=api-1, app.io/name=x", TRUE},
		{"service=~api-.{1,2},missing != \"\"", FALSE},
		{"missing=, note=a, \"b\"", TRUE},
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
	Selection selection = {
		WINDOWS_EPOCH + 2 * SECOND, WINDOWS_EPOCH + 8 * SECOND, matchers,
		MERGE_DROP_PID | MERGE_DROP_THREAD | MERGE_DROP_LABELS | MERGE_DROP_STACKS, NULL};
	guint count = 0;

	for (guint32 i = 0; i < profile_sample_count(source); i++) {
		const Sample *sample = profile_sample(source, i);

		count += sample->pid % 2 && sample->pid != 3 && sample->tid && sample->cpu <= 512 &&
			 !sample->event && sample->wall >= selection.from &&
			 sample->wall < selection.to;
	}
	profile_merge(target, source, &selection);

	g_autofree char *found = samples_as_text(target);
	g_autofree char *expected = g_strdup_printf(
		"cpu-clock pid 0 tid 0 cpu 0 at 0 0: %u for %ld lasting 0 process=api with\n",
		count, count * (SECOND / 19));

	g_assert_cmpstr(found, ==, expected);
}

/* The weights of what `selection` takes from `source`, and the label `shown` of each. */
static char *weights_of(const Profile *source, Selection selection, const char *shown)
{
	g_autoptr(Profile) target = profile_new(PROFILE_TOTALS);
	GString *text = g_string_new(NULL);

	profile_merge(target, source, &selection);
	for (guint32 i = 0; i < profile_sample_count(target); i++) {
		const Sample *sample = profile_sample(target, i);

		g_string_append_printf(text, "%s%ld%s", i ? " " : "", sample->weight,
				       profile_label(target, sample->labels, shown));
	}
	return g_string_free(text, FALSE);
}

#define assert_weights(source, expected, ...) \
	do { \
		Selection asked = {__VA_ARGS__}; \
		g_autofree char *found = weights_of(source, asked, asked.keep ?: ""); \
		g_assert_cmpstr(found, ==, expected); \
	} while (0)

static void attributes_are_matched_and_grouped_like_labels(void)
{
	g_autoptr(Profile) source = profile_new(PROFILE_TIMED);
	g_autoptr(Matchers) one =
		matchers_parse((char *[]){"{trace_id=a, service=web}", NULL}, NULL);
	g_autoptr(Matchers) none = matchers_parse((char *[]){"trace_id=", NULL}, NULL);
	g_autoptr(Matchers) posing = matchers_parse((char *[]){"service=db", NULL}, NULL);
	LabelsId labels = profile_add_label(source, 0, "service", "web");
	LabelsId claim = profile_add_label(source, 0, "service", "db");
	static const char *const ids[] = {"a", "b", "a", ""};

	profile_add_event(source, &(Event){.name = EVENT_CPU_CLOCK});
	for (guint i = 0; i < G_N_ELEMENTS(ids); i++)
		profile_add_sample(source,
				   &(Sample){.labels = labels,
					     .cpu = i / 2,
					     .weight = 1 << i,
					     .count = 1,
					     .attributes = profile_add_label(
						     source, claim, LABEL_TRACE_ID, ids[i])},
				   NULL);
	assert_weights(source, "5 2 8", .from = 0);
	assert_weights(source, "15", .drop = MERGE_DROP_ATTRIBUTES);
	assert_weights(source, "5", .matchers = one);
	assert_weights(source, "8", .matchers = none);
	assert_weights(source, "", .matchers = posing);
	assert_weights(source, "5a 2b 8", .drop = MERGE_DROP_DETAIL, .keep = LABEL_TRACE_ID);
	assert_weights(source, "30 121", .drop = MERGE_DROP_DETAIL, .keep = "cpu");
}

static void the_parts_of_a_wait_add_up_to_it(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (guint i = 0; i < 1000; i++) {
		Sample wait = {.wall = WINDOWS_EPOCH,
			       .duration = g_rand_int_range(random, 1, G_MAXINT32),
			       .weight = (gint64)g_rand_int(random) << 20};
		gint64 cut = WINDOWS_EPOCH - g_rand_int(random), sum = 0;
		Sample before = wait, after = wait;

		if (selection_clip(&(Selection){.to = cut}, &before))
			sum += before.weight;
		if (selection_clip(&(Selection){.from = cut}, &after))
			sum += after.weight;
		g_assert_cmpint(sum, ==, wait.weight);
	}

	g_autoptr(Profile) source = profile_new(PROFILE_TIMED);

	profile_add_event(source, &(Event){.name = "off-cpu"});
	profile_add_sample(source, &(Sample){.wall = 2000, .duration = 1000, .weight = 4000}, NULL);
	assert_weights(source, "400", .from = 1200, .to = 1300);
	assert_weights(source, "4000", .from = 1000, .to = 2000);
	assert_weights(source, "", .from = 2000);
	assert_weights(source, "", .to = 1000);
}

static void a_range_shows_a_gauges_last_snapshot(void)
{
	g_autoptr(Profile) source = profile_new(PROFILE_TIMED);
	g_autoptr(Matchers) gone = matchers_parse((char *[]){"pid=2", NULL}, NULL);
	const Sample samples[] = {
		{.pid = 1, .wall = 10 * SECOND, .weight = 1, .count = 1},
		{.pid = 2, .wall = 10 * SECOND, .weight = 2, .count = 1},
		{.wall = 20 * SECOND},
		{.pid = 1, .wall = 30 * SECOND, .weight = 4, .count = 1},
	};

	profile_add_event(source, &(Event){.name = "heap", .is_gauge = TRUE});
	for (guint i = 0; i < G_N_ELEMENTS(samples); i++)
		profile_add_sample(source, &samples[i], NULL);
	assert_weights(source, "4", .from = 0);
	assert_weights(source, "", .matchers = gone);
	assert_weights(source, "1 2", .from = 12 * SECOND, .to = 13 * SECOND);
	assert_weights(source, "", .to = 25 * SECOND);
	assert_weights(source, "", .from = 100 * SECOND);
}

#define ADD(test) g_test_add_func("/selection/" #test, test)

static void a_profile_of_many_samples_gives_up_times_and_keeps_totals(void)
{
	g_autoptr(Profile) profile = profile_new(PROFILE_TIMED_WHILE_FEW);
	Event event = {.name = "cycles",
		       .type = "cycles",
		       .unit = "count",
		       .counter_count = 1,
		       .counters = {"instructions"}};
	Sample sample = {.event = profile_add_event(profile, &event), .weight = 3, .count = 1};

	for (guint i = 0; i < PROFILE_FEW_SAMPLES + 2; i++) {
		g_assert_true((profile_mode(profile) == PROFILE_TIMED) ==
			      (i <= PROFILE_FEW_SAMPLES));
		sample.wall = i;
		sample.tid = i % 2;
		profile_add_sample(profile, &sample, &(guint64){5 + i % 2});
	}
	g_assert_cmpuint(profile_sample_count(profile), ==, 2);
	for (guint i = 0; i < 2; i++) {
		const Sample *total = profile_sample(profile, i);

		g_assert_cmpuint(total->count, ==, PROFILE_FEW_SAMPLES / 2 + 1);
		g_assert_cmpint(total->weight, ==, 3L * total->count);
		g_assert_cmpuint(*profile_counters(profile, total), ==, (5UL + i) * total->count);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	ADD(matchers_work_as_in_prometheus);
	ADD(a_bad_matcher_is_refused_and_adds_nothing);
	ADD(merging_keeps_every_field);
	ADD(merging_selects_and_drops);
	ADD(attributes_are_matched_and_grouped_like_labels);
	ADD(the_parts_of_a_wait_add_up_to_it);
	ADD(a_range_shows_a_gauges_last_snapshot);
	ADD(a_profile_of_many_samples_gives_up_times_and_keeps_totals);
	return g_test_run();
}
