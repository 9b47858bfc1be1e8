/* What the runtimes' readers share: reads of a process, snapshots and the cache of names. */
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/cache.h"
#include "runtime/snapshot.h"

static void test_facts_are_confirmed_together(void)
{
	Process process = {.pid = getpid(), .thread = getpid()};
	Memory memory = memory_of(&process);
	volatile guint64 words[2] = {7, 0x10009};
	MemoryFact facts[] = {{(guint64)&words[0], 7, 8}, {(guint64)&words[1], 9, 2}, {8, 0, 8}};

	g_assert_true(memory_confirm(&memory, facts, 2));
	g_assert_false(memory_confirm(&memory, facts, 3));
	words[1]++;
	g_assert_false(memory_confirm(&memory, facts, 2));
	process.ended = 1;
	g_assert_false(memory_confirm(&memory, facts, 1));
}

static void test_a_snapshot_keeps_a_page_until_it_is_cleared(void)
{
	Process process = {.pid = getpid(), .thread = getpid()};
	Memory memory = memory_of(&process);
	gsize size = getpagesize();
	guint8 *bytes =
		mmap(NULL, 3 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	guint64 border = (guint64)bytes + size;
	g_auto(Snapshot) snapshot;

	snapshot_init(&snapshot, &memory);
	g_assert_no_errno(mprotect(bytes + 2 * size, size, PROT_NONE));
	bytes[size - 1] = 1;
	g_assert_cmpuint(memory_peek(&snapshot.memory, border - 1, 1), ==, 1);
	bytes[size - 1] = bytes[size] = 2;
	g_assert_cmphex(memory_peek(&snapshot.memory, border - 1, 2), ==, 0x201);
	snapshot_clear(&snapshot);
	g_assert_cmphex(memory_peek(&snapshot.memory, border - 1, 2), ==, 0x202);

	guint8 text[16];

	g_assert_false(memory_read(&snapshot.memory, border + size - 3, text, sizeof(text)));
	g_assert_cmpuint(memory_read_some(&snapshot.memory, border + size - 3, text, sizeof(text)),
			 ==, 3);
	munmap(bytes, 3 * size);
}

static void test_unused_names_go_with_age(void)
{
	const NameKey used = {1, 0}, unused = {2, 0};
	NameCache cache;

	name_cache_init(&cache, 1 << 20);
	name_cache_add(&cache, used, g_strdup("used"), 5, g_free);
	name_cache_add(&cache, unused, g_strdup("unused"), 7, g_free);
	for (guint64 time = 0; time <= 20; time++) {
		name_cache_age(&cache, time, 10);
		if (time % 9 == 0)
			g_assert_cmpstr(name_cache_find(&cache, used), ==, "used");
	}
	g_assert_cmpstr(name_cache_find(&cache, used), ==, "used");
	g_assert_null(name_cache_find(&cache, unused));
	name_cache_clear(&cache);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/memory/facts-are-confirmed-together", test_facts_are_confirmed_together);
	g_test_add_func("/snapshot/keeps-a-page-until-it-is-cleared",
			test_a_snapshot_keeps_a_page_until_it_is_cleared);
	g_test_add_func("/cache/unused-names-go-with-age", test_unused_names_go_with_age);
	return g_test_run();
}
