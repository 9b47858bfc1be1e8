/* V8's step on arm64, at each instruction: an emulator interrupts only where a block starts. */
#define ARCH_HEADER "bpf/arch/aarch64.h"
#include "bpf/runtime/v8.h"
#include "tests/unit/support/saved_stack.h"

#define TAGGED(object) ((guint64)(object) + 1)
#define CALLER_PC 0x2000
#define CALLER_FP (STACK + 1024)
#define ENTRY_SP (CALLER_FP - 64) /* two words of arguments lie there */
#define OWN_FP (ENTRY_SP - 16)
#define IDENTITY V8_IDENTITY(7, 5)

/* Each instruction, and the state that it starts from. */
static const struct {
	guint32 word;
	guint64 sp, fp;
} steps[] = {
	{0xa9bf7bfd, ENTRY_SP, CALLER_FP},	/* stp x29, x30, [sp, #-16]! */
	{0x910003fd, OWN_FP, CALLER_FP},	/* mov x29, sp */
	{0xa9bf6fe1, OWN_FP, OWN_FP},		/* stp x1, x27, [sp, #-16]! */
	{0xd63f0040, OWN_FP - 16, OWN_FP},	/* blr x2 */
	{0x910003bf, OWN_FP - 16, OWN_FP},	/* mov sp, x29 */
	{0xa8c17bfd, OWN_FP, OWN_FP},		/* ldp x29, x30, [sp], #16 */
	{0x8b306fff, ENTRY_SP, CALLER_FP},	/* add sp, sp, x16, lsl #3 */
	{0xd65f03c0, ENTRY_SP + 16, CALLER_FP}, /* ret */
};

enum {
	PUSH_RECORD,
	PUSH_FUNCTION = 2,
	CALL,
	POP_RECORD = 5
};

static guint32 code[G_N_ELEMENTS(steps)];
static guint64 shared_map[3] = {0, 1ULL << 32}, script_map[3] = {0, 2ULL << 32};
static guint64 script[9], shared[3], function[2];

static void build_heap(void)
{
	for (guint i = 0; i < G_N_ELEMENTS(steps); i++)
		code[i] = steps[i].word;
	script[0] = TAGGED(script_map);
	script[V8_SCRIPT_ID / 8] = 7ULL << 32;
	shared[0] = TAGGED(shared_map);
	shared[1] = TAGGED(script);
	shared[2] = 5ULL << 32;
	function[1] = TAGGED(shared);
}

static SavedStack *stand_at(guint index)
{
	SavedStack *walk = saved_stack_new((guint64)&code[index], steps[index].sp, steps[index].fp);
	gboolean has_called = index > CALL && index <= POP_RECORD;

	*(struct v8_walker_layout *)walk->runtime.layout =
		(struct v8_walker_layout){8, 8, 16, 1, 2, 3, 4};
	walk->frame.regs[REGISTER_LR] = has_called ? (guint64)&code[CALL + 1] : CALLER_PC;
	walk->frame.regs[V8_REGISTER_FUNCTION] = index <= CALL ? TAGGED(function) : 0;
	walk->frame.regs[16] = 2;
	if (index > PUSH_RECORD) {
		saved_stack_put(walk, OWN_FP, CALLER_FP);
		saved_stack_put(walk, OWN_FP + 8, CALLER_PC);
	}
	if (index > PUSH_FUNCTION) {
		saved_stack_put(walk, OWN_FP - V8_SLOT_CONTEXT, TAGGED(script));
		saved_stack_put(walk, OWN_FP - V8_SLOT_FUNCTION, TAGGED(function));
	}
	return walk;
}

/* Steps to the caller, and says whether the function was emitted, as a frame or as a guess. */
static gboolean step_to(SavedStack *walk, guint64 pc, guint64 fp)
{
	g_autoptr(GArray) words = g_array_new(FALSE, FALSE, sizeof(__u64));
	gboolean is_emitted = FALSE;

	((StackCopy *)walk)->words = words;
	g_assert_cmpint(v8_step(walk), ==, WALK_GOING);
	g_assert_cmphex(walk->frame.pc, ==, pc);
	g_assert_cmphex(walk->frame.fp, ==, fp);
	for (guint i = 0; i < words->len; i++)
		is_emitted |= g_array_index(words, __u64, i) == IDENTITY;
	return is_emitted;
}

static void test_function_and_caller_at_every_instruction(void)
{
	for (guint i = 0; i < G_N_ELEMENTS(steps); i++) {
		g_autoptr(SavedStack) walk = stand_at(i);

		g_assert_true(step_to(walk, CALLER_PC, CALLER_FP));
	}
}

/* As when Sparkplug's code has a builtin fill in its frame. */
static void test_frameless_builtin_under_an_empty_frame(void)
{
	g_autoptr(SavedStack) walk = stand_at(PUSH_FUNCTION);

	walk->frame.regs[REGISTER_LR] = walk->frame.pc;
	walk->frame.pc = (guint64)&code[G_N_ELEMENTS(code) - 1];
	walk->bare = BARE_YES;
	g_assert_false(step_to(walk, (guint64)&code[PUSH_FUNCTION], OWN_FP));
	walk->bare = BARE_NO;
	g_assert_true(step_to(walk, CALLER_PC, CALLER_FP));
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	build_heap();
	g_test_add_func("/step/v8-arm64/every-instruction",
			test_function_and_caller_at_every_instruction);
	g_test_add_func("/step/v8-arm64/empty-frame", test_frameless_builtin_under_an_empty_frame);
	return g_test_run();
}
