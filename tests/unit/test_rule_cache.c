/* The arena of rules, over a memory file in place of the kernel's map. */
#include <sys/mman.h>

#include "base/fd.h"
#include "bpf/shared.h"
#include "capture/rule_cache.h"

#define BLOCKS 64
#define RULES 50

/* Chunk N has rows `stride` bytes apart, and its rules say which chunk and rule they are. */
static guint32 stride_of(guint32 chunk)
{
	return 16 + chunk * 37 % 3000;
}

static void add_chunk(RuleCache *cache, guint32 number)
{
	struct unwind_rule rules[RULES];
	g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(RuleRow));

	for (int i = 0; i < RULES; i++)
		rules[i] =
			(struct unwind_rule){RULE_CFA, .cfa_offset = (int)number, .fp_operand = i};
	for (guint32 start = 0; start < CHUNK_SIZE; start += stride_of(number))
		g_array_append_vals(rows, &(RuleRow){start, rows->len % RULES}, 1);
	rule_cache_add(cache, 1, number,
		       &(RuleChunk){(RuleRow *)rows->data, rules, rows->len, RULES});
}

static void test_a_chunk_is_either_right_or_gone_as_the_arena_wraps(void)
{
	g_auto(Fd) arena = memfd_create("arena", 0);
	g_autoptr(GRand) random = g_rand_new_with_seed(3);

	g_assert_no_errno(ftruncate(arena, BLOCKS * sizeof(struct arena_block)));

	g_autoptr(RuleCache) cache = rule_cache_new(arena, BLOCKS, -1, 1000, NULL);

	for (guint32 added = 0; added < 600; added++) {
		guint found = 0;

		add_chunk(cache, added);
		for (guint32 number = 0; number <= added; number++) {
			guint32 within = g_rand_int_range(random, 0, CHUNK_SIZE);
			const struct unwind_rule *rule =
				rule_cache_find(cache, 1, number << CHUNK_SHIFT | within);

			g_assert_true(rule || number < added);
			if (!rule)
				continue;
			found++;
			g_assert_cmpint(rule->cfa_offset, ==, number);
			g_assert_cmpint(rule->fp_operand, ==, within / stride_of(number) % RULES);
		}
		g_assert_cmpuint(found, ==, rule_cache_length(cache));
	}
	g_assert_cmpuint(rule_cache_evictions(cache), >, 300);
	g_assert_null(rule_cache_find(cache, 2, 599 << CHUNK_SHIFT));
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/rule-cache/a-chunk-is-either-right-or-gone-as-the-arena-wraps",
			test_a_chunk_is_either_right_or_gone_as_the_arena_wraps);
	return g_test_run();
}
