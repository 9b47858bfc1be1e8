/* The size of a frame of .NET's on x86-64, at every instruction of some code. */
#include "runtime/dotnet/x86_64_frame.h"

#define BASE 0x10000
#define NO_WAY_OUT 1

typedef struct {
	const char *bytes;
	gsize length;
	guint32 frame_size;
} Instruction;

#define AT(frame_size, bytes) \
	{ \
		bytes, sizeof(bytes) - 1, frame_size \
	}

static gboolean read_page(const void *page, guint64 address, void *buffer, gsize size)
{
	if (address < BASE || address + size > BASE + MEMORY_PAGE)
		return FALSE;
	memcpy(buffer, (const guint8 *)page + (address - BASE), size);
	return TRUE;
}

static void assert_sizes(const Instruction *code, guint count)
{
	guint8 page[MEMORY_PAGE] = {0};
	Memory memory = {read_page, page, NULL};

	for (gsize i = 0, at = 0; i < count; at += code[i++].length)
		memcpy(page + at, code[i].bytes, code[i].length);
	for (gsize i = 0, at = 0; i < count; at += code[i++].length)
		g_assert_cmpuint(dotnet_frame_size(&memory, BASE + at, FALSE, NO_WAY_OUT), ==,
				 code[i].frame_size);
}

static void test_a_stub_that_saves_a_register(void)
{
	static const Instruction code[] = {
		AT(8, "\x52"),		    /* push %rdx */
		AT(16, "\x48\x8b\x17"),	    /* mov (%rdi),%rdx */
		AT(16, "\x48\x8b\x42\x08"), /* mov 8(%rdx),%rax */
		AT(16, "\x5a"),		    /* pop %rdx */
		AT(NO_WAY_OUT, "\xff\xe0"), /* jmp *%rax */
	};

	assert_sizes(code, G_N_ELEMENTS(code));
}

static void test_an_import_thunk(void)
{
	static const Instruction code[] = {
		AT(8, "\x33\xc0"),	      /* xor %eax,%eax */
		AT(8, "\x6a\x03"),	      /* push $3 */
		AT(16, "\xff\x35\0\x01\0\0"), /* push 256(%rip) */
		AT(24, "\xff\x25\0\x02\0\0"), /* jmp *512(%rip) */
	};

	assert_sizes(code, G_N_ELEMENTS(code));
}

static void test_a_tail_call(void)
{
	static const Instruction code[] = {
		AT(32, "\x48\x83\xc4\x18"), /* add $24,%rsp */
		AT(8, "\x48\xff\xe0"),	    /* rex.W jmp *%rax */
	};

	assert_sizes(code, G_N_ELEMENTS(code));
}

static void test_a_computed_jump_is_no_tail_call(void)
{
	static const Instruction code[] = {
		AT(16, "\x77\x05"),		/* ja 1f */
		AT(NO_WAY_OUT, "\x48\x01\xc8"), /* add %rcx,%rax */
		AT(NO_WAY_OUT, "\xff\xe0"),	/* jmp *%rax */
		AT(16, "\x5b"),			/* 1: pop %rbx */
		AT(8, "\xc3"),			/* ret */
	};

	assert_sizes(code, G_N_ELEMENTS(code));
}

static void test_a_switch_leads_to_its_first_case(void)
{
	static const Instruction code[] = {
		AT(8, "\x53"),				/* push %rbx */
		AT(16, "\x4c\x8d\x1d\x14\0\0\0"),	/* 1: lea 3f(%rip),%r11 */
		AT(16, "\x45\x8b\x1c\xbb"),		/* mov (%r11,%rdi,4),%r11d */
		AT(16, "\x48\x8d\x05\xee\xff\xff\xff"), /* lea 1b(%rip),%rax */
		AT(16, "\x4c\x03\xd8"),			/* add %rax,%r11 */
		AT(16, "\x41\xff\xe3"),			/* jmp *%r11 */
		AT(NO_WAY_OUT, "\xcc"),			/* int3 */
		AT(16, "\x5b"),				/* 2: pop %rbx */
		AT(8, "\xc3"),				/* ret */
		AT(NO_WAY_OUT, "\x19\0\0\0"),		/* 3: .long 2b - 1b */
	};

	assert_sizes(code, G_N_ELEMENTS(code));
}

static void test_a_call_with_an_unaligned_stack(void)
{
	static const Instruction code[] = {
		AT(8, "\x41\x57"),  /* push %r15 */
		AT(16, "\x53"),	    /* push %rbx */
		AT(24, "\xff\xd0"), /* call *%rax */
		AT(24, "\x5b"),	    /* pop %rbx */
		AT(16, "\x41\x5f"), /* pop %r15 */
		AT(8, "\xc3"),	    /* ret */
	};

	assert_sizes(code, G_N_ELEMENTS(code));
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/dotnet/frame/stub", test_a_stub_that_saves_a_register);
	g_test_add_func("/dotnet/frame/import-thunk", test_an_import_thunk);
	g_test_add_func("/dotnet/frame/tail-call", test_a_tail_call);
	g_test_add_func("/dotnet/frame/computed-jump", test_a_computed_jump_is_no_tail_call);
	g_test_add_func("/dotnet/frame/switch", test_a_switch_leads_to_its_first_case);
	g_test_add_func("/dotnet/frame/unaligned-call", test_a_call_with_an_unaligned_stack);
	return g_test_run();
}
