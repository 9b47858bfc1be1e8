/* What the agent gives back when it is over --max-memory, with a scripted footprint. */
#include "agent/budget.h"
#include "agent/usage.h"
#include "tests/unit/scripted/script.h"

#define CODE 0x400000

#define LIMIT (64U << 20)

static guint64 footprint, of_debug;
static guint warnings;

guint64 usage_resident(void)
{
	return footprint;
}

guint64 usage_workers_resident(void)
{
	return 0;
}

Footprint usage_footprint(void)
{
	return (Footprint){.all = footprint, .debug = of_debug};
}

static void count_warning(G_GNUC_UNUSED void *context, const char *message)
{
	warnings += strstr(message, "--max-memory") != NULL;
}

static Budget *start(guint64 used)
{
	footprint = used;
	of_debug = 0;
	warnings = 0;
	script.config.max_memory = LIMIT;
	script.config.notice = count_warning;
	script_start(COLLECTOR_CONTINUOUS);
	return budget_new(script.collector, &script.config);
}

static void run(Budget *budget, guint seconds)
{
	for (; seconds > 0; seconds--) {
		script_tick(SECOND);
		budget_enforce(budget, script.now);
	}
}

static void test_debug_information_gets_what_the_rest_leaves(void)
{
	Budget *budget = start(LIMIT / 4 * 3);

	run(budget, 30);
	g_assert_cmpuint(script.limits.debug_room, ==, LIMIT / 8);
	g_assert_cmpuint(script.debug_sheds + script.name_sheds, ==, 0);
	budget_free(budget);
}

static void test_symbols_get_less_room_before_anything_is_shed(void)
{
	Budget *budget = start(LIMIT / 2);

	run(budget, 1);
	g_assert_cmpuint(script.limits.quick_room, ==, LIMIT / 4);
	footprint = LIMIT / 16 * 15;
	run(budget, 400);
	g_assert_cmpuint(script.limits.quick_room, ==, LIMIT / 8);
	g_assert_cmpuint(script.debug_sheds + script.name_sheds, ==, 0);
	budget_free(budget);
}

static void test_debug_information_takes_no_room_from_symbols(void)
{
	Budget *budget = start(LIMIT / 8 * 7);

	of_debug = LIMIT / 2;
	run(budget, 1);
	g_assert_cmpuint(script.limits.quick_room, ==, LIMIT / 4);
	budget_free(budget);
}

static void test_shedding_stops_at_the_step_that_is_enough(void)
{
	Budget *budget = start(LIMIT + 1);

	run(budget, 1);
	footprint = LIMIT / 2;
	run(budget, 30);
	g_assert_cmpuint(script.debug_sheds, ==, 1);
	g_assert_cmpuint(script.name_sheds, ==, 0);
	g_assert_false(budget_is_exceeded(budget));
	budget_free(budget);
}

static void test_excess_that_stays_is_reported_once(void)
{
	Budget *budget = start(2ULL * LIMIT);

	script_exec(1, script_file("/app"), CODE);
	run(budget, 30);
	g_assert_cmpuint(script.name_sheds, >, 0);
	g_assert_cmpuint(collector_stats(script.collector)->processes, ==, 0);
	g_assert_true(budget_is_exceeded(budget));
	g_assert_cmpuint(warnings, ==, 1);
	footprint = LIMIT / 2;
	run(budget, 15);
	g_assert_false(budget_is_exceeded(budget));
	budget_free(budget);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	script_add_test("/budget/debug-information-gets-what-the-rest-leaves",
			test_debug_information_gets_what_the_rest_leaves);
	script_add_test("/budget/symbols-get-less-room-before-anything-is-shed",
			test_symbols_get_less_room_before_anything_is_shed);
	script_add_test("/budget/debug-information-takes-no-room-from-symbols",
			test_debug_information_takes_no_room_from_symbols);
	script_add_test("/budget/shedding-stops-at-the-step-that-is-enough",
			test_shedding_stops_at_the_step_that_is_enough);
	script_add_test("/budget/excess-that-stays-is-reported-once",
			test_excess_that_stays_is_reported_once);
	return g_test_run();
}
