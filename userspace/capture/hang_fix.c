#include "capture/hang_fix.h"

#include <bpf/bpf.h>
#include <stdio.h>

#include "base/fd.h"

#define CODE_BYTES 256
#define X86_CALL 0xe8

typedef struct {
	guint64 caller, caller_end, callee;
} Symbols;

static Symbols find_symbols(void)
{
	FILE *file = fopen("/proc/kallsyms", "re");
	g_autofree char *line = NULL;
	size_t capacity = 0;
	Symbols found = {0};

	while (file && getline(&line, &capacity, file) > 0) {
		guint64 address = g_ascii_strtoull(line, NULL, 16);

		if (found.caller && !found.caller_end && address > found.caller)
			found.caller_end = address;
		if (g_str_has_suffix(line, " copy_from_user_nofault\n"))
			found.caller = address;
		if (g_str_has_suffix(line, " nmi_uaccess_okay\n"))
			found.callee = address;
	}
	if (file)
		(void)fclose(file);
	return found;
}

/* Runs `bpf_probe_read_kernel(the map's value, CODE_BYTES, address)` once. */
static gboolean read_kernel(guint64 address, guint8 code[CODE_BYTES])
{
	g_auto(Fd) map = bpf_map_create(BPF_MAP_TYPE_ARRAY, "code", 4, CODE_BYTES, 1, NULL);
	const struct bpf_insn program[] = {
		{BPF_LD | BPF_DW, BPF_REG_1, BPF_PSEUDO_MAP_VALUE, 0, map},
		{0},
		{BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_2, 0, 0, CODE_BYTES},
		{BPF_LD | BPF_DW, BPF_REG_3, 0, 0, (gint32)address},
		{.imm = (gint32)(address >> 32)},
		{BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_probe_read_kernel},
		{BPF_JMP | BPF_EXIT, 0, 0, 0, 0},
	};
	g_auto(Fd) loaded = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "read_code", "Dual MIT/GPL",
					  program, G_N_ELEMENTS(program), NULL);
	LIBBPF_OPTS(bpf_test_run_opts, run);

	return loaded >= 0 && !bpf_prog_test_run_opts(loaded, &run) && !run.retval &&
	       !bpf_map_lookup_elem(map, &(guint32){0}, code);
}

gboolean hang_fix_is_present(void)
{
	Symbols symbols = find_symbols();
	guint8 code[CODE_BYTES];

	if (!symbols.caller_end || !symbols.callee || !read_kernel(symbols.caller, code))
		return FALSE;
	for (guint64 at = 0; at + 5 <= MIN(CODE_BYTES, symbols.caller_end - symbols.caller); at++) {
		gint32 distance;

		memcpy(&distance, code + at + 1, sizeof(distance));
		if (code[at] == X86_CALL && symbols.caller + at + 5 + distance == symbols.callee)
			return TRUE;
	}
	return FALSE;
}
