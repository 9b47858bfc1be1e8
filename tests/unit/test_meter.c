#include "agent/meter.h"
#include "labels/labels.h"

static void add(Meter *meter, const char *service, const char *function, guint32 count)
{
	g_autoptr(Profile) profile = profile_new(PROFILE_TIMED);
	Frame frame = {.name = profile_add_string(profile, function)};
	Sample sample = {
		.stack = profile_add_call(profile, 0, profile_add_frame(profile, &frame)),
		.labels = profile_add_label(profile, 0, LABEL_SERVICE, service),
		.weight = count,
		.count = count,
	};

	profile_add_event(profile, &(Event){EVENT_CPU_CLOCK, "cpu", .unit = "nanoseconds"});
	profile_add_sample(profile, &sample, NULL);
	meter_add(meter, profile, 0);
}

static guint64 shown_total(Meter *meter, const char *function)
{
	g_autoptr(GArray) rows = meter_hottest_functions(meter);

	for (guint i = 0; i < rows->len; i++)
		if (g_str_equal(g_array_index(rows, MeterRow, i).function, function))
			return g_array_index(rows, MeterRow, i).total;
	return 0;
}

static void test_time_goes_to_the_programs_function(void)
{
	g_autoptr(Meter) meter = meter_new();
	g_autoptr(Profile) profile = profile_new(PROFILE_TIMED);
	Frame script = {.name = profile_add_string(profile, "parse"), .kind = FRAME_PYTHON};
	Frame leaves[] = {
		{.name = profile_add_string(profile, "evaluate"), .flags = FRAME_RUNTIME},
		{.name = profile_add_string(profile, "schedule"), .kind = FRAME_KERNEL},
	};
	StackId caller = profile_add_call(profile, 0, profile_add_frame(profile, &script));

	profile_add_event(profile, &(Event){EVENT_CPU_CLOCK, "cpu", .unit = "nanoseconds"});
	profile_add_event(profile, &(Event){"off-cpu", "off_cpu", .unit = "nanoseconds"});
	for (guint i = 0; i < G_N_ELEMENTS(leaves); i++) {
		FrameId leaf = profile_add_frame(profile, &leaves[i]);
		Sample sample = {.stack = profile_add_call(profile, caller, leaf),
				 .event = i,
				 .weight = 10,
				 .count = 10};

		profile_add_sample(profile, &sample, NULL);
	}
	meter_add(meter, profile, 0);

	g_autoptr(GArray) rows = meter_hottest_functions(meter);

	g_assert_cmpuint(rows->len, ==, 2);
	for (guint i = 0; i < rows->len; i++)
		g_assert_cmpstr(g_array_index(rows, MeterRow, i).function, ==, "parse");
}

static void test_a_gauge_shows_its_last_snapshot(void)
{
	g_autoptr(Meter) meter = meter_new();
	g_autoptr(Profile) profile = profile_new(PROFILE_TIMED);
	const Sample samples[] = {{.time = 1, .weight = 100},
				  {.time = 2, .weight = 5},
				  {.time = 2, .weight = 6},
				  {.time = 3}};
	const guint64 levels[] = {100, 5, 11, 0};

	profile_add_event(profile, &(Event){"heap", "heap", .unit = "bytes", .is_gauge = TRUE});
	for (guint i = 0; i < G_N_ELEMENTS(samples); i++) {
		profile_add_sample(profile, &samples[i], NULL);
		meter_add(meter, profile, i);

		g_autoptr(GArray) rows = meter_services(meter);

		g_assert_cmpuint(g_array_index(rows, MeterRow, 0).total, ==, levels[i]);
	}
}

static void test_services_are_bounded_and_add_up(void)
{
	g_autoptr(Meter) meter = meter_new();
	guint64 sum = 0;

	for (guint i = 0; i < 3000; i++) {
		g_autofree char *name = g_strdup_printf("s%u", i % 1500);
		g_autofree char *function = g_strdup_printf("f%u", i % 7);

		add(meter, name, function, 3);
	}

	g_autoptr(GArray) rows = meter_services(meter);
	g_autoptr(GArray) functions = meter_hottest_functions(meter);

	for (guint i = 0; i < rows->len; i++)
		sum += g_array_index(rows, MeterRow, i).total;
	g_assert_cmpuint(sum, ==, 9000);
	g_assert_cmpuint(rows->len, ==, METER_MAX_SERVICES + 1);
	g_assert_cmpuint(functions->len, ==, METER_MAX_SHOWN_FUNCTIONS);

	/* Idle ones make way for a newcomer. */
	for (guint i = 0; i < 60; i++)
		meter_age(meter);
	add(meter, "newcomer", "g", 10000);
	g_autoptr(GArray) later = meter_hottest_functions(meter);

	g_assert_cmpstr(g_array_index(later, MeterRow, 0).service, ==, "newcomer");
}

static void test_a_hot_function_stays_exact_through_churn(void)
{
	g_autoptr(Meter) meter = meter_new();

	for (guint i = 1; i <= 4 * METER_MAX_KEPT_FUNCTIONS; i++) {
		g_autofree char *cold = g_strdup_printf("cold%u", i);

		add(meter, "s", cold, 3);
		if (i % 1024)
			continue;
		add(meter, "s", "hot", 50);
		meter_age(meter);
		g_assert_cmpuint(shown_total(meter, "hot"), ==, (guint64)i / 1024 * 50);
	}

	g_autoptr(GArray) rows = meter_hottest_functions(meter);

	g_assert_cmpuint(rows->len, ==, METER_FUNCTIONS_PER_SERVICE);
}

static void test_a_regression_displaces_old_heat(void)
{
	g_autoptr(Meter) meter = meter_new();

	for (char name[] = "a"; *name < 'a' + METER_FUNCTIONS_PER_SERVICE; ++*name)
		add(meter, "s", name, 1000);
	add(meter, "s", "regression", 100);
	g_assert_cmpuint(shown_total(meter, "regression"), ==, 0);
	for (guint i = 0; i < 120; i++)
		meter_age(meter);
	add(meter, "s", "regression", 100);
	g_assert_cmpuint(shown_total(meter, "regression"), ==, 200);
}

static void test_only_a_function_that_was_shown_is_kept_when_cold(void)
{
	g_autoptr(Meter) meter = meter_new();

	add(meter, "s", "stray", 1);
	add(meter, "s", "hourly", 3);
	g_assert_cmpuint(shown_total(meter, "hourly"), ==, 3);
	for (guint i = 0; i < 360; i++) {
		meter_age(meter);
		g_array_unref(meter_hottest_functions(meter));
	}
	g_assert_cmpuint(shown_total(meter, "hourly"), ==, 0);
	add(meter, "s", "stray", 5);
	add(meter, "s", "hourly", 5);
	g_assert_cmpuint(shown_total(meter, "stray"), ==, 5);
	g_assert_cmpuint(shown_total(meter, "hourly"), ==, 8);
}

static void test_long_names_that_are_cut_alike_are_one_series(void)
{
	g_autoptr(Meter) meter = meter_new();
	g_autofree char *stem = g_strnfill(255, 'x');
	g_autofree char *one = g_strconcat(stem, "é1", NULL), *two = g_strconcat(stem, "é2", NULL);

	add(meter, "s", one, 5);
	add(meter, "s", two, 6);
	g_assert_cmpuint(shown_total(meter, stem), ==, 11);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/meter/services-are-bounded-and-add-up",
			test_services_are_bounded_and_add_up);
	g_test_add_func("/meter/a-hot-function-stays-exact-through-churn",
			test_a_hot_function_stays_exact_through_churn);
	g_test_add_func("/meter/a-regression-displaces-old-heat",
			test_a_regression_displaces_old_heat);
	g_test_add_func("/meter/only-a-function-that-was-shown-is-kept-when-cold",
			test_only_a_function_that_was_shown_is_kept_when_cold);
	g_test_add_func("/meter/long-names-that-are-cut-alike-are-one-series",
			test_long_names_that_are_cut_alike_are_one_series);
	g_test_add_func("/meter/time-goes-to-the-programs-function",
			test_time_goes_to_the_programs_function);
	g_test_add_func("/meter/a-gauge-shows-its-last-snapshot",
			test_a_gauge_shows_its_last_snapshot);
	return g_test_run();
}
