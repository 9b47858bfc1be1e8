/* Deadlines, bounds and waits, on a scripted clock. "app+" is a name that has its lines. */
#include "tests/unit/scripted/script.h"

#define CODE 0x400000

static ScriptedFile *start_app(CollectorUse use)
{
	ScriptedFile *app = script_file("/app");

	script_start(use);
	script_exec(1, app, CODE);
	return app;
}

static void test_agent_waits_half_a_second_for_lines(void)
{
	start_app(COLLECTOR_CONTINUOUS)->lines = ANSWER_PENDING;

	guint64 time = script_sample(1, CODE)->time;

	script_tick(10 * MILLISECOND);
	script_tick(490 * MILLISECOND);
	assert_stacks("");
	g_assert_cmpuint(collector_settled(script.collector), ==, time);
	script_tick(20 * MILLISECOND);
	assert_stacks("app;app\n");
	g_assert_cmpuint(script_count("late_names"), ==, 1);
	g_assert_cmpuint(collector_settled(script.collector), >, time);
}

static void test_hurried_name_is_not_kept(void)
{
	ScriptedFile *app = start_app(COLLECTOR_CONTINUOUS);

	app->symbols = ANSWER_PENDING;
	script_sample(1, CODE);
	script_tick(0);
	script_tick(4 * SECOND);
	assert_stacks("");
	script_tick(2 * SECOND);
	app->symbols = ANSWER_READY;
	script_sample(1, CODE);
	script_tick(0);
	assert_stacks("app;?\napp;app+\n");
}

static void test_recording_waits_for_lines(void)
{
	ScriptedFile *app = start_app(COLLECTOR_RECORDING);

	app->lines = ANSWER_PENDING;
	script_sample(1, CODE);
	script_tick(0);
	script_tick(50 * SECOND);
	app->lines = ANSWER_READY;
	script_tick(0);
	assert_stacks("app;app+\n");
}

static void test_slow_file_holds_up_no_other(void)
{
	start_app(COLLECTOR_CONTINUOUS)->rules = ANSWER_PENDING;
	script_exec(2, script_file("/other"), CODE);
	script_miss(1, CODE);
	script_miss(2, CODE);
	script_tick(0);
	assert_stacks("app;other+\n");
	script_tick(6 * SECOND);
	assert_stacks("app;other+\napp;[truncated];app+\n");
	g_assert_cmpuint(script_count("late_rules"), ==, 1);
}

static void test_failure_to_read_rules_is_not_kept(void)
{
	ScriptedFile *app = start_app(COLLECTOR_CONTINUOUS);

	app->rules = ANSWER_FAILED;
	script_miss(1, CODE);
	script_tick(0);
	app->rules = ANSWER_READY;
	script_miss(1, CODE);
	script_tick(0);
	assert_stacks("app;[truncated];app+\napp;app+\n");
}

static void test_full_queue_hurries_and_loses_nothing(void)
{
	script.config.max_memory = 1 << 20;

	ScriptedFile *app = start_app(COLLECTOR_CONTINUOUS);

	app->rules = ANSWER_PENDING;
	for (guint i = 0; i < 1000; i++)
		script_miss(1, CODE);
	script_tick(0);

	guint64 hurried = script_count("backlog");

	g_assert_cmpuint(hurried, >, 800);
	g_assert_cmpuint(collector_stats(script.collector)->waiting, ==, 1000 - hurried);
	app->rules = ANSWER_READY;
	script_tick(0);
	g_assert_cmpuint(collector_stats(script.collector)->delivered, ==, 1000);
	g_assert_cmpuint(collector_stats(script.collector)->whole, ==, 1000 - hurried);
}

static void test_long_wait_is_charged_in_stretches(void)
{
	guint64 total = 0;

	start_app(COLLECTOR_CONTINUOUS);
	script_wait(1, CODE);
	for (guint i = 0; i < 3; i++)
		script_tick(SECOND);
	script.now += SECOND / 4;
	script_wake(1);
	script_tick(SECOND);
	g_assert_cmpuint(profile_sample_count(script.profile), ==, 4);
	for (guint32 i = 0; i < 4; i++) {
		const Sample *sample = profile_sample(script.profile, i);

		g_assert_cmpuint(sample->duration, ==, sample->weight);
		if (i)
			g_assert_cmpuint(sample->time - sample->duration, ==, sample[-1].time);
		total += sample->duration;
	}
	g_assert_cmpuint(total, ==, 3 * SECOND + SECOND / 4);
	g_assert_cmpuint(collector_stats(script.collector)->waiting, ==, 0);
}

static void test_wait_that_ends_before_its_walk_keeps_its_time(void)
{
	ScriptedFile *app = start_app(COLLECTOR_RECORDING);

	app->exports = ANSWER_PENDING;
	script_wait(1, CODE);
	script.now += 7 * MILLISECOND;
	script_wake(1);
	script_tick(SECOND);
	assert_stacks("");
	app->exports = ANSWER_READY;
	script_tick(SECOND);
	assert_stacks("app;app+\n");
	g_assert_cmpint(profile_sample(script.profile, 0)->weight, ==, 7 * MILLISECOND);
}

static void test_edge_of_a_range_ends_a_stretch(void)
{
	start_app(COLLECTOR_CONTINUOUS);
	script_wait(1, CODE);
	script.now += 100 * MILLISECOND;
	collector_charge_waits(script.collector);
	g_assert_cmpuint(profile_sample_count(script.profile), ==, 1);
	g_assert_cmpint(profile_sample(script.profile, 0)->weight, ==, 100 * MILLISECOND);
}

static void test_wait_whose_end_is_lost_is_counted(void)
{
	start_app(COLLECTOR_CONTINUOUS);
	script_wait(1, CODE);
	script.open_wait = 0;
	script_tick(SECOND);
	script_tick(SECOND);
	assert_stacks("");
	g_assert_cmpuint(script_count("wait_end"), ==, 1);
	g_assert_cmpuint(collector_stats(script.collector)->waiting, ==, 0);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	script_add_test("/queue/agent-waits-half-a-second-for-lines",
			test_agent_waits_half_a_second_for_lines);
	script_add_test("/queue/hurried-name-is-not-kept", test_hurried_name_is_not_kept);
	script_add_test("/queue/recording-waits-for-lines", test_recording_waits_for_lines);
	script_add_test("/queue/slow-file-holds-up-no-other", test_slow_file_holds_up_no_other);
	script_add_test("/queue/failure-to-read-rules-is-not-kept",
			test_failure_to_read_rules_is_not_kept);
	script_add_test("/queue/full-queue-hurries-and-loses-nothing",
			test_full_queue_hurries_and_loses_nothing);
	script_add_test("/queue/long-wait-is-charged-in-stretches",
			test_long_wait_is_charged_in_stretches);
	script_add_test("/queue/wait-that-ends-before-its-walk-keeps-its-time",
			test_wait_that_ends_before_its_walk_keeps_its_time);
	script_add_test("/queue/wait-whose-end-is-lost-is-counted",
			test_wait_whose_end_is_lost_is_counted);
	script_add_test("/queue/edge-of-a-range-ends-a-stretch",
			test_edge_of_a_range_ends_a_stretch);
	return g_test_run();
}
