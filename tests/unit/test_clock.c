/* Steps, slews and suspend change the whole kernel, and are in tests/vm/test_clocks.py. */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/tsc.h"

#define SLACK (200 * MICROSECOND)

static guint64 stamp_of(clockid_t clock)
{
	struct timespec now;

	if (clock == CLOCK_ID_TSC)
		return tsc_read();
	clock_gettime(clock, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

static void assert_converts(Clocks *clocks, clockid_t clock)
{
	guint64 before = clocks_now(clocks), stamp = stamp_of(clock), after = clocks_now(clocks);
	guint64 time;

	g_usleep(2000);
	g_assert_true(clocks_convert(clocks, clock, NULL, stamp, &time));
	g_assert_cmpuint(time, >=, before - SLACK);
	g_assert_cmpuint(time, <=, after + SLACK);
}

static void assert_all_convert(Clocks *clocks)
{
	const clockid_t all[] = {CLOCK_MONOTONIC, CLOCK_MONOTONIC_RAW, CLOCK_BOOTTIME,
				 CLOCK_REALTIME,  CLOCK_TAI,	       CLOCK_ID_TSC};

	for (guint i = 0; i < G_N_ELEMENTS(all); i++)
		assert_converts(clocks, all[i]);

	gint64 before = (gint64)stamp_of(CLOCK_REALTIME);
	gint64 wall = clocks_wall(clocks, clocks_now(clocks));

	g_assert_cmpint(wall, >=, before - SLACK);
	g_assert_cmpint(wall, <=, (gint64)stamp_of(CLOCK_REALTIME) + SLACK);
}

static void test_every_clock_converts(void)
{
	g_autoptr(Clocks) clocks = clocks_new();
	struct pollfd timer = {clocks_fd(clocks), POLLIN, 0};
	guint64 time;

	assert_all_convert(clocks);
	for (int i = 0; i < 1000; i++)
		clocks_refresh(clocks);
	assert_all_convert(clocks);
	g_assert_cmpint(poll(&timer, 1, 0), ==, 0);
	g_assert_false(clocks_convert(clocks, CLOCK_THREAD_CPUTIME_ID, NULL, 1, &time));
}

static void test_a_step_that_is_not_yet_noticed(void)
{
	g_autoptr(Clocks) clocks = clocks_new();
	guint64 time = clocks_now(clocks), tai = stamp_of(CLOCK_TAI);
	gint64 late = (gint64)(clocks_now(clocks) - time), wall = clocks_wall(clocks, time);

	g_assert_cmpint(clocks_wall_by_tai(clocks, time, 0), ==, wall);
	for (gint64 step = -3 * SECOND; step <= 3 * SECOND; step += SECOND / 2)
		g_assert_cmpint(ABS(clocks_wall_by_tai(clocks, time, tai + step) - wall - step), <=,
				late + SLACK);
}

static void test_stamps_from_before_the_start(void)
{
	guint64 ticks = tsc_read(), early, late;

	g_usleep(20000);

	g_autoptr(Clocks) clocks = clocks_new();

	g_assert_true(clocks_convert(clocks, CLOCK_ID_TSC, NULL, ticks, &early));
	g_assert_cmpuint(early, <, clocks_now(clocks) - 19 * MILLISECOND);
	g_assert_true(clocks_convert(clocks, CLOCK_ID_TSC, NULL, G_MAXUINT64, &late));
	g_assert_cmpuint(late, >, clocks_now(clocks));
	g_assert_true(clocks_convert(clocks, CLOCK_REALTIME, NULL, 1, &early));
	g_assert_cmpuint(early, ==, 0);
}

static void test_tsc_rate_matches_the_counter(void)
{
	g_autoptr(Clocks) clocks = clocks_new();
	TscRate rate = clocks_tsc_rate(clocks);
	guint64 outer = clocks_now(clocks), ticks = tsc_read(), inner = clocks_now(clocks);

	g_usleep(50000);
	inner = clocks_now(clocks) - inner;
	ticks = tsc_read() - ticks;
	outer = clocks_now(clocks) - outer;
	g_test_message("%.0f Hz, %s", rate.hz, rate.calibrated ? "calibrated" : "from the kernel");
	g_assert_cmpfloat(1e9 * (double)ticks / rate.hz, >, 0.99 * (double)inner);
	g_assert_cmpfloat(1e9 * (double)ticks / rate.hz, <, 1.01 * (double)outer);
}

static void test_scale_inverts_the_kernels_formula(void)
{
	const guint64 ticks = G_GUINT64_CONSTANT(1) << 56;
	const TscScale scale = {.mult = 1U << 30, .shift = 31, .zero = -1000, .has_zero = TRUE};

	g_assert_cmpfloat(tsc_scale_hz(&scale), ==, 2e9);
	g_assert_cmpuint(tsc_scale_ticks(&scale, ticks / 2 - 1000), ==, ticks);
}

/* Renaming a thread leaves a record, which ends in a stamp. */
static void test_perfs_own_clock(void)
{
	g_autoptr(Clocks) clocks = clocks_new();
	struct perf_event_attr attr = {.size = sizeof(attr),
				       .type = PERF_TYPE_SOFTWARE,
				       .config = PERF_COUNT_SW_DUMMY,
				       .sample_type = PERF_SAMPLE_TIME,
				       .exclude_kernel = 1,
				       .comm = 1,
				       .sample_id_all = 1};
	g_auto(Fd) fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
	gsize page = getpagesize();
	guint64 time;

	if (!clocks_convert(clocks, CLOCK_ID_PERF, NULL, 0, &time)) {
		g_test_skip("this kernel withholds the scale of its clock");
		return;
	}

	const char *ring = mmap(NULL, 2 * page, PROT_READ, MAP_SHARED, fd, 0);
	const struct perf_event_header *record = (const void *)(ring + page);
	guint64 before = clocks_now(clocks);

	g_assert_no_errno(prctl(PR_SET_NAME, "renamed"));

	guint64 after = clocks_now(clocks), stamp = ((const guint64 *)record)[record->size / 8 - 1];

	g_assert_true(clocks_convert(clocks, CLOCK_ID_PERF, NULL, stamp, &time));
	g_assert_cmpuint(time, >=, before - SLACK);
	g_assert_cmpuint(time, <=, after + SLACK);
}

static void check_inside_namespace(guint64 outside)
{
	g_autoptr(Clocks) clocks = clocks_new();
	ClockShift shift;

	g_assert_true(clock_shift_of(0, &shift));
	g_assert_cmpint(shift.monotonic, ==, -SECOND + 250);
	g_assert_cmpint(shift.boottime, ==, 7000 * SECOND);
	g_assert_cmpuint(clocks_now(clocks), >=, outside);
	assert_all_convert(clocks);
}

static void test_time_namespace(void)
{
	const char offsets[] = "monotonic -1 250\nboottime 7000 0\n";
	g_autoptr(Clocks) clocks = clocks_new();
	ClockShift before, after;
	int status;

	g_assert_true(clock_shift_of(0, &before));
	if (unshare(CLONE_NEWTIME)) {
		g_test_skip("needs the right to make a time namespace");
		return;
	}

	g_auto(Fd) fd = open("/proc/self/timens_offsets", O_WRONLY);

	g_assert_cmpint(write(fd, offsets, sizeof(offsets) - 1), >, 0);
	g_assert_true(clock_shift_of(0, &after));
	g_assert_cmpint(after.monotonic, ==, before.monotonic);

	guint64 outside = clocks_now(clocks);
	pid_t child = fork();

	if (!child) {
		check_inside_namespace(outside);
		_exit(0);
	}
	g_assert_cmpint(waitpid(child, &status, 0), ==, child);
	g_assert_cmpint(status, ==, 0);
	g_assert_false(clock_shift_of(child, &after));
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/clock/every-clock-converts", test_every_clock_converts);
	g_test_add_func("/clock/step-not-yet-noticed", test_a_step_that_is_not_yet_noticed);
	g_test_add_func("/clock/stamps-from-before-the-start", test_stamps_from_before_the_start);
	g_test_add_func("/clock/tsc-rate-matches-the-counter", test_tsc_rate_matches_the_counter);
	g_test_add_func("/clock/scale-inverts", test_scale_inverts_the_kernels_formula);
	g_test_add_func("/clock/perfs-own-clock", test_perfs_own_clock);
	g_test_add_func("/clock/time-namespace", test_time_namespace);
	return g_test_run();
}
