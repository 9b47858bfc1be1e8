/* The walker's steps on x86-64 stacks that are known by construction. */
#define ARCH_HEADER "bpf/arch/x86_64.h"
#include "bpf/step.h"
#include "tests/unit/support/saved_stack.h"

#define RBX 3
#define FROM(base, offset, ...) \
	RULE(.cfa_register = (base), .cfa_offset = (offset), .ra_place = PLACE_CFA, \
	     .ra_operand = -8, __VA_ARGS__)

static void test_frames_by_either_pointer(void)
{
	g_autoptr(SavedStack) walk = saved_stack_new(0x1000, STACK, 7);

	saved_stack_put(walk, STACK + 16, STACK + 400);
	saved_stack_put(walk, STACK + 24, 0x2000);
	saved_stack_put(walk, STACK + 408, 0x3000);
	assert_step(walk, FROM(REGISTER_SP, 32, .fp_place = PLACE_CFA, .fp_operand = -16), 0x2000,
		    STACK + 32);
	g_assert_cmphex(step_address(walk), ==, 0x1fff);
	assert_step(walk, FROM(REGISTER_FP, 16), 0x3000, STACK + 416);
	assert_stop(walk, RULE_OF_KIND(RULE_ENTRY), WALK_WHOLE);
}

static void test_no_return_address_is_a_root_unless_guessed_at(void)
{
	g_autoptr(SavedStack) walk = saved_stack_new(0x1000, STACK, STACK + 16);

	saved_stack_put(walk, STACK, 0);
	saved_stack_put(walk, STACK + 32, 0);
	assert_stop(walk, FROM(REGISTER_SP, 8), WALK_WHOLE);
	saved_stack_put(walk, STACK + 24, 0x2000);
	assert_step(walk, RULE_OF_KIND(RULE_NONE), 0x2000, STACK + 32);
	assert_stop(walk, FROM(REGISTER_SP, 8), WALK_BAD_FRAME);
}

static void test_realigned_frame(void)
{
	g_autoptr(SavedStack) walk = saved_stack_new(0x1000, STACK, STACK + 64);
	struct unwind_rule *rule = FROM(REGISTER_FP, -8, .fp_place = PLACE_FP);

	rule->kind = RULE_CFA_LOADED;
	saved_stack_put(walk, STACK + 56, STACK + 128);
	saved_stack_put(walk, STACK + 64, 77);
	saved_stack_put(walk, STACK + 120, 0x2000);
	assert_step(walk, rule, 0x2000, STACK + 128);
	g_assert_cmpuint(walk->frame.fp, ==, 77);
}

static void test_plt_before_and_after_its_push(void)
{
	struct unwind_rule *rule = FROM(REGISTER_SP, 8, .cfa_addend = 11);

	rule->kind = RULE_PLT;
	for (guint64 pushed = 0; pushed <= 8; pushed += 8) {
		g_autoptr(SavedStack) walk = saved_stack_new(pushed ? 0x100b : 0x1006, STACK, 0);

		saved_stack_put(walk, STACK + pushed, 0x2000);
		assert_step(walk, rule, 0x2000, STACK + pushed + 8);
	}
}

static void test_other_registers_only_in_a_leaf(void)
{
	g_autoptr(SavedStack) walk = saved_stack_new(0x1000, STACK, 0);

	walk->frame.regs[RBX] = STACK + 40;
	saved_stack_put(walk, STACK + 40, 0x2000);
	assert_step(walk, FROM(RBX, 8), 0x2000, STACK + 48);
	assert_stop(walk, FROM(RBX, 8), WALK_COMPLEX);
	g_assert_cmphex(walk->frame.pc, ==, 0x2000);
}

static void test_frame_pointer_at_every_instruction(void)
{
	/* push %rbp; mov %rsp,%rbp; pop %rbp; ret */
	static const guint8 code[12] = {0x55, 0x48, 0x89, 0xe5, 0x5d, 0xc3};
	const guint64 record = STACK + 64, outer = STACK + 256;
	const guint64 states[][3] = {{0, record + 8, outer},
				     {1, record, outer},
				     {4, record, record},
				     {5, record + 8, outer}};

	for (guint i = 0; i < G_N_ELEMENTS(states); i++) {
		g_autoptr(SavedStack) walk =
			saved_stack_new((guint64)code + states[i][0], states[i][1], states[i][2]);

		saved_stack_put(walk, record, outer);
		saved_stack_put(walk, record + 8, 0x2000);
		assert_step(walk, RULE_OF_KIND(RULE_NONE), 0x2000, record + 16);
		g_assert_cmphex(walk->frame.fp, ==, outer);
	}
}

static void test_signal_frame(void)
{
	g_autoptr(SavedStack) walk = saved_stack_new(0x1000, STACK, 0);

	saved_stack_put(walk, STACK + 128, 33);
	saved_stack_put(walk, STACK + 160, STACK + 2000);
	saved_stack_put(walk, STACK + 168, 0x2000);
	assert_step(walk, RULE_OF_KIND(RULE_SIGNAL), 0x2000, STACK + 2000);
	g_assert_cmphex(step_address(walk), ==, 0x2000);
	g_assert_cmpuint(walk->frame.regs[RBX], ==, 33);
}

static void test_nonsense_ends_the_walk(void)
{
	g_autoptr(SavedStack) walk = saved_stack_new(0x1000, STACK, 42);

	assert_stop(walk, RULE_OF_KIND(RULE_NONE), WALK_BAD_FRAME);
	saved_stack_put(walk, STACK, G_MAXUINT64);
	assert_stop(walk, FROM(REGISTER_SP, 8), WALK_BAD_FRAME);
	assert_stop(walk, FROM(REGISTER_SP, STACK_SIZE + 8), WALK_UNREADABLE);
}

static void test_an_absent_page_is_not_beyond_the_copy(void)
{
	g_autoptr(SavedStack) walk = saved_stack_new(0x1000, STACK, 0);
	StackCopy *copy = (StackCopy *)walk;

	((struct stack_rest *)copy->rest)->extents[0] = (struct stack_extent){STACK, 1, 1 << 1};
	assert_stop(walk, FROM(REGISTER_SP, COPY_PAGE + 8), WALK_UNREADABLE);
	g_assert_false(copy->outrun);
	assert_stop(walk, FROM(REGISTER_SP, 2 * COPY_PAGE + 8), WALK_UNREADABLE);
	g_assert_true(copy->outrun);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/step/x86-64/frames-by-either-pointer", test_frames_by_either_pointer);
	g_test_add_func("/step/x86-64/realigned-frame", test_realigned_frame);
	g_test_add_func("/step/x86-64/plt", test_plt_before_and_after_its_push);
	g_test_add_func("/step/x86-64/other-registers", test_other_registers_only_in_a_leaf);
	g_test_add_func("/step/x86-64/frame-pointer", test_frame_pointer_at_every_instruction);
	g_test_add_func("/step/x86-64/signal-frame", test_signal_frame);
	g_test_add_func("/step/x86-64/nonsense", test_nonsense_ends_the_walk);
	g_test_add_func("/step/x86-64/absent-page", test_an_absent_page_is_not_beyond_the_copy);
	g_test_add_func("/step/x86-64/no-return-address",
			test_no_return_address_is_a_root_unless_guessed_at);
	return g_test_run();
}
