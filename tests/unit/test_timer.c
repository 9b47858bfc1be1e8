#include <glib.h>

#include "bpf/timer.h"

#define PERIOD 250000
#define TICKS 20000

/* The sum of the weights over the time that passed, with three ticks in ten held up. */
static double weighed_share(gint32 longest_delay)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	struct timer_state timer = {0};
	guint64 expiry = 0, now = 0, total = 0;

	for (guint i = 0; i < TICKS; i++) {
		while (expiry <= now)
			expiry += PERIOD;
		now = expiry;
		if (g_rand_int_range(random, 0, 10) < 3)
			now += g_rand_int_range(random, 0, longest_delay);
		total += timer_tick(&timer, now, PERIOD, PERIOD, FALSE);
	}
	g_assert_cmpint(timer.owed, ==, (gint64)(now - total));
	return (double)total / (double)now;
}

static void test_late_ticks_add_up(void)
{
	for (gint32 delay = PERIOD / 4; delay <= 4 * PERIOD; delay *= 2)
		g_assert_cmpfloat_with_epsilon(weighed_share(delay), 1, 2.0 / TICKS);
}

static void test_a_hypervisors_time_is_left_out(void)
{
	struct timer_state timer = {.period = PERIOD};

	g_assert_cmpuint(timer_tick(&timer, PERIOD + 2 * LONGEST_DELAY, PERIOD, PERIOD, FALSE), ==,
			 PERIOD);
	g_assert_cmpint(timer.owed, ==, 0);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/timer/late-ticks", test_late_ticks_add_up);
	g_test_add_func("/timer/hypervisor", test_a_hypervisors_time_is_left_out);
	return g_test_run();
}
