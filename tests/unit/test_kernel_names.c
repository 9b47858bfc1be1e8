/* Kernel names: the running kernel's against /proc/kallsyms, and made-up modules and programs. */
#include <glib/gstdio.h>

#include "base/clock.h"
#include "kernel/kallsyms.h"
#include "kernel/lookup.h"

/* Not canonical on any CPU, so never the kernel's. */
#define NOWHERE G_GUINT64_CONSTANT(0x8765432100000000)

static void test_both_ways_agree(void)
{
	g_autoptr(Kallsyms) table = kallsyms_read("/proc/kallsyms", "/proc/modules");
	KernelLookup *lookup = kernel_lookup_new();
	g_autoptr(KernelNames) names = kernel_names_new();
	g_autofree char *text = NULL;
	guint compared = 0, number = 0;

	if (!table || !lookup) {
		kernel_lookup_free(lookup);
		g_test_skip("needs root and Linux 5.13");
		return;
	}
	g_file_get_contents("/proc/kallsyms", &text, NULL, NULL);
	for (char *rest = text, *line; (line = strsep(&rest, "\n")) && *line;) {
		char *kind;
		guint64 address = strtoull(line, &kind, 16);
		KernelName listed, asked;

		if (g_str_equal(kind, " T schedule")) {
			asked = kernel_names_find(names, address + 4, 1);
			g_assert_cmpstr(asked.name, ==, "schedule");
			g_assert_cmpstr(asked.module, ==, "[kernel.kallsyms]");
		}
		/* Other tests load and unload BPF programs. */
		if (number++ % 37 || strchr(kind, '[') || !kallsyms_find(table, address, &listed) ||
		    strstr(kind, "__pfx_") || !kernel_lookup_find(lookup, address, &asked))
			continue;
		g_assert_cmpstr(asked.name, ==, listed.name);
		compared++;
	}
	g_assert_cmpuint(compared, >, 500);
	g_assert_cmpstr(kernel_names_find(names, NOWHERE, 1).name, ==, "[kernel]");
	g_assert_null(kernel_names_problem(names));
	kernel_lookup_free(lookup);
}

static void test_programs_over_time(void)
{
	g_autoptr(KernelNames) names = kernel_names_new();
	const struct {
		guint64 offset, time;
		const char *name;
	} cases[] = {
		{8, 5, "bpf_prog_early"},   {8, 15, "[kernel]"},	 {8, 25, "bpf_prog_first"},
		{99, 25, "bpf_prog_first"}, {100, 25, "[kernel]"},	 {8, 45, "[kernel]"},
		{70, 35, "[kernel]"},	    {70, 45, "bpf_prog_second"},
	};

	kernel_names_note(names, NOWHERE, 50, "bpf_prog_early", FALSE, 10);
	kernel_names_note(names, NOWHERE, 100, "bpf_prog_first", TRUE, 20);
	kernel_names_note(names, NOWHERE, 100, "bpf_prog_first", FALSE, 30);
	kernel_names_note(names, NOWHERE + 64, 100, "bpf_prog_second", TRUE, 40);
	for (gsize i = 0; i < G_N_ELEMENTS(cases); i++)
		g_assert_cmpstr(
			kernel_names_find(names, NOWHERE + cases[i].offset, cases[i].time).name, ==,
			cases[i].name);
	g_assert_cmpstr(kernel_names_find(names, NOWHERE + 70, 45).module, ==, "[bpf]");

	kernel_names_note(names, NOWHERE + 4096, 1, "bpf_prog_late", TRUE, 3600 * SECOND);
	g_assert_cmpstr(kernel_names_find(names, NOWHERE + 8, 25).name, ==, "[kernel]");
}

static char *name_at(const Kallsyms *table, guint64 address)
{
	KernelName name;

	return kallsyms_find(table, address, &name) ? g_strconcat(name.name, name.module, NULL)
						    : g_strdup("");
}

static void test_modules(void)
{
	g_autofree char *folder = g_dir_make_tmp("smolder-kallsyms-XXXXXX", NULL);
	g_autofree char *symbols = g_build_filename(folder, "kallsyms", NULL);
	g_autofree char *modules = g_build_filename(folder, "modules", NULL);
	const struct {
		guint64 address;
		const char *name;
	} cases[] = {
		{0xfff, ""},
		{0x1000, "first"},
		{0x10ff, "first"},
		{0x1100, "second"},
		{0x1200, ""},
		{0x9010, "read[ext4]"},
		{0x90ff, "read[ext4]"},
		{0x9100, ""},
		{0x8000, "mount[xfs]"},
		{0x8040, ""},
	};

	g_file_set_contents(
		symbols,
		"0000 A percpu\n1000 T first\n1000 t alias\n1100 t second\n1200 T _etext\n"
		"9000 t read\t[ext4]\n8040 d table\t[xfs]\n8000 t mount\t[xfs]\n",
		-1, NULL);
	g_file_set_contents(modules, "ext4 256 1 - Live 0x9000\nxfs 4096 0 - Live 0x8000\n", -1,
			    NULL);

	g_autoptr(Kallsyms) table = kallsyms_read(symbols, modules);

	for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *name = name_at(table, cases[i].address);

		g_assert_cmpstr(name, ==, cases[i].name);
	}
	g_file_set_contents(modules, "ext4 256 7 - Live 0x9000\nxfs 4096 0 - Live 0x8000\n", -1,
			    NULL);
	g_assert_false(kallsyms_is_stale(table, modules));
	g_file_set_contents(modules, "ext4 256 7 - Live 0x9000\n", -1, NULL);
	g_assert_true(kallsyms_is_stale(table, modules));

	g_file_set_contents(symbols, "0000 T first\n0000 t second\n", -1, NULL);
	g_assert_null(kallsyms_read(symbols, modules));
	g_assert_false(g_remove(symbols) || g_remove(modules) || g_remove(folder));
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/the-kernel-and-kallsyms-agree", test_both_ways_agree);
	g_test_add_func("/programs-have-the-name-of-their-time", test_programs_over_time);
	g_test_add_func("/modules-end-and-change", test_modules);
	return g_test_run();
}
