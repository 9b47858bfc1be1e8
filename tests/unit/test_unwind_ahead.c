/* Frames of x86-64 code, from the instructions ahead. */
#include "tests/unit/support/unwinding.h"
#include "unwind/x86_ahead.h"

#define BASE 0x10000
#define CODE(bytes) bytes, sizeof(bytes) - 1

typedef struct {
	const char *name, *bytes;
	gsize size;
	const char *rule;
	guint64 exit;
} AheadCase;

static const AheadCase cases[] = {
	/* add $24,%rsp; pop %rbp; pop %rbx; ret */
	{"epilogue", CODE("\x48\x83\xc4\x18\x5d\x5b\xc3"), "r7+48 ra=cfa-8 fp=cfa-24", 0},
	/* push %rbp; mov %rsp,%rbp; and $-32,%rsp; call *%rax; leave; ret */
	{"prologue", CODE("\x55\x48\x89\xe5\x48\x83\xe4\xe0\xff\xd0\xc9\xc3"),
	 "r7+8 ra=cfa-8 fp=same", 0},
	/* call *%rax; mov %rbp,%rsp; pop %rbp; ret */
	{"frame-pointer", CODE("\xff\xd0\x48\x89\xec\x5d\xc3"), "r6+16 ra=cfa-8 fp=cfa-16", 0},
	/* 1: dec %rax; je 2f; jmp 1b; 2: xor %ebp,%ebp; ret */
	{"loop", CODE("\x48\xff\xc8\x74\x02\xeb\xf9\x31\xed\xc3"), "r7+8 ra=cfa-8 fp=lost", 0},
	/* jmp . */
	{"endless-loop", CODE("\xeb\xfe"), "none", 0},
	/* call abort; and the next function: push %rbx; pop %rbx; ret */
	{"call-that-never-returns", CODE("\xe8\x01\x01\0\0\x53\x5b\xc3"), "none", 0},
	/* mov %rbx,%rsp; ret */
	{"lost-stack-pointer", CODE("\x48\x89\xdc\xc3"), "none", 0},
	/* push %rax; ret */
	{"return-as-a-jump", CODE("\x50\xc3"), "none", 0},
	/* pop %rbx; movabs $0x500000,%r11; jmp *%r11 */
	{"far-tail-call", CODE("\x5b\x49\xbb\0\0\x50\0\0\0\0\0\x41\xff\xe3"),
	 "r7+16 ra=cfa-8 fp=same", 0x500000},
	/* movabs $0x500010,%r11; push %r11; lea -16(%r11),%r11; pop %rax; jmp *%r11 */
	{"far-jump-by-a-sum",
	 CODE("\x49\xbb\x10\0\x50\0\0\0\0\0\x41\x53\x4d\x8d\x5b\xf0\x58\x41\xff\xe3"),
	 "r7+8 ra=cfa-8 fp=same", 0x500000},
	/* jmp *%rax */
	{"computed-jump", CODE("\xff\xe0"), "none", 0},
};

static Cursor fetch(void *context, guint64 address)
{
	const AheadCase *each = context;

	return address - BASE < each->size
		       ? cursor_of(each->bytes + (address - BASE), each->size - (address - BASE))
		       : cursor_of(NULL, 0);
}

static void test_case(gconstpointer data)
{
	const AheadCase *each = data;
	X86Ahead ahead = x86_read_ahead(BASE, FALSE, fetch, (void *)each);
	g_autofree char *rule = rule_text(ahead.rule);

	g_assert_cmpstr(rule, ==, each->rule);
	g_assert_cmphex(ahead.exit, ==, each->exit);
}

static void test_calls_before_a_return_address(void)
{
	gint32 distance;

	g_assert_true(x86_ends_with_call((const guint8 *)"\x90\x90\x90\xe8\0\x01\0\0", &distance));
	g_assert_cmpint(distance, ==, 256);
	g_assert_true(
		x86_ends_with_call((const guint8 *)"\x90\x90\x90\x90\x41\xff\x53\x08", &distance));
	g_assert_cmpint(distance, ==, 0);
	g_assert_false(x86_ends_with_call((const guint8 *)"\x90\x90\x90\xe9\0\x01\0\0", &distance));
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	for (guint i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *path = g_strconcat("/unwind/ahead/", cases[i].name, NULL);

		g_test_add_data_func(path, &cases[i], test_case);
	}
	g_test_add_func("/unwind/ahead/calls", test_calls_before_a_return_address);
	return g_test_run();
}
