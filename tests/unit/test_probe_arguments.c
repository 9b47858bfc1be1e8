#include <elf.h>

#include "capture/probe_arguments.h"

static void assert_parses(guint machine, const char *text, const struct probe_argument expected[4])
{
	struct probe_argument parsed[4];

	g_assert_true(probe_arguments_parse(text, machine, parsed, 4));
	g_assert_cmpmem(parsed, sizeof(parsed), expected, sizeof(parsed));
}

static void test_each_cpus_operands(void)
{
	assert_parses(EM_X86_64, "8@%r12 -4@%eax 8@-40(%rsp) -4@$-7",
		      (struct probe_argument[]){
			      {3, 8, 0, 0}, {10, 4, 0, 0}, {19, 8, -40, 1}, {-1, 4, -7, 0}});
	assert_parses(EM_AARCH64, "8@x19 -4@[x2] 8@[sp, 24] -4@7",
		      (struct probe_argument[]){
			      {19, 8, 0, 0}, {2, 4, 0, 1}, {31, 8, 24, 1}, {-1, 4, 7, 0}});
	assert_parses(EM_PPC64, "8@9 -4@%r30 8@32(31) -4@i7",
		      (struct probe_argument[]){
			      {9, 8, 0, 0}, {30, 4, 0, 0}, {31, 8, 32, 1}, {-1, 4, 7, 0}});
}

static void test_other_forms_are_refused(void)
{
	const char *const texts[] = {"",
				     "8",
				     "8@",
				     "3@%rax",
				     "8@%xmm0",
				     "8@name(%rip)",
				     "8@4(%rip)",
				     "8@(%rax,%rbx,8)",
				     "8@%rax 8@%rbx"};
	struct probe_argument parsed;

	for (guint i = 0; i < G_N_ELEMENTS(texts); i++)
		g_assert_false(probe_arguments_parse(texts[i], EM_X86_64, &parsed, 1));
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/probe-arguments/each-cpu", test_each_cpus_operands);
	g_test_add_func("/probe-arguments/others-are-refused", test_other_forms_are_refused);
	return g_test_run();
}
