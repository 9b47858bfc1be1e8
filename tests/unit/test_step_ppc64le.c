/* The walker's steps on PowerPC stacks that are known by construction. */
#define ARCH_HEADER "bpf/arch/ppc64le.h"
#include "bpf/step.h"
#include "tests/unit/support/saved_stack.h"
#include "tests/unit/support/unwinding.h"

#define MID 0x2000
#define TOP 0x3000
#define STALE 0x6660
/* The leaf's frame, if it has one, and those of its callers. */
#define OWN_FRAME (STACK + 64)
#define MID_FRAME (OWN_FRAME + 32)
#define TOP_FRAME (MID_FRAME + 48)

#define IN_LINK(size) RULE(.cfa_register = REGISTER_SP, .cfa_offset = (size))
#define SAVED(base, size) \
	RULE(.cfa_register = (base), .cfa_offset = (size), .ra_place = PLACE_CFA, \
	     .ra_operand = LINK_SLOT)

/* Two functions, with the state before each instruction. */
static const struct {
	guint32 word;
	guint64 sp, link, slot;
} states[] = {
	{0x7c0802a6, MID_FRAME, MID, STALE}, /* mflr r0 */
	{0xf821ffe1, MID_FRAME, MID, STALE}, /* stdu r1, -32(r1) */
	{0xf8010030, OWN_FRAME, MID, STALE}, /* std r0, 48(r1) */
	{0x48000101, OWN_FRAME, MID, MID},   /* bl */
	{0xf8010018, OWN_FRAME, STALE, MID}, /* std r0, 24(r1) */
	{0x38210020, OWN_FRAME, STALE, MID}, /* addi r1, r1, 32 */
	{0xe8010010, MID_FRAME, STALE, MID}, /* ld r0, 16(r1) */
	{0x7c0803a6, MID_FRAME, STALE, MID}, /* mtlr r0 */
	{0x4e800020, MID_FRAME, MID, MID},   /* blr */
	{0xf821ffe1, MID_FRAME, MID, STALE}, /* stdu r1, -32(r1) */
	{0x41820008, OWN_FRAME, MID, STALE}, /* beq 8 on */
	{0x4bfffffc, OWN_FRAME, MID, STALE}, /* b 4 back */
	{0x38210020, OWN_FRAME, MID, STALE}, /* addi r1, r1, 32 */
	{0x4e800020, MID_FRAME, MID, STALE}, /* blr */
};

static SavedStack *stack_of(guint64 pc, guint64 sp, guint64 link, guint64 slot)
{
	SavedStack *walk = saved_stack_new(pc, sp, 0);

	walk->frame.regs[REGISTER_LR] = link;
	saved_stack_put(walk, OWN_FRAME, MID_FRAME);
	saved_stack_put(walk, MID_FRAME, TOP_FRAME);
	saved_stack_put(walk, MID_FRAME + LINK_SLOT, slot);
	saved_stack_put(walk, TOP_FRAME + LINK_SLOT, TOP);
	return walk;
}

static SavedStack *stack_at(guint instruction)
{
	static guint32 code[G_N_ELEMENTS(states)];

	for (guint i = 0; i < G_N_ELEMENTS(states); i++)
		code[i] = states[i].word;
	return stack_of((guint64)&code[instruction], states[instruction].sp,
			states[instruction].link, states[instruction].slot);
}

static void test_rule_chooses_register_or_slot(void)
{
	const struct {
		guint64 sp, link, slot;
		const struct unwind_rule *rule;
	} cases[] = {
		{MID_FRAME, MID, STALE, IN_LINK(0)},
		{OWN_FRAME, MID, STALE, IN_LINK(32)},
		{OWN_FRAME, MID, MID, SAVED(REGISTER_SP, 32)},
		{OWN_FRAME, STALE, MID, SAVED(REGISTER_SP, 32)},
		{OWN_FRAME, 0, MID, SAVED(REGISTER_SP, 32)}, /* inside scv */
		{MID_FRAME, STALE, STALE,
		 RULE(.cfa_register = REGISTER_SP, .ra_place = PLACE_REGISTER)},
	};

	for (guint i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(SavedStack) walk =
			stack_of(0x1000, cases[i].sp, cases[i].link, cases[i].slot);

		walk->frame.regs[0] = MID;
		assert_step(walk, cases[i].rule, MID, MID_FRAME);
		assert_step(walk, SAVED(REGISTER_SP, 48), TOP, TOP_FRAME);
	}
}

static void test_recursion_is_no_duplicate(void)
{
	g_autoptr(SavedStack) walk = stack_of(0x1000, OWN_FRAME, MID, MID);

	assert_step(walk, IN_LINK(0), MID, OWN_FRAME);
	assert_step(walk, SAVED(REGISTER_SP, 32), MID, MID_FRAME);
}

static void test_frameless_caller_of_the_vdso(void)
{
	g_autoptr(SavedStack) walk = stack_of(0x1000, MID_FRAME, 0x1800, MID);

	assert_step(walk, IN_LINK(0), 0x1800, MID_FRAME);
	assert_step(walk, SAVED(REGISTER_SP, 0), MID, MID_FRAME);
	assert_stop(walk, SAVED(REGISTER_SP, 0), WALK_BAD_FRAME);
}

static void test_entry_ends_the_back_chain(void)
{
	g_autoptr(SavedStack) walk = stack_of(0x1000, OWN_FRAME, 0, 0);

	assert_stop(walk, SAVED(REGISTER_SP, 32), WALK_BAD_FRAME);
	saved_stack_put(walk, MID_FRAME, 0);
	assert_stop(walk, SAVED(REGISTER_SP, 32), WALK_WHOLE);
}

static void test_no_rules_at_every_instruction(void)
{
	for (guint i = 0; i < G_N_ELEMENTS(states); i++) {
		g_autoptr(SavedStack) walk = stack_at(i);

		assert_step(walk, RULE_OF_KIND(RULE_NONE), MID, MID_FRAME);
		assert_step(walk, SAVED(REGISTER_FP, 48), TOP, TOP_FRAME);
	}
}

static void test_unreadable_code_is_not_guessed(void)
{
	g_autoptr(SavedStack) walk = stack_of(8, OWN_FRAME, MID, STALE);

	assert_stop(walk, RULE_OF_KIND(RULE_NONE), WALK_BAD_FRAME);
}

static void test_signal_before_and_after_the_pop(void)
{
	for (guint64 popped = 0; popped <= 128; popped += 128) {
		g_autoptr(SavedStack) walk = saved_stack_new(0x1000, STACK + popped, 0);

		assert_stop(walk, RULE_OF_KIND(RULE_SIGNAL), WALK_BAD_FRAME);
		saved_stack_put(walk, STACK + 352, STACK + 360);
		saved_stack_put(walk, STACK + 368, STACK + 5000);
		saved_stack_put(walk, STACK + 616, MID);
		saved_stack_put(walk, STACK + 648, TOP);
		assert_step(walk, RULE_OF_KIND(RULE_SIGNAL), MID, STACK + 5000);
		assert_step(walk, IN_LINK(0), TOP, STACK + 5000);
	}
}

static void test_kernel_chain_has_each_caller_once(void)
{
	for (guint i = 0; i < G_N_ELEMENTS(states); i++) {
		g_autoptr(SavedStack) walk = stack_at(i);
		guint64 frame[3] = {0, 0, states[i].slot}, kept[3], count = 0;
		__u64 chain[4] = {walk->frame.pc, states[i].link, TOP};

		if (states[i].sp == OWN_FRAME) {
			chain[2] = states[i].slot == states[i].link ? 0 : states[i].slot;
			chain[3] = TOP;
		}
		arch_mend_kernel_chain(walk, chain, 3 + !!chain[3], (guint64)frame);
		for (guint j = 1; j < G_N_ELEMENTS(chain); j++)
			if (chain[j])
				kept[count++] = chain[j];
		g_assert_cmpmem(kept, count * 8, ((guint64[]){MID, TOP}), 16);
	}
}

static void test_reading_ahead_agrees_with_cfi(void)
{
	g_autoptr(Specimen) libc = specimen_open("/usr/powerpc64le-linux-gnu/lib/libc.so.6");
	g_autoptr(SavedStack) walk = saved_stack_new(0, 0, 0);
	guint asked = 0, told = 0, wrong = 0;

	if (!libc)
		return;

	Span text = specimen_section(libc, ".text");

	for (guint64 address = text.start; address < text.end; address += 4ULL * 41) {
		const guint32 *code = (const guint32 *)image_at(libc->image, address).at;
		struct unwind_rule rule = specimen_rule(libc, address);
		guint64 start, end;

		/* Padding never runs, nor does the table that follows a function. */
		if (rule.kind != RULE_CFA || *code >> 26 == 24 || *code >> 26 == 0 ||
		    !unwind_table_function(libc->table, specimen_offset(libc, address), &start,
					   &end))
			continue;

		guint state = ahead_read(walk, (guint64)code, 0);

		asked++;
		told += state & (AHEAD_FRAME | AHEAD_NO_FRAME) &&
			state & (AHEAD_SAVED | AHEAD_IN_LINK);
		if (state & (rule.cfa_offset ? AHEAD_NO_FRAME : AHEAD_FRAME) ||
		    (state & AHEAD_SAVED && rule.ra_place == PLACE_SAME)) {
			g_test_message("wrong at %#lx", address);
			wrong++;
		}
	}
	g_test_message("of %u: %u told, %u wrong", asked, told, wrong);
	g_assert_cmpuint(told, >, asked * 0.9);
	g_assert_cmpuint(wrong, <, asked / 500);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/step/ppc64le/register-or-slot", test_rule_chooses_register_or_slot);
	g_test_add_func("/step/ppc64le/recursion", test_recursion_is_no_duplicate);
	g_test_add_func("/step/ppc64le/vdso", test_frameless_caller_of_the_vdso);
	g_test_add_func("/step/ppc64le/entry", test_entry_ends_the_back_chain);
	g_test_add_func("/step/ppc64le/no-rules", test_no_rules_at_every_instruction);
	g_test_add_func("/step/ppc64le/unreadable-code", test_unreadable_code_is_not_guessed);
	g_test_add_func("/step/ppc64le/signal-frame", test_signal_before_and_after_the_pop);
	g_test_add_func("/step/ppc64le/kernel-chain", test_kernel_chain_has_each_caller_once);
	g_test_add_func("/step/ppc64le/reading-ahead", test_reading_ahead_agrees_with_cfi);
	return g_test_run();
}
