/* The walker's steps on arm64 stacks that are known by construction. */
#define ARCH_HEADER "bpf/arch/aarch64.h"
#include "bpf/runtime/dotnet.h"
#include "bpf/step.h"
#include "tests/unit/support/saved_stack.h"
#include "tests/unit/support/unwinding.h"

#define SIGNED(address) (0x002d000000000000ULL | (address))
#define FRAMELESS RULE(.cfa_register = REGISTER_SP)
/* As gcc has it: the record at the bottom of the frame. */
#define FRAME(size) \
	RULE(.cfa_register = REGISTER_SP, .cfa_offset = (size), .ra_place = PLACE_CFA, \
	     .ra_operand = 8 - (size), .fp_place = PLACE_CFA, .fp_operand = -(size))

static const guint32 function[] = {
	0xd503233f, /* paciasp */
	0xa9be7bfd, /* stp x29, x30, [sp, -32]! */
	0x910003fd, /* mov x29, sp */
	0x94000040, /* bl */
	0xa8c27bfd, /* ldp x29, x30, [sp], 32 */
	0xd50323bf, /* autiasp */
	0xd65f03c0, /* ret */
};

static gboolean has_record(guint instruction)
{
	return instruction == 3 || instruction == 4;
}

static void test_recursion_from_a_frameless_leaf(void)
{
	g_autoptr(SavedStack) walk = saved_stack_new(0x1000, STACK, STACK);

	walk->frame.regs[REGISTER_LR] = SIGNED(0x2000);
	saved_stack_put(walk, STACK + 8, SIGNED(0x2000));
	saved_stack_put(walk, STACK + 40, 0x3000);
	assert_step(walk, FRAMELESS, 0x2000, STACK);
	assert_stop(walk, FRAMELESS, WALK_BAD_FRAME);
	assert_step(walk, FRAME(32), 0x2000, STACK + 32);
	assert_step(walk, FRAME(32), 0x3000, STACK + 64);
}

static void test_signature_in_a_small_address_space(void)
{
	g_autoptr(SavedStack) walk = saved_stack_new(0x1000, STACK, 0);

	walk->frame.regs[REGISTER_HIGH_BITS] = ~0ULL << 39;
	walk->frame.regs[REGISTER_LR] = 0x007fffffffff2000;
	assert_step(walk, FRAMELESS, 0x7fffff2000, STACK);
}

/* The caller has rules, which count from a stack pointer that the first step cannot know. */
static void test_no_rules_at_every_instruction(void)
{
	const guint64 own = STACK + 64, outer = own + 32;

	for (guint i = 0; i < G_N_ELEMENTS(function); i++) {
		g_autoptr(SavedStack) walk =
			saved_stack_new((guint64)&function[i], i >= 2 && i <= 4 ? own : outer,
					has_record(i) ? own : outer);

		walk->frame.regs[REGISTER_LR] = i == 4 ? (guint64)&function[4] : SIGNED(0x2000);
		if (i >= 2) {
			saved_stack_put(walk, own, outer);
			saved_stack_put(walk, own + 8, SIGNED(0x2000));
		}
		saved_stack_put(walk, outer + 8, 0x3000);
		assert_stop(walk, RULE_OF_KIND(RULE_NONE), WALK_GOING);
		g_assert_cmphex(walk->frame.pc, ==, 0x2000);
		assert_stop(walk,
			    RULE(.cfa_register = REGISTER_SP, .cfa_offset = 48,
				 .ra_place = PLACE_CFA, .ra_operand = -48),
			    WALK_BAD_FRAME);
		assert_step(walk, FRAME(48), 0x3000, outer + 48);
	}
}

static void test_epilogue_that_restores_only_the_frame_pointer(void)
{
	static const guint32 code[] = {0xf84107fd /* ldr x29, [sp], #16 */, 0xd65f03c0 /* ret */};
	g_autoptr(SavedStack) walk = saved_stack_new((guint64)code, STACK, STACK);

	walk->frame.regs[REGISTER_LR] = 0x2000;
	saved_stack_put(walk, STACK, STACK + 16);
	saved_stack_put(walk, STACK + 8, 0x2000);
	assert_step(walk, RULE_OF_KIND(RULE_NONE), 0x2000, STACK + 16);
	g_assert_cmphex(walk->frame.fp, ==, STACK + 16);
}

/* As Ruby's are from 3.3. A call from entry code, which has no frame record either, still counts.
 */
static void test_fiber_that_was_returned_into(void)
{
	static const guint32 code[] = {0xd503201f /* nop */, 0xd503233f /* paciasp */,
				       0x94000040 /* bl */, 0xd503233f};

	for (guint i = 1; i <= 3; i += 2) {
		g_autoptr(SavedStack) walk = saved_stack_new(0x1000, STACK, STACK);

		saved_stack_put(walk, STACK, 0);
		saved_stack_put(walk, STACK + 8, SIGNED((guint64)&code[i]));
		assert_stop(walk, FRAME(32), i == 1 ? WALK_WHOLE : WALK_GOING);
	}
}

static void test_signal_in_a_frameless_leaf(void)
{
	g_autoptr(SavedStack) walk = saved_stack_new(0x1000, STACK, 0);

	saved_stack_put(walk, STACK + 552, 0x3000);
	saved_stack_put(walk, STACK + 560, STACK + 5000);
	saved_stack_put(walk, STACK + 568, 0x2000);
	assert_step(walk, RULE_OF_KIND(RULE_SIGNAL), 0x2000, STACK + 5000);
	assert_step(walk, FRAMELESS, 0x3000, STACK + 5000);
}

static void test_signal_handler_without_rules(void)
{
	const guint64 signal = STACK + 32, record = signal + 4688;
	g_autoptr(SavedStack) walk = saved_stack_new((guint64)&function[3], STACK, STACK);

	saved_stack_put(walk, STACK, record);
	saved_stack_put(walk, STACK + 8, 0x1000);
	saved_stack_put(walk, signal + 560, STACK + 5000);
	saved_stack_put(walk, signal + 568, 0x2000);
	assert_stop(walk, RULE_OF_KIND(RULE_NONE), WALK_GOING);
	assert_stop(walk, RULE_OF_KIND(RULE_SIGNAL), WALK_BAD_FRAME);
	for (guint64 i = 0; i <= 8; i += 8) {
		saved_stack_put(walk, record + i, 77 + i);
		saved_stack_put(walk, signal + 544 + i, 77 + i);
	}
	assert_step(walk, RULE_OF_KIND(RULE_SIGNAL), 0x2000, STACK + 5000);
}

static void test_unreadable_code_is_not_guessed(void)
{
	g_autoptr(SavedStack) walk = saved_stack_new(8, STACK, STACK);

	assert_stop(walk, RULE_OF_KIND(RULE_NONE), WALK_BAD_FRAME);
}

static void test_kernel_chain_gains_the_missing_caller(void)
{
	const guint64 caller = 0xffff800008001000, outer = 0xffff800008002000;

	for (guint i = 0; i < G_N_ELEMENTS(function); i++) {
		g_autoptr(SavedStack) walk = saved_stack_new(0, 0, 0);
		__u64 chain[MAX_KERNEL_FRAMES] = {(guint64)&function[i], outer};

		if (has_record(i))
			chain[1] = caller, chain[2] = outer;
		g_assert_cmpuint(arch_mend_kernel_chain(walk, chain, 2, 0), ==, 2);
		g_assert_cmpuint(
			arch_mend_kernel_chain(walk, chain, 2 + has_record(i), caller ^ SIGNED(0)),
			==, 3);
		g_assert_cmphex(chain[1], ==, caller);
		g_assert_cmphex(chain[2], ==, outer);
	}
}

static void test_reading_ahead_agrees_with_cfi(void)
{
	g_autoptr(Specimen) libc = specimen_open("/usr/aarch64-linux-gnu/lib/libc.so.6");
	g_autoptr(SavedStack) walk = saved_stack_new(0, 0, 0);
	guint asked = 0, told = 0, wrong = 0;

	if (!libc)
		return;

	Span text = specimen_section(libc, ".text");

	for (guint64 address = text.start + 16; address < text.end; address += 4ULL * 29) {
		const guint32 *code = (const guint32 *)image_at(libc->image, address).at;
		struct unwind_rule rule = specimen_rule(libc, address);

		if (rule.kind != RULE_CFA || *code == 0xd503201f) /* padding */
			continue;

		guint state = ahead_read(walk, (guint64)code, 0);

		asked++;
		told += !!(state & (AHEAD_IN_LINK | AHEAD_SAVED));
		/* Just after the record is stored or loaded, the address is in both places. */
		if (state & AHEAD_IN_LINK && rule.ra_place != PLACE_SAME)
			for (guint back = 1; back <= 16; back++)
				state = (code[-(int)back] & 0xfe007c1f) == 0xa800781d ? 0 : state;
		if (state & (rule.ra_place == PLACE_SAME ? AHEAD_SAVED : AHEAD_IN_LINK)) {
			g_test_message("wrong at %#lx", address);
			wrong++;
		}
	}
	g_test_message("of %u: %u told, %u wrong", asked, told, wrong);
	g_assert_cmpuint(told, >, asked * 0.95);
	g_assert_cmpuint(wrong, <, asked / 500);
}

static void test_dotnet_stub_comes_with_its_link_register(void)
{
	static const guint32 stub[] = {0x5800004b /* ldr x11 */, 0xd61f0160 /* br x11 */};
	g_autoptr(SavedStack) walk = saved_stack_new((guint64)stub, STACK, STACK);
	g_autoptr(GArray) words = g_array_new(FALSE, FALSE, sizeof(__u64));

	((StackCopy *)walk)->words = words;
	walk->frame.regs[REGISTER_LR] = SIGNED(0x2000);
	saved_stack_put(walk, STACK, STACK + 32);
	saved_stack_put(walk, STACK + 8, 0x3000);
	g_assert_cmpint(dotnet_step(walk), ==, WALK_GOING);
	g_assert_cmphex(walk->frame.pc, ==, 0x3000);
	g_assert_cmpuint(words->len, ==, 3);
	g_assert_cmphex(WORD_VALUE(g_array_index(words, __u64, 2)), ==, 0x2000);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/step/arm64/recursion", test_recursion_from_a_frameless_leaf);
	g_test_add_func("/step/arm64/small-address-space", test_signature_in_a_small_address_space);
	g_test_add_func("/step/arm64/no-rules", test_no_rules_at_every_instruction);
	g_test_add_func("/step/arm64/short-epilogue",
			test_epilogue_that_restores_only_the_frame_pointer);
	g_test_add_func("/step/arm64/fiber", test_fiber_that_was_returned_into);
	g_test_add_func("/step/arm64/signal-frame", test_signal_in_a_frameless_leaf);
	g_test_add_func("/step/arm64/handler-without-rules", test_signal_handler_without_rules);
	g_test_add_func("/step/arm64/unreadable-code", test_unreadable_code_is_not_guessed);
	g_test_add_func("/step/arm64/kernel-chain", test_kernel_chain_gains_the_missing_caller);
	g_test_add_func("/step/arm64/reading-ahead", test_reading_ahead_agrees_with_cfi);
	g_test_add_func("/step/arm64/dotnet-stub", test_dotnet_stub_comes_with_its_link_register);
	return g_test_run();
}
