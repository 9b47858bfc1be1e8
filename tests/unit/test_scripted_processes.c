/* The process table, labels, rules and runtimes, over scripted events. */
#include "tests/unit/scripted/script.h"

#define CODE 0x400000

static void test_sample_gets_the_mappings_of_its_moment(void)
{
	script_start(COLLECTOR_CONTINUOUS);
	script_exec(1, script_file("/first"), CODE);
	script_miss(1, CODE);
	script_fork(1, 2);
	script_map(1, script_file("/library"), CODE);
	script_miss(1, CODE);
	script_miss(2, CODE);
	script_exec(2, script_file("/second"), CODE);
	script_miss(2, CODE);
	script_exit(2);
	script_fork(1, 2);
	script_miss(2, CODE);
	script_tick(SECOND);
	assert_stacks("app;first+\napp;library+\napp;first+\napp;second+\napp;library+\n");
}

static void test_frame_stepped_by_a_replaced_file_ends_the_stack(void)
{
	script_start(COLLECTOR_CONTINUOUS);
	script_exec(1, script_file("/old"), CODE);

	guint64 generation = script.now;

	script_map(1, script_file("/new"), CODE);
	script_sample(1, CODE)->generation = generation;
	script_tick(0);
	assert_stacks("app;[truncated];new+\n");
	g_assert_cmpuint(script_count("replaced_code"), ==, 1);
}

static void test_lost_events_have_a_process_read_again(void)
{
	script_start(COLLECTOR_CONTINUOUS);
	script_exec(1, script_file("/old"), CODE);
	script_miss(1, CODE);
	script_tick(0);
	g_assert_cmpuint(script.processes[1].scans, ==, 0);
	g_assert_nonnull(script.entries[1]);
	script_lose_events();
	script.processes[1].file = script_file("/new");
	script_tick(SECOND);
	g_assert_null(script.entries[1]);
	script_miss(1, CODE);
	script_tick(0);
	script_miss(1, CODE);
	script_tick(0);
	assert_stacks("app;old+\napp;new+\napp;new+\n");
	g_assert_cmpuint(script.processes[1].scans, ==, 1);
}

static void test_exited_and_idle_processes_are_dropped(void)
{
	script_start(COLLECTOR_CONTINUOUS);
	script_exec(1, script_file("/app"), CODE);
	script_fork(1, 2);
	script_exit(2);
	script_tick(2 * SECOND);
	g_assert_cmpuint(collector_stats(script.collector)->processes, ==, 1);
	script_tick(61 * SECOND);
	g_assert_cmpuint(collector_stats(script.collector)->processes, ==, 0);
	script_miss(1, CODE);
	script_tick(0);
	assert_stacks("app;app+\n");
}

static void test_kernel_table_keeps_the_latest_sampled(void)
{
	script.process_room = 2;
	script_start(COLLECTOR_CONTINUOUS);
	script_exec(1, script_file("/app"), CODE);
	script_fork(1, 2);
	script_fork(1, 3);
	script_miss(1, CODE);
	script_miss(2, CODE);
	script_sample(1, CODE);
	script_miss(3, CODE);
	script_tick(0);
	g_assert_true(script.entries[1] && !script.entries[2] && script.entries[3]);
	g_assert_cmpuint(script_count("processes_evicted"), ==, 1);
}

static gboolean lacks_value(void *value, char **labels)
{
	return !g_strv_contains((const char *const *)labels, value);
}

static ScriptedFile *start_excluding(const char *value)
{
	ScriptedFile *app = script_file("/app");

	script.config.admit = lacks_value;
	script.config.admit_needs_cgroups = TRUE;
	script.config.context = (void *)value;
	script_start(COLLECTOR_CONTINUOUS);
	script_exec(1, app, CODE);
	script.processes[1].cgroup = "public.service";
	script_miss(1, CODE);
	return app;
}

static const char *service_of(guint32 sample)
{
	return profile_label(script.profile, profile_sample(script.profile, sample)->labels,
			     "service");
}

static void test_waiting_sample_keeps_its_labels(void)
{
	ScriptedFile *app = start_excluding("secret");

	app->lines = ANSWER_PENDING;
	script_tick(0);
	script.processes[1].cgroup = "secret.service";
	for (guint i = 0; i < 3; i++) {
		script_sample(1, CODE);
		script_tick(MILLISECOND);
	}
	app->lines = ANSWER_READY;
	script_tick(0);
	assert_stacks("app;app+\n");
	g_assert_cmpstr(service_of(0), ==, "public");
	g_assert_cmpuint(script_count("excluded"), ==, 3);
	g_assert_true(script.entries[1]->excluded);
}

static void test_visit_to_an_excluded_service_is_not_stored(void)
{
	static const char *const afterwards[] = {"public.service", "third.service"};

	start_excluding("secret");
	script_tick(0);
	for (guint i = 0; i < 4; i++) {
		script.processes[1].cgroup = "secret.service";
		script_sample(1, CODE);
		script_sample(1, CODE);
		script.processes[1].cgroup = afterwards[i / 2];
		script_tick(SECOND);
		if (i) {
			script_sample(1, CODE)->weight = 2;
			script_tick(SECOND);
			script_sample(1, CODE)->weight = 2;
		}
	}
	script_tick(0);
	for (guint32 i = 1; i < profile_sample_count(script.profile); i++)
		g_assert_cmpint(profile_sample(script.profile, i)->weight, ==, 2);
	g_assert_cmpstr(service_of(profile_sample_count(script.profile) - 1), ==, "third");
}

static void test_same_cgroups_under_a_new_key_are_admitted(void)
{
	start_excluding("secret");
	script_tick(0);
	for (guint i = 0; i < 3; i++) {
		script_sample(1, CODE)->cgroup = 7;
		script_tick(MILLISECOND);
		g_assert_cmpuint(script.entries[1]->cgroup, ==, i ? 7 : 0);
	}
	g_assert_cmpuint(script_count("excluded"), ==, 1);
	g_assert_cmpstr(service_of(2), ==, "public");
}

static void test_exclusion_holds_only_for_its_name(void)
{
	start_excluding("app");
	script_tick(0);
	g_assert_true(script.entries[1]->excluded);
	g_assert_cmpstr((const char *)script.entries[1]->name, ==, "app");
	strcpy(script_miss(1, CODE)->process, "worker");
	script.processes[1].cgroup = "public.service";
	script_tick(0);
	assert_stacks("worker;app+\n");
	g_assert_false(script.entries[1]->excluded);
}

static void test_walker_is_loaded_when_its_file_is_mapped(void)
{
	ScriptedFile *library = script_file("/libjvm.so");

	library->marker = "gHotSpotVMStructs";
	library->exports = ANSWER_FAILED;
	script_start(COLLECTOR_CONTINUOUS);
	script_exec(1, script_file("/app"), CODE);
	script_map(1, library, CODE + SCRIPT_FILE_SIZE);
	script_tick(SECOND);
	g_assert_cmpuint(script.walkers, ==, 0);
	library->exports = ANSWER_READY;
	script_map(2, library, CODE);
	script_tick(0);
	g_assert_cmpuint(script.walkers, ==, 1U << RUNTIME_HOTSPOT);
}

static void test_stack_without_its_interpreter_s_frames_is_marked(void)
{
	ScriptedFile *python = script_file("/python");

	python->marker = "_PyEval_EvalFrameDefault";
	script_start(COLLECTOR_CONTINUOUS);
	script_exec(1, python, CODE);
	script_sample(1, CODE + 0x180);
	script_sample(1, CODE + 0x280);
	script_tick(0);
	assert_stacks("app;[truncated];python+\napp;python+\n");
	g_assert_cmpuint(script_count("runtime_missing"), ==, 1);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	script_add_test("/processes/sample-gets-the-mappings-of-its-moment",
			test_sample_gets_the_mappings_of_its_moment);
	script_add_test("/processes/frame-stepped-by-a-replaced-file-ends-the-stack",
			test_frame_stepped_by_a_replaced_file_ends_the_stack);
	script_add_test("/processes/lost-events-have-a-process-read-again",
			test_lost_events_have_a_process_read_again);
	script_add_test("/processes/exited-and-idle-processes-are-dropped",
			test_exited_and_idle_processes_are_dropped);
	script_add_test("/processes/kernel-table-keeps-the-latest-sampled",
			test_kernel_table_keeps_the_latest_sampled);
	script_add_test("/processes/waiting-sample-keeps-its-labels",
			test_waiting_sample_keeps_its_labels);
	script_add_test("/processes/visit-to-an-excluded-service-is-not-stored",
			test_visit_to_an_excluded_service_is_not_stored);
	script_add_test("/processes/exclusion-holds-only-for-its-name",
			test_exclusion_holds_only_for_its_name);
	script_add_test("/processes/walker-is-loaded-when-its-file-is-mapped",
			test_walker_is_loaded_when_its_file_is_mapped);
	script_add_test("/processes/stack-without-its-interpreter-s-frames-is-marked",
			test_stack_without_its_interpreter_s_frames_is_marked);
	script_add_test("/processes/same-cgroups-under-a-new-key-are-admitted",
			test_same_cgroups_under_a_new_key_are_admitted);
	return g_test_run();
}
