/* The step from a resumed virtual thread's last frame to its carrier. */
#include "bpf/runtime/hotspot.h"
#include "tests/unit/support/saved_stack.h"

#define CODE_START 0x7100000000ULL
#define CARRIER (CODE_START + 0x100)
#define STALE (CODE_START + 0x200)
/* An entry of the smallest size and the saved frame pointer. */
#define ENTRY_SIZE (HOTSPOT_SMALLEST_ENTRY + 8)

/* Both a continuation and its chunk refer to the other after a word of header. */
typedef struct {
	guint64 header, other;
} HeapObject;

static void assert_reaches_carrier(guint64 argument_bytes, gboolean is_stale, gboolean has_chunk)
{
	g_autoptr(GArray) words = g_array_new(FALSE, FALSE, sizeof(__u64));
	g_autoptr(SavedStack) walk = saved_stack_new(CODE_START, STACK, 0);
	struct hotspot_layout layout = {.chunks = {.tail = offsetof(HeapObject, other),
						   .owner = offsetof(HeapObject, other)}};
	static HeapObject continuation, chunk;
	guint64 entry = STACK + argument_bytes, slot = entry + ENTRY_SIZE;

	continuation.other = has_chunk ? (guint64)&chunk : 0;
	chunk.other = (guint64)&continuation;
	((StackCopy *)walk)->words = words;
	memcpy(walk->runtime.layout, &layout, sizeof(layout));
	walk->runtime.claims[0].start = CODE_START;
	walk->runtime.claims[0].end = CODE_START + 0x1000;
	saved_stack_put(walk, entry + HOTSPOT_ENTRY_CONTINUATION, (guint64)&continuation);
	saved_stack_put(walk, slot - 16, is_stale ? STALE : 0);
	saved_stack_put(walk, slot, CARRIER);
	saved_stack_put(walk, slot + 16, STALE);
	g_assert_cmpint(hotspot_step_barrier(walk, walk), ==, WALK_GOING);
	g_assert_cmphex(walk->frame.pc, ==, CARRIER);
	g_assert_cmphex(walk->frame.sp, ==, slot + 8);
}

static void test_an_old_return_address_in_the_entry_is_passed_over(void)
{
	for (guint64 bytes = 0; bytes <= 64; bytes += 16)
		assert_reaches_carrier(bytes, TRUE, TRUE);
}

static void test_without_a_chunk_the_first_return_address_stands(void)
{
	assert_reaches_carrier(16, FALSE, FALSE);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/hotspot/virtual/stale",
			test_an_old_return_address_in_the_entry_is_passed_over);
	g_test_add_func("/hotspot/virtual/no-chunk",
			test_without_a_chunk_the_first_return_address_stands);
	return g_test_run();
}
