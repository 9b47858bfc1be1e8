#include <sched.h>
#include <unistd.h>

#include "base/stall_guard.h"

typedef struct {
	int pipe[2];
	gint discarded;
} Sleep;

static void sleep_on_pipe(void *job)
{
	g_assert_cmpint(read(((Sleep *)job)->pipe[0], &(char){0}, 1), ==, 1);
}

static void discard(void *job)
{
	g_atomic_int_inc(&((Sleep *)job)->discarded);
}

static void test_sleeping_call_stalls_its_process_alone(void)
{
	StallGuard *guard = stall_guard_new();
	Sleep sleep = {0};
	char text[] = "text", copy[sizeof(text)] = "";
	struct iovec range = {text, sizeof(text)};

	g_assert_no_errno(pipe(sleep.pipe));
	g_assert_false(stall_guard_run(guard, 1, sleep_on_pipe, &sleep, discard));
	g_assert_cmpint(sleep.discarded, ==, 0);
	g_assert_true(stall_guard_is_stalled(guard, 1));
	g_assert_cmpuint(stall_guard_read(guard, 1, getpid(), &range, 1, copy), ==, 0);
	g_assert_cmpuint(stall_guard_read(guard, 2, getpid(), &range, 1, copy), ==, sizeof(text));
	g_assert_cmpstr(copy, ==, text);
	g_assert_cmpint(write(sleep.pipe[1], "", 1), ==, 1);
	while (stall_guard_is_stalled(guard, 1))
		sched_yield();
	g_assert_cmpint(sleep.discarded, ==, 1);
	g_assert_cmpuint(stall_guard_read(guard, 1, getpid(), &range, 1, copy), ==, sizeof(text));
	g_assert_cmpuint(stall_guard_stalls(guard), ==, 1);
	stall_guard_free(guard);
}

static void work(void *is_done)
{
	for (gint64 end = g_get_monotonic_time() + 100000; g_get_monotonic_time() < end;)
		continue;
	*(gboolean *)is_done = TRUE;
}

static void test_long_call_that_works_is_waited_for(void)
{
	StallGuard *guard = stall_guard_new();
	gboolean is_done = FALSE;

	g_assert_true(stall_guard_run(guard, 1, work, &is_done, NULL));
	g_assert_true(is_done);
	stall_guard_free(guard);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/stall-guard/sleeping-call", test_sleeping_call_stalls_its_process_alone);
	g_test_add_func("/stall-guard/long-call", test_long_call_that_works_is_waited_for);
	return g_test_run();
}
