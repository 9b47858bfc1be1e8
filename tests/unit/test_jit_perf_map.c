#include <fcntl.h>
#include <sys/stat.h>

#include "tests/unit/support/jit_rig.h"

#define UNUSED const void *unused G_GNUC_UNUSED

static JitQuery hurried(JitQuery query)
{
	query.hurry = TRUE;
	return query;
}

/* Lets the file's coarse time fall clearly behind. */
static void let_time_pass(void)
{
	g_usleep(45000);
}

static void test_reused_addresses(JitRig *rig, UNUSED)
{
	JitQuery before = jit_rig_write_map(rig, "");
	JitQuery first = jit_rig_write_map(rig, "1000 100 a\n");
	JitQuery second = jit_rig_write_map(rig, "1000 100 b\n");
	JitQuery third = jit_rig_write_map(rig, "1080 100 c\n");

	assert_named(rig, before, 0x1000, "a");
	assert_named(rig, first, 0x10ff, "a");
	assert_named(rig, second, 0x10ff, "b");
	assert_named(rig, third, 0x10ff, "c");
	assert_named(rig, third, 0x107f, "b");
	assert_named(rig, third, 0x1180, "pending");
	assert_named(rig, hurried(third), 0x1180, "none");
	g_assert_cmpint(rig->cause, ==, JIT_UNNAMED);
}

static void test_odd_and_bad_lines(JitRig *rig, UNUSED)
{
	g_autofree char *endless = g_strnfill(3 << 20, 'z');

	jit_rig_write_map(rig, "\xef\xbb\xbf"
			       "0x00001000 0X1A a name\r\n\r\n\n"
			       " 2000\t10  b\nnonsense\n3000 10\n3000 0 empty\n"
			       "ffffffffffffffff 10 wraps\n10000000000003000 10 too long\n");
	jit_rig_write_map(rig, endless);

	JitQuery query = jit_rig_write_map(rig, "\n4000 10 c\n");

	assert_named(rig, query, 0x1019, "a name");
	assert_named(rig, query, 0x2000, "b");
	assert_named(rig, query, 0x4000, "c");
	assert_named(rig, hurried(query), 0x3000, "none");
	assert_counted(rig, JIT_BAD_RECORD, 4 + 3);
}

static void test_half_written_line(JitRig *rig, UNUSED)
{
	JitQuery whole = jit_rig_write_map(rig, "1000 100 a\n");
	JitQuery half = jit_rig_write_map(rig, "1000 100 sec");

	assert_named(rig, whole, 0x1000, "a");
	assert_named(rig, half, 0x1000, "pending");
	assert_named(rig, hurried(half), 0x1000, "a");
	g_assert_cmpint(rig->cause, ==, JIT_UNCONFIRMED);
	assert_named(rig, jit_rig_write_map(rig, "ond\n"), 0x1000, "second");
	assert_named(rig, half, 0x1000, "second");
}

static void test_rewritten_in_place(JitRig *rig, UNUSED)
{
	assert_named(rig, jit_rig_write_map(rig, "1000 100 a\n"), 0x1000, "a");

	JitQuery late = jit_rig_write_map(rig, "");

	let_time_pass();
	g_assert_no_errno(truncate(rig->map, 0));

	JitQuery after = jit_rig_write_map(rig, "1000 100 b\n");

	let_time_pass();
	assert_named(rig, jit_rig_sample(rig), 0x1000, "b");
	assert_named(rig, late, 0x1000, "a");
	g_assert_cmpstr(jit_rig_ask(rig, rig->process, after, 0x1000), !=, "a");
}

static void test_replaced_by_another_file(JitRig *rig, UNUSED)
{
	JitQuery old = jit_rig_write_map(rig, "1000 100 a\n");

	assert_named(rig, old, 0x1000, "a");
	g_assert_no_errno(unlink(rig->map));
	assert_named(rig, jit_rig_write_map(rig, "1000 100 b\n"), 0x1000, "b");
	assert_named(rig, old, 0x1000, "a");
}

static void test_without_lengths_the_time_decides(JitRig *rig, UNUSED)
{
	jit_rig_write_map(rig, "1000 100 a\n");
	assert_named(rig, jit_rig_sample(rig), 0x1000, "a");

	JitQuery first = jit_rig_sample(rig);

	let_time_pass();
	jit_rig_write_map(rig, "1000 100 b\n");
	assert_named(rig, first, 0x1000, "a");
	assert_named(rig, jit_rig_sample(rig), 0x1000, "b");
	jit_rig_write_map(rig, "1000 100 c\n");

	JitQuery between = jit_rig_sample(rig);

	let_time_pass();
	jit_rig_write_map(rig, "1000 100 d\n");
	assert_named(rig, between, 0x1000, "none");
	g_assert_cmpint(rig->cause, ==, JIT_AMBIGUOUS);
}

static void test_earlier_holder_of_the_pid(JitRig *rig, UNUSED)
{
	const struct timespec earlier[2] = {{time(NULL) - 5, 0}, {time(NULL) - 5, 0}};
	JitQuery query = jit_rig_write_map(rig, "1000 100 stale\n2000 100 stale\n");

	g_assert_no_errno(utimensat(AT_FDCWD, rig->map, earlier, 0));
	assert_named(rig, query, 0x1000, "pending");
	assert_counted(rig, JIT_STALE, 1);
	query = jit_rig_write_map(rig, "1000 100 a\n");
	assert_named(rig, query, 0x1000, "a");
	assert_named(rig, hurried(query), 0x2000, "none");
}

static void test_later_holder_of_the_pid(JitRig *rig, UNUSED)
{
	JitQuery query = jit_rig_sample(rig);

	jit_process_end(rig->process, query.time);
	let_time_pass();
	jit_rig_write_map(rig, "1000 100 a\n");
	assert_named(rig, query, 0x1000, "none");
}

static void test_forked_child(JitRig *rig, UNUSED)
{
	assert_named(rig, jit_rig_write_map(rig, "1000 10 a\n1000 10 b\n"), 0x1000, "b");

	g_autoptr(JitProcess) child =
		jit_process_new(jit_shared(rig->jit), G_MAXINT32, clocks_now(rig->clocks));

	jit_process_inherit(child, rig->process);
	for (int i = 0; i < 300; i++) {
		assert_named(rig, jit_rig_write_map(rig, "1000 10 c\n"), 0x1000, "c");
		jit_tidy(rig->jit, clocks_now(rig->clocks));
	}
	g_assert_cmpstr(jit_rig_ask(rig, child, jit_rig_sample(rig), 0x1000), ==, "b");
}

static void assert_refused(JitRig *rig)
{
	assert_named(rig, jit_rig_sample(rig), 0x1000, "none");
	assert_counted(rig, JIT_REFUSED, 1);
}

static void test_symlink(JitRig *rig, UNUSED)
{
	jit_rig_append(rig->dump, "1000 10 a\n", 10);
	g_assert_no_errno(symlink(rig->dump, rig->map));
	assert_refused(rig);
}

static void test_hard_link(JitRig *rig, UNUSED)
{
	g_autofree char *other = g_strconcat(rig->map, ".link", NULL);

	jit_rig_write_map(rig, "1000 10 a\n");
	g_assert_no_errno(link(rig->map, other));
	assert_refused(rig);
	unlink(other);
}

static void test_fifo(JitRig *rig, UNUSED)
{
	g_assert_no_errno(mkfifo(rig->map, 0600));
	assert_refused(rig);
}

static void test_another_users(JitRig *rig, UNUSED)
{
	jit_rig_append(rig->map, "1000 10 a\n", 10);
	if (chown(rig->map, getuid() + 1, -1))
		g_test_skip("needs the right to give a file away");
	else
		assert_refused(rig);
}

static void test_too_large(JitRig *rig, UNUSED)
{
	jit_rig_write_map(rig, "1000 10 a\n");
	g_assert_no_errno(truncate(rig->map, G_GINT64_CONSTANT(5) << 30));
	assert_refused(rig);
}

static void test_long_map_in_little_memory(JitRig *rig, UNUSED)
{
	const guint lines = 400000;
	g_autoptr(GString) text = g_string_new(NULL);

	for (guint i = 0; i < lines; i++)
		g_string_append_printf(text, "%x 40 f%u\n", 0x10000 + 64 * i, i);

	JitQuery query = jit_rig_write_map(rig, text->str);

	for (guint i = 0; i < lines; i += lines / 12) {
		g_autofree char *name = g_strdup_printf("f%u", i);

		assert_named(rig, query, 0x10000 + 64 * i + 63, name);
	}
	g_assert_cmpint(jit_shared(rig->jit)->budget.used, >, 1 << 20);
	g_usleep(1300000);
	jit_tidy(rig->jit, query.time);
	g_assert_cmpint(jit_shared(rig->jit)->budget.used, <=, 1 << 20);
	assert_named(rig, query, 0x10000, "f0");
}

static void test_missing_map_is_seldom_looked_for(JitRig *rig, UNUSED)
{
	guint64 long_ago = clocks_now(rig->clocks) - 11 * SECOND;
	g_autoptr(JitProcess) old = jit_process_new(jit_shared(rig->jit), getpid(), long_ago);

	jit_process_identify(old, rig->root);
	g_assert_cmpstr(jit_rig_ask(rig, old, jit_rig_sample(rig), 0x1000), ==, "none");
	jit_rig_append(rig->map, "1000 100 a\n", 11);
	g_assert_cmpstr(jit_rig_ask(rig, old, jit_rig_sample(rig), 0x1000), ==, "none");
	/* A sample that has seen the map ends the rest. */
	g_assert_cmpstr(jit_rig_ask(rig, old, jit_rig_write_map(rig, ""), 0x1000), ==, "a");
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	jit_rig_test("/perf-map/reused-addresses", test_reused_addresses);
	jit_rig_test("/perf-map/odd-and-bad-lines", test_odd_and_bad_lines);
	jit_rig_test("/perf-map/half-written-line", test_half_written_line);
	jit_rig_test("/perf-map/rewritten-in-place", test_rewritten_in_place);
	jit_rig_test("/perf-map/replaced-by-another-file", test_replaced_by_another_file);
	jit_rig_test("/perf-map/without-lengths", test_without_lengths_the_time_decides);
	jit_rig_test("/perf-map/earlier-holder-of-the-pid", test_earlier_holder_of_the_pid);
	jit_rig_test("/perf-map/later-holder-of-the-pid", test_later_holder_of_the_pid);
	jit_rig_test("/perf-map/missing", test_missing_map_is_seldom_looked_for);
	jit_rig_test("/perf-map/forked-child", test_forked_child);
	jit_rig_test("/perf-map/refuses/symlink", test_symlink);
	jit_rig_test("/perf-map/refuses/hard-link", test_hard_link);
	jit_rig_test("/perf-map/refuses/fifo", test_fifo);
	jit_rig_test("/perf-map/refuses/another-users", test_another_users);
	jit_rig_test("/perf-map/refuses/too-large", test_too_large);
	jit_rig_test("/perf-map/long-map-in-little-memory", test_long_map_in_little_memory);
	return g_test_run();
}
