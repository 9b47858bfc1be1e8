/* The rules for small files whose every instruction is known. */
#include "tests/unit/support/unwinding.h"

#define X86_64 "x86_64-linux-gnu-gcc"
#define ARM64 "aarch64-linux-gnu-gcc"
#define PPC64LE "powerpc64le-linux-gnu-gcc"

/*
 * A line of the source that ends in `=> RULE` must get that rule. Such lines are labelled, with
 * local symbols of no type, which tell nothing about where functions start.
 */
static Specimen *assemble(const char *compiler, const char *flags, const char *source)
{
	g_auto(GStrv) lines = g_strsplit(source, "\n", -1);
	g_autoptr(GString) command = g_string_new(NULL);

	g_string_printf(command, "%s -nostdlib %s -o \"$OUT\" -x assembler - <<'END'\n", compiler,
			flags);
	for (int i = 0; lines[i]; i++)
		g_string_append_printf(
			command, "line%d: %.*s\n", i,
			(int)((strstr(lines[i], "=>") ?: strchr(lines[i], 0)) - lines[i]),
			lines[i]);
	g_string_append(command, "END");
	return specimen_build(compiler, command->str);
}

static guint64 line_address(const Specimen *specimen, int line)
{
	g_autofree char *label = g_strdup_printf("line%d", line);

	return specimen_symbol(specimen, label).start;
}

static void assert_rule(Specimen *specimen, guint64 address, const char *expected)
{
	g_autofree char *text = rule_text(specimen_rule(specimen, address));

	if (!g_str_equal(text, expected))
		g_error("at %#" G_GINT64_MODIFIER "x: %s, not %s", address, text, expected);
}

typedef struct {
	const char *name, *compiler, *flags, *source;
} Case;

static void test_case(gconstpointer data)
{
	const Case *test = data;
	g_autoptr(Specimen) specimen = assemble(test->compiler, test->flags, test->source);
	g_auto(GStrv) lines = g_strsplit(test->source, "\n", -1);

	for (int i = 0; specimen && lines[i]; i++)
		if (strstr(lines[i], "=> "))
			assert_rule(specimen, line_address(specimen, i),
				    strstr(lines[i], "=> ") + 3);
}

#define PUSHER \
	".cfi_startproc\n" \
	"push %rbp => r7+8 ra=cfa-8 fp=same\n" \
	".cfi_def_cfa_offset 4000; .cfi_offset rbp, -16; .cfi_remember_state\n" \
	"nop => r7+4000 ra=cfa-8 fp=cfa-16\n" \
	".cfi_def_cfa r11, 24; .cfi_restore rbp\n" \
	"nop => r11+24 ra=cfa-8 fp=same\n" \
	".cfi_restore_state\n" \
	"ret => r7+4000 ra=cfa-8 fp=cfa-16\n" \
	".cfi_endproc\n"

static const Case cases[] = {
	{"eh-frame", X86_64, "-shared", PUSHER},
	{"no-search-table", X86_64, "-shared -Wl,--no-eh-frame-hdr", PUSHER},
	{"debug-frame", X86_64, "-shared", ".cfi_sections .debug_frame\n" PUSHER},
	{"debug-frame-compressed", X86_64, "-shared -Wl,--compress-debug-sections=zlib",
	 ".cfi_sections .debug_frame\n.rept 50; .cfi_startproc; ret; .cfi_endproc; .endr\n" PUSHER},
	{"debug-frame-compressed-gnu", X86_64, "-shared -Wl,--compress-debug-sections=zlib-gnu",
	 ".cfi_sections .debug_frame\n.rept 50; .cfi_startproc; ret; .cfi_endproc; .endr\n" PUSHER},
	{"debug-frame-64-bit", X86_64, "-static -Wl,-e,0",
	 "f: nop => r7+8 ra=cfa-8 fp=same\n"
	 "ud2 => r7+72 ra=cfa-8 fp=same\n"
	 ".section .debug_frame\n"
	 ".long -1; .quad 1f - 0f; 0: .quad -1; .byte 4, 0, 8, 0, 1, 0x78, 16, 0xc, 7, 8, 0x90, 1; 1:\n"
	 ".long -1; .quad 1f - 0f; 0: .quad 0, f, 3; .byte 0x41, 0xe, 72; 1:\n"},
	{"several-segments", X86_64, "-shared -Wl,--section-start=.far=0x5000800",
	 PUSHER ".section .far, \"ax\"\n" PUSHER},
	{"across-chunks", X86_64, "-shared",
	 ".cfi_startproc; .cfi_def_cfa_offset 32; .skip 200000, 0x90\n"
	 "nop => r7+32 ra=cfa-8 fp=same\n"
	 ".cfi_endproc\n" PUSHER},
	{"expressions", X86_64, "-shared",
	 ".cfi_startproc; .cfi_escape 0xf, 6, 0x77, 0x98, 1, 6, 0x23, 8\n"
	 "nop => *(r7+152)+8 ra=cfa-8 fp=same\n"
	 ".cfi_escape 0xf, 3, 0x76, 0x78, 6, 0x10, 6, 2, 0x76, 0\n"
	 "nop => *(r6-8)+0 ra=cfa-8 fp=fp+0\n"
	 ".cfi_escape 0xf, 5, 0x77, 8, 0x79, 0, 0x22\n"
	 "nop => complex\n"
	 ".cfi_def_cfa rsp, 0; .cfi_restore rbp; .cfi_register rip, rdi\n"
	 "nop => r7+0 ra=r5 fp=same\n"
	 ".cfi_register rsp, r8\n"
	 "nop => complex\n"
	 ".cfi_undefined rip\n"
	 "ret => entry\n"
	 ".cfi_endproc"},
	{"signal-trampoline", X86_64, "-shared",
	 "nop => signal\nmov $15, %rax => signal\nsyscall => signal\nnop => signal\n"
	 ".cfi_startproc; .cfi_signal_frame; .cfi_offset %rax, -16\n"
	 "ret => complex\n"
	 ".cfi_endproc"},
	{"stack-switch-marked-as-a-signal-frame", X86_64, "-shared",
	 ".cfi_startproc; .cfi_signal_frame\n"
	 "nop => r7+8 ra=cfa-8 fp=same\n"
	 ".cfi_escape 0x0f, 8, 0x77, 56, 0x06, 0x23, 0, 0x06, 0x23, 16\n"
	 "ret => **(r7+56)+16 ra=cfa-8 fp=same\n"
	 ".cfi_endproc"},
	{"fiber-base-of-boost", X86_64, "-shared",
	 "call 1f\nret\n1: ret => r7+8 ra=cfa-8 fp=same\n"
	 "push %rbp\n.byte 0xff\n.byte 0xe3 => entry\n"
	 "xor %rdi, %rdi => entry\ncall _exit@PLT => entry\nhlt => entry"},
	{"entry-code", X86_64, "-shared -Wl,-e,start",
	 ".globl start; start: mov %rsp, %rdi => entry\n"
	 "call 1f => entry\n"
	 "jmp *%r12 => entry\n"
	 "1: ret => r7+8 ra=cfa-8 fp=same"},
	{"entry-point-of-a-library", X86_64, "-shared -Wl,-e,start",
	 ".globl start; start: inc %eax => r7+8 ra=cfa-8 fp=same\nret"},
	{"clone", X86_64, "-shared",
	 "mov $56, %eax\n"
	 "syscall => r7+8 ra=cfa-8 fp=same\n"
	 "test %eax, %eax => complex\n"
	 "jnz 1f => complex\n"
	 "xor %ebp, %ebp => entry\n"
	 "call *%r9 => entry\n"
	 "hlt\n"
	 "1: ret => r7+8 ra=cfa-8 fp=same"},
	{"vfork-with-no-cfi", X86_64, "-shared",
	 "pop %rdx => r7+8 ra=cfa-8 fp=same\n"
	 "syscall => r7+0 ra=r1 fp=same\n"
	 "push %rdx\n"
	 "ret => r7+8 ra=cfa-8 fp=same"},
	{"uncertain-code", X86_64, "-shared",
	 "add $24, %rsp => none\n"
	 "ret => none\n"
	 "1: push %rax => none\n"
	 "jnz 1b => none\n"
	 "ret\n"
	 "inc %rax => none\n"
	 "jmp *%rax => none"},
	{"call-that-never-returns", X86_64, "-shared",
	 "push %rbx\n"
	 "call *%rax => r7+16 ra=cfa-8 fp=same\n"
	 ".p2align 4\n"
	 "inc %rax => r7+8 ra=cfa-8 fp=same\n"
	 "ret"},
	{"arm64", ARM64, "-shared",
	 ".cfi_startproc\n"
	 "paciasp => r31+0 ra=same fp=same\n"
	 ".cfi_negate_ra_state\n"
	 "stp x29, x30, [sp, -32]! => r31+0 ra=same fp=same\n"
	 ".cfi_def_cfa_offset 32; .cfi_offset 29, -32; .cfi_offset 30, -24\n"
	 "ret => r31+32 ra=cfa-24 fp=cfa-32\n"
	 ".cfi_endproc\n"
	 "nop => signal\nmov x8, 139 => signal\nsvc 0 => signal\n"
	 "add x0, x0, 1 => none"},
	{"ppc64le", PPC64LE, "-shared",
	 ".cfi_startproc\n"
	 "mflr 0 => r1+0 ra=same fp=same\n"
	 ".cfi_register 65, 0\n"
	 "std 0, 16(1) => r1+0 ra=r0 fp=same\n"
	 ".cfi_offset 65, 16; .cfi_def_cfa_offset 32\n"
	 "blr => r1+32 ra=cfa+16 fp=same\n"
	 ".cfi_endproc\n"
	 "std 2, 24(1) => r1+0 ra=same fp=same\n"
	 "ld 12, 8(2); mtctr 12\n"
	 "bctr => r1+0 ra=same fp=same\n"
	 "bctrl => signal\naddi 1, 1, 128 => signal\nli 0, 172 => signal\nsc => signal"},
};

static void test_arm64_plt(void)
{
	g_autoptr(Specimen) libc = specimen_open("/usr/aarch64-linux-gnu/lib/libc.so.6");

	if (!libc)
		return;
	Span plt = specimen_section(libc, ".plt");

	assert_rule(libc, plt.start, "r31+0 ra=same fp=same");
	assert_rule(libc, plt.start + 4, "r31+16 ra=same fp=same");
	for (guint64 address = plt.start + 32; address < plt.end; address += 4)
		assert_rule(libc, address, "r31+0 ra=same fp=same");
}

static void test_32_bit_file_has_no_rules(void)
{
	g_autoptr(Specimen) specimen =
		assemble(X86_64, "-m32 -shared", ".cfi_startproc; ret; .cfi_endproc");

	if (!specimen)
		return;
	RuleChunk chunk = unwind_table_chunk(specimen->table, 0);

	g_assert_cmpuint(chunk.rule_count, ==, 1);
	g_assert_cmpint(chunk.rules[0].kind, ==, RULE_NONE);
}

static void test_glibc_clone(gconstpointer path)
{
	g_autoptr(Specimen) libc = specimen_open(path);
	guint kinds = 0;

	if (!libc)
		return;
	Span clone = specimen_symbol(libc, "clone");

	for (guint64 address = clone.start; address < clone.end; address++)
		kinds |= 1U << specimen_rule(libc, address).kind;
	g_assert_true(kinds >> RULE_CFA & kinds >> RULE_COMPLEX & 1);
	g_assert_true(kinds >> RULE_ENTRY & 1 ||
		      specimen_rule(libc, clone.end + 8).kind == RULE_ENTRY);
}

static void test_loader_entry(gconstpointer path)
{
	g_autoptr(Specimen) loader = specimen_open(path);

	for (guint i = 0; loader && i < (loader->image->machine == EM_PPC64 ? 160 : 48); i++)
		assert_rule(loader, loader->image->entry + i, "entry");
}

static void test_no_section_headers(void)
{
	g_autoptr(Specimen) specimen =
		assemble(X86_64, "-shared", PUSHER "push %rbx\npop %rbx\nret");

	if (!specimen)
		return;
	guint64 described = line_address(specimen, 3), bare = line_address(specimen, 10);

	specimen_hide_sections(specimen);
	assert_rule(specimen, described, "r7+4000 ra=cfa-8 fp=cfa-16");
	assert_rule(specimen, bare, "r7+16 ra=cfa-8 fp=same");
}

static void test_separate_debug_file(void)
{
	g_autoptr(Specimen) debug =
		assemble(X86_64, "-shared", ".cfi_sections .debug_frame\n" PUSHER);

	if (!debug)
		return;
	g_autofree char *strip = g_strdup_printf("strip -o \"$OUT\" '%s'", debug->built);
	g_autoptr(Specimen) stripped = specimen_build("strip", strip);
	g_autoptr(UnwindTable) table = unwind_table_new(stripped->image, debug->image);
	guint64 address = line_address(debug, 4);
	RuleChunk chunk = unwind_table_chunk(table, 0);

	assert_rule(stripped, address, "none");
	g_assert_cmpint(chunk_rule(&chunk, specimen_offset(stripped, address)).cfa_offset, ==,
			4000);
}

static void test_function_bounds(void)
{
	g_autoptr(Specimen) specimen =
		assemble(X86_64, "-shared",
			 PUSHER "push %rbx; pop %rbx; ret\nnop\nret\npop %rbx; pop %rbx; ret");
	guint64 start, end;

	if (!specimen)
		return;
	guint64 first = line_address(specimen, 1), offset = specimen_offset(specimen, first);

	g_assert_true(unwind_table_function(specimen->table, offset + 3, &start, &end));
	g_assert_cmphex(start, ==, first);
	g_assert_cmphex(end, ==, first + 4);
	/* Then come two functions with no entry, padding between them, and code that makes no
	 * sense. */
	g_assert_true(unwind_table_function(specimen->table, offset + 6, &start, &end));
	g_assert_cmphex(start, ==, first + 4);
	g_assert_cmphex(end, ==, first + 7);
	g_assert_true(unwind_table_function(specimen->table, offset + 8, &start, &end));
	g_assert_cmphex(start, ==, first + 8);
	g_assert_false(unwind_table_function(specimen->table, offset + 10, &start, &end));
}

static void test_raw_entries(void)
{
	g_autoptr(Specimen) specimen = assemble(X86_64, "-shared", PUSHER);

	if (!specimen)
		return;
	Span frames = specimen_section(specimen, ".eh_frame");
	guint64 moved = 0x7f0000000000;
	g_autoptr(UnwindTable) table = unwind_table_new_raw(
		EM_X86_64, image_at(specimen->image, frames.start).at, frames.end - frames.start,
		frames.start + moved, line_address(specimen, 1) + moved, 8);
	RuleChunk chunk = unwind_table_chunk(table, 0);

	g_assert_cmpint(chunk_rule(&chunk, 1).cfa_offset, ==, 4000);
	g_assert_cmpint(chunk_rule(&chunk, 4).kind, ==, RULE_NONE);
}

/* Steps the row of a case's line. */
static CfiStep step_line(const Specimen *specimen, int line, CfiRegisters *registers)
{
	g_autofree CfiRow *row = unwind_table_row(
		specimen->table, specimen_offset(specimen, line_address(specimen, line)));
	g_autofree CfiRow *copy = cfi_row_new(row, cfi_row_size(row));

	g_assert_null(cfi_row_new(row, cfi_row_size(row) - 1));
	return cfi_row_step(copy, registers, made_up_read, NULL);
}

static void test_new_thread_is_an_entry(void)
{
	g_autoptr(Specimen) specimen = assemble(
		X86_64, "-shared",
		"mov $435, %eax; syscall\ntest %rax, %rax; jz 1f; ret; 1: xor %ebp, %ebp; hlt");
	CfiRegisters parent = made_up_registers(0), child = parent;

	if (!specimen)
		return;
	child.value[0] = 0;
	g_assert_cmpint(step_line(specimen, 1, &child), ==, CFI_ENTRY);
	g_assert_cmpint(step_line(specimen, 1, &parent), ==, CFI_CALLER);
	g_assert_cmphex(parent.pc, ==, made_up_word(child.value[7]));
}

static void test_full_rows(void)
{
	g_autoptr(Specimen) specimen = assemble(
		X86_64, "-shared",
		/* rbx + (3 < 5 ? -(7 - 23) : 0), by way of swap, bra and skip */
		".cfi_startproc; .cfi_escape 0xf, 18, 0x73, 0, 0x33, 0x35, 0x2d, 0x28, 4, 0, 0x30, "
		"0x2f, 5, 0, 0x47, 0x37, 0x16, 0x1c, 0x1f, 0x22\n"
		"nop; .cfi_escape 0xf, 3, 0x2f, 0xfd, 0xff\n" /* an endless loop */
		"nop; .cfi_escape 0xf, 3, 0x31, 0x30, 0x1b\n" /* 1 / 0 */
		"nop; .cfi_def_cfa rax, 8\n"
		"ret; .cfi_endproc");
	const CfiRegisters before = made_up_registers(0);
	CfiRegisters registers = before;

	if (!specimen)
		return;
	g_assert_cmpint(step_line(specimen, 2, &registers), ==, CFI_FAILED);
	g_assert_cmpint(step_line(specimen, 3, &registers), ==, CFI_FAILED);
	g_assert_cmpint(step_line(specimen, 1, &registers), ==, CFI_CALLER);
	g_assert_cmphex(registers.value[7], ==, before.value[3] + 16);
	/* Only rbx, rbp, rsp and r12 to r15 outlast a call, so rax can no longer give a CFA. */
	g_assert_cmphex(registers.known, ==, 0xf0c8);
	g_assert_cmpint(step_line(specimen, 4, &registers), ==, CFI_FAILED);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	for (guint i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *path = g_strconcat("/unwind/rules/", cases[i].name, NULL);

		g_test_add_data_func(path, &cases[i], test_case);
	}
	g_test_add_func("/unwind/arm64-plt", test_arm64_plt);
	g_test_add_data_func("/unwind/loader-entry/x86-64", "/lib64/ld-linux-x86-64.so.2",
			     test_loader_entry);
	g_test_add_data_func("/unwind/loader-entry/arm64",
			     "/usr/aarch64-linux-gnu/lib/ld-linux-aarch64.so.1", test_loader_entry);
	g_test_add_data_func("/unwind/loader-entry/ppc64le",
			     "/usr/powerpc64le-linux-gnu/lib/ld64.so.2", test_loader_entry);
	g_test_add_data_func("/unwind/glibc-clone/x86-64", "/usr/lib/x86_64-linux-gnu/libc.so.6",
			     test_glibc_clone);
	g_test_add_data_func("/unwind/glibc-clone/arm64", "/usr/aarch64-linux-gnu/lib/libc.so.6",
			     test_glibc_clone);
	g_test_add_data_func("/unwind/glibc-clone/ppc64le",
			     "/usr/powerpc64le-linux-gnu/lib/libc.so.6", test_glibc_clone);
	g_test_add_func("/unwind/32-bit-file-has-no-rules", test_32_bit_file_has_no_rules);
	g_test_add_func("/unwind/no-section-headers", test_no_section_headers);
	g_test_add_func("/unwind/separate-debug-file", test_separate_debug_file);
	g_test_add_func("/unwind/function-bounds", test_function_bounds);
	g_test_add_func("/unwind/raw-entries", test_raw_entries);
	g_test_add_func("/unwind/new-thread-is-an-entry", test_new_thread_is_an_entry);
	g_test_add_func("/unwind/full-rows", test_full_rows);
	return g_test_run();
}
