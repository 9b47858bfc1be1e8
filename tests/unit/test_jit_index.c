#include "jit/index.h"

#define BASE G_GUINT64_CONSTANT(0x7f0000000000)
#define SPAN (3U << 16)

static JitCode *code_of(guint64 start, guint32 size, guint64 version)
{
	g_autofree char *name = g_strdup_printf("f%" G_GUINT64_FORMAT, version);
	JitCode *code = jit_code_new(start, size, name, strlen(name));

	code->order = code->version = version;
	return code;
}

/* Adds random overlapping code, and asks about the last `lag` versions. Returns the refusals. */
static guint compare_with_a_list(JitBudget *budget, guint lag, guint count)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(lag);
	g_autoptr(JitIndex) index = jit_index_new(budget, TRUE);
	g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func((GDestroyNotify)jit_code_unref);
	guint dropped = 0;

	for (guint version = 1; version <= count; version++) {
		guint32 size = g_rand_int_range(random, 1, version % 200 ? 3000 : 100000);
		guint64 horizon = version - MIN(version, lag);

		g_ptr_array_add(all, code_of(BASE + g_rand_int(random) % SPAN, size, version));
		jit_index_set_horizon(index, horizon);
		jit_index_add(index, all->pdata[version - 1], FALSE);

		guint64 address = BASE + g_rand_int(random) % SPAN;
		guint64 asked = horizon + g_rand_int(random) % (version - horizon + 1);
		JitMatch match = jit_index_find(index, address, asked, asked, 0);
		const JitCode *truth = NULL;

		for (guint i = asked; i-- > 0 && !truth;) {
			const JitCode *code = all->pdata[i];

			truth = address - code->start < code->size ? code : NULL;
		}
		dropped += match.state == JIT_MATCH_DROPPED;
		g_assert_true(match.state == JIT_MATCH_DROPPED || match.current == truth);
		g_assert_cmpint(budget->used, <=, 2 * budget->limit + 1000);
	}
	return dropped;
}

static void test_agrees_with_a_plain_list(void)
{
	JitBudget budget = {.limit = 400000};

	g_assert_cmpuint(compare_with_a_list(&budget, 300, 20000), ==, 0);
	g_assert_cmpint(budget.used, ==, 0);
}

static void test_short_of_memory_it_is_never_wrong(void)
{
	for (gssize limit = 2000; limit < 400000; limit *= 4) {
		JitBudget budget = {.limit = limit};

		g_assert_cmpuint(compare_with_a_list(&budget, 8000, 10000), >, 0);
	}
}

static void test_keeps_only_wanted_regions(void)
{
	JitBudget budget = {.limit = 1 << 20};
	g_autoptr(JitIndex) index = jit_index_new(&budget, FALSE);
	g_autoptr(JitCode) code = code_of(BASE, 100, 1);
	JitRegions filling, all, its = {0};

	g_assert_cmpint(jit_index_find(index, BASE, 1, 1, 50).state, ==, JIT_MATCH_WANTED);
	jit_index_begin_fill(index, &filling, &all);
	jit_regions_add(&its, BASE, 100);
	g_assert_true(jit_regions_meet(&its, &filling));
	g_assert_false(jit_index_takes(index, BASE + SPAN, 100, TRUE));
	jit_index_add(index, code, TRUE);
	jit_index_end_fill(index);
	g_assert_false(jit_index_takes(index, BASE, 100, TRUE));
	jit_index_evict(index, 50);
	g_assert_true(jit_index_find(index, BASE + 99, 1, 1, 50).current == code);
	jit_index_evict(index, 51);
	g_assert_cmpint(budget.used, ==, 0);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/jit-index/agrees-with-a-plain-list", test_agrees_with_a_plain_list);
	g_test_add_func("/jit-index/never-wrong", test_short_of_memory_it_is_never_wrong);
	g_test_add_func("/jit-index/keeps-only-wanted-regions", test_keeps_only_wanted_regions);
	return g_test_run();
}
