/*
 * Runs a program one instruction at a time, from the loader's first to the last, and notes every
 * call. At each instruction, the rule must lead to the frame that made the latest open call.
 */
#include "tests/unit/support/unwinding.h"

#ifdef __x86_64__

#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "unwind/x86_decode.h"

typedef struct {
	Span span;
	guint64 offset;
	Specimen *specimen; /* NULL for the vDSO */
} Mapped;

typedef struct {
	pid_t pid;
	GArray *mappings;
	GArray *calls; /* the registers that each open call will return with */
	guint checked;
} Tracee;

static gboolean read_word(void *context, guint64 address, guint64 *word)
{
	const Tracee *tracee = context;

	errno = 0;
	*word = ptrace(PTRACE_PEEKDATA, tracee->pid, address, NULL);
	return errno == 0;
}

static guint64 word_at(Tracee *tracee, guint64 address)
{
	guint64 word;

	read_word(tracee, address, &word);
	return word;
}

static CfiRegisters read_registers(const Tracee *tracee)
{
	struct user_regs_struct r;

	g_assert_cmpint(ptrace(PTRACE_GETREGS, tracee->pid, NULL, &r), ==, 0);
	return (CfiRegisters){
		.value = {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10,
			  r.r11, r.r12, r.r13, r.r14, r.r15},
		.known = 0xffff,
		.pc = r.rip,
	};
}

static Mapped find_mapping(Tracee *tracee, guint64 address)
{
	g_autofree char *path = NULL, *text = NULL;

	for (guint i = 0; i < tracee->mappings->len; i++)
		if (span_has(g_array_index(tracee->mappings, Mapped, i).span, address))
			return g_array_index(tracee->mappings, Mapped, i);
	path = g_strdup_printf("/proc/%d/maps", tracee->pid);
	g_assert_true(g_file_get_contents(path, &text, NULL, NULL));
	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);

	for (char **line = lines; **line; line++) {
		char *at = *line;
		Mapped mapped = {.span.start = g_ascii_strtoull(at, &at, 16)};

		mapped.span.end = g_ascii_strtoull(at + 1, &at, 16);
		mapped.offset = g_ascii_strtoull(at + strlen(" r-xp "), &at, 16);
		if (!span_has(mapped.span, address))
			continue;
		mapped.specimen = strchr(at, '/') ? specimen_open(strchr(at, '/')) : NULL;
		g_array_append_val(tracee->mappings, mapped);
		return mapped;
	}
	g_error("nothing is mapped at the PC");
}

static guint64 recover(Tracee *tracee, const CfiRegisters *now, guint64 cfa, enum rule_place place,
		       int operand)
{
	if (place == PLACE_SAME || place == PLACE_REGISTER)
		return now->value[place == PLACE_SAME ? X86_RBP : operand];
	return word_at(tracee, (place == PLACE_CFA ? cfa : now->value[X86_RBP]) + operand);
}

static CfiRegisters step_by_rule(Tracee *tracee, const CfiRegisters *now, struct unwind_rule rule)
{
	guint64 cfa = now->value[rule.cfa_register] + rule.cfa_offset;

	if (rule.kind == RULE_CFA_LOADED)
		cfa = word_at(tracee, cfa) + rule.cfa_addend;
	if (rule.kind == RULE_PLT && (int)(now->pc & 15) >= rule.cfa_addend)
		cfa += 8;
	return (CfiRegisters){
		.value[X86_RSP] = cfa,
		.value[X86_RBP] = recover(tracee, now, cfa, rule.fp_place, rule.fp_operand),
		.pc = recover(tracee, now, cfa, rule.ra_place, rule.ra_operand),
	};
}

static gboolean leads_to_caller(Tracee *tracee, Specimen *specimen, guint64 address,
				const CfiRegisters *now)
{
	struct unwind_rule rule = specimen_rule(specimen, address);
	CfiRegisters found = *now;

	if (tracee->calls->len == 0 || rule.kind == RULE_ENTRY)
		return tracee->calls->len == 0 && rule.kind == RULE_ENTRY;
	if (rule.kind == RULE_COMPLEX) {
		g_autofree CfiRow *row = specimen_row(specimen, address);

		cfi_row_step(row, &found, read_word, tracee);
	} else {
		found = step_by_rule(tracee, now, rule);
	}
	const CfiRegisters *caller =
		&g_array_index(tracee->calls, CfiRegisters, tracee->calls->len - 1);

	return found.pc == caller->pc && found.value[X86_RSP] == caller->value[X86_RSP] &&
	       found.value[X86_RBP] == caller->value[X86_RBP];
}

static void check(Tracee *tracee, const CfiRegisters *now)
{
	Mapped mapped = find_mapping(tracee, now->pc);

	if (!mapped.specimen)
		return;
	guint64 offset = now->pc - mapped.span.start + mapped.offset;
	const Segment *segment = image_code_segment(mapped.specimen->image, offset);
	guint64 address = segment_address(segment, offset);

	tracee->checked++;
	if (!leads_to_caller(tracee, mapped.specimen, address, now)) {
		g_autofree char *text = rule_text(specimen_rule(mapped.specimen, address));

		g_test_fail_printf("\"%s\" is wrong at %#lx, in the file with entry point %#lx",
				   text, address, mapped.specimen->image->entry);
		g_test_message("\"%s\" is wrong at %#lx (%#lx)", text, address, now->pc);
	}
}

/* A call pushes the address of the next instruction and goes elsewhere. */
static void note_call_or_return(Tracee *tracee, const CfiRegisters *before, const CfiRegisters *now)
{
	guint64 sp = now->value[X86_RSP];
	guint open = tracee->calls->len;

	if (open > 0 && now->pc == g_array_index(tracee->calls, CfiRegisters, open - 1).pc &&
	    sp == g_array_index(tracee->calls, CfiRegisters, open - 1).value[X86_RSP]) {
		g_array_set_size(tracee->calls, open - 1);
	} else if (sp == before->value[X86_RSP] - 8) {
		CfiRegisters caller = *before;

		caller.pc = word_at(tracee, sp);
		if (caller.pc - before->pc - 2 < 8 &&
		    now->pc - before->pc >= caller.pc - before->pc)
			g_array_append_val(tracee->calls, caller);
	}
}

static void trace_me(void *unused G_GNUC_UNUSED)
{
	ptrace(PTRACE_TRACEME, 0, NULL, NULL);
}

/* Lets the loader do its work at full speed, up to the program's own entry. */
static void run_to_entry(const Tracee *tracee)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/auxv", tracee->pid);
	g_autofree Elf64_auxv_t *vector = NULL;
	const Elf64_auxv_t *item;
	struct user_regs_struct registers;

	g_assert_true(g_file_get_contents(path, (char **)&vector, NULL, NULL));
	for (item = vector; item->a_type != AT_ENTRY; item++)
		;
	guint64 entry = item->a_un.a_val, word = ptrace(PTRACE_PEEKTEXT, tracee->pid, entry, NULL);

	ptrace(PTRACE_POKETEXT, tracee->pid, entry, 0xccUL);
	ptrace(PTRACE_CONT, tracee->pid, NULL, NULL);
	waitpid(tracee->pid, NULL, 0);
	ptrace(PTRACE_POKETEXT, tracee->pid, entry, word);
	ptrace(PTRACE_GETREGS, tracee->pid, NULL, &registers);
	registers.rip = entry;
	ptrace(PTRACE_SETREGS, tracee->pid, NULL, &registers);
}

static void step_through(const char *program, gboolean with_loader)
{
	const char *argv[] = {program, "tour", NULL};
	g_autoptr(GArray) mappings = g_array_new(FALSE, FALSE, sizeof(Mapped));
	g_autoptr(GArray) calls = g_array_new(FALSE, FALSE, sizeof(CfiRegisters));
	Tracee tracee = {.mappings = mappings, .calls = calls};
	CfiRegisters before = {0};
	int status;

	g_assert_true(g_spawn_async(NULL, (char **)argv, (char *[]){NULL},
				    G_SPAWN_DO_NOT_REAP_CHILD, trace_me, NULL, &tracee.pid, NULL));
	waitpid(tracee.pid, &status, 0);
	if (!with_loader)
		run_to_entry(&tracee);
	while (WIFSTOPPED(status)) {
		CfiRegisters now = read_registers(&tracee);

		note_call_or_return(&tracee, &before, &now);
		check(&tracee, &now);
		before = now;
		ptrace(PTRACE_SINGLESTEP, tracee.pid, NULL, NULL);
		g_assert_cmpint(waitpid(tracee.pid, &status, 0), ==, tracee.pid);
	}
	g_assert_cmpint(status, ==, 0);
	g_assert_cmpuint(tracee.checked, >, 500);
	for (guint i = 0; i < mappings->len; i++)
		g_clear_pointer(&g_array_index(mappings, Mapped, i).specimen, specimen_free);
}

typedef struct {
	const char *name, *tool, *command;
} Build;

#define NO_CFI " -fno-asynchronous-unwind-tables -fno-unwind-tables"

static const Build builds[] = {
	{"bfd", "gcc", "gcc -O2 -Wl,-z,lazy"},
	{"lld", "ld.lld", "gcc -O2 -fuse-ld=lld -Wl,-z,lazy"},
	{"mold", "mold", "gcc -O2 -fuse-ld=mold -Wl,-z,lazy"},
	{"lld-ibt", "ld.lld", "clang -O2 -fuse-ld=lld -fcf-protection -Wl,-z,lazy,-z,force-ibt"},
	{"static", "gcc", "gcc -O2 -static"},
	{"musl", "musl-gcc", "musl-gcc -O2 -static"},
	{"debug-frame", "gcc", "gcc -O2 -static -g -gz" NO_CFI},
	{"no-cfi", "gcc", "gcc -O2 -static -s -DWITHOUT_CFI" NO_CFI},
	{"no-cfi-frame-pointers", "gcc", "gcc -O0 -static -s -DWITHOUT_CFI" NO_CFI},
	{"no-cfi-clang", "clang", "clang -O2 -static -s -DWITHOUT_CFI" NO_CFI},
};

static void test_build(gconstpointer data)
{
	const Build *build = data;
	g_autofree char *command = g_strconcat(
		build->command,
		" -o \"$OUT\" tests/workloads/shapes.c tests/workloads/shapes_x86_64.S 2>/dev/null",
		NULL);
	g_autoptr(Specimen) specimen = specimen_build(build->tool, command);

	if (specimen)
		step_through(specimen->built, build == &builds[0]);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	for (guint i = 0; i < G_N_ELEMENTS(builds); i++) {
		g_autofree char *path = g_strconcat("/unwind/stepping/", builds[i].name, NULL);

		g_test_add_data_func(path, &builds[i], test_build);
	}
	return g_test_run();
}

#else

static void test_stepping(void)
{
	g_test_skip("this steps x86-64 code");
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/unwind/stepping", test_stepping);
	return g_test_run();
}

#endif
