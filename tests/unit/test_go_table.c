/* Names and rules from Go's own table, in each way that a program can be built. */
#include "elf/go/function.h"
#include "elf/go/module.h"
#include "tests/unit/support/unwinding.h"

#define DEBIAN_GO "/usr/lib/go-1.19/bin/go"

typedef struct {
	const char *name, *go, *environment, *flags;
	gboolean hides_sections;
} Build;

static Specimen *build_shapes(const Build *build)
{
	g_autofree char *command = g_strdup_printf(
		"cd tests/workloads/goshapes; env -u GOROOT %s %s build -buildvcs=false %s -o \"$OUT\"",
		build->environment, build->go, build->flags);

	return specimen_build(build->go, command);
}

static Span find_function(const GoTable *table, const char *name)
{
	GoFunction function;

	for (guint32 i = 0; i < go_table_count(table); i++)
		if (go_table_get(table, i, &function) && g_str_equal(function.name, name))
			return function.span;
	g_error("no function %s", name);
}

static guint line_with(const char *comment)
{
	g_autofree char *source = NULL;
	guint line = 1;

	g_assert_true(g_file_get_contents("tests/workloads/goshapes/main.go", &source, NULL, NULL));
	for (const char *at = strstr(source, comment); at > source; at--)
		line += *at == '\n';
	return line;
}

/* Returns its address. */
static guint64 check_inlined_call(const GoTable *table, gboolean has_first_lines)
{
	Span outer = find_function(table, "main.outer");
	SourceFrame frames[GO_FRAMES_MAX];
	guint64 address = outer.start;

	while (go_table_frames(table, address, frames) == 1 && address < outer.end)
		address++;
	g_assert_cmpuint(go_table_frames(table, address, frames), ==, 2);
	g_assert_cmpstr(frames[0].name, ==, "main.inner");
	g_assert_cmpuint(frames[0].line, ==, line_with("inner's call"));
	g_assert_cmpstr(frames[1].name, ==, "main.outer");
	g_assert_cmpuint(frames[1].line, ==, line_with("outer's call"));
	/* Go 1.19 keeps no first lines. */
	g_assert_cmpuint(frames[0].start_line, ==, has_first_lines ? line_with("func inner") : 0);
	g_assert_cmpuint(frames[1].start_line, ==, has_first_lines ? line_with("func outer") : 0);
	g_assert_true(g_str_has_suffix(frames[1].file, "goshapes/main.go"));
	return address;
}

static void check_against_runtime(const GoTable *table, const char *program)
{
	const char *argv[] = {program, "frames", NULL};
	guint64 base = find_function(table, "main.leaf").start;
	g_autofree char *output = NULL;
	guint checked = 0, inlined = 0;

	g_assert_true(
		g_spawn_sync(NULL, (char **)argv, NULL, 0, NULL, NULL, &output, NULL, NULL, NULL));
	for (char *rest = output, *line; (line = strsep(&rest, "\n")) && *line; checked++) {
		g_auto(GStrv) fields = g_strsplit(line, "\t", -1);
		SourceFrame frames[GO_FRAMES_MAX];
		guint count =
			go_table_frames(table, base + g_ascii_strtoll(fields[0], NULL, 10), frames);

		g_assert_cmpuint(count, >, 0);
		/* The runtime leaves out a generic function's type arguments. */
		g_assert_cmpmem(frames[0].name, strcspn(frames[0].name, "["), fields[1],
				strcspn(fields[1], "["));
		g_assert_cmpstr(frames[0].file, ==, fields[2]);
		g_assert_cmpuint(frames[0].line, ==, g_ascii_strtoull(fields[3], NULL, 10));
		inlined += count > 1;
	}
	g_assert_cmpuint(checked, >, 3000);
	g_assert_cmpuint(inlined, >, 300);
}

static void check_rules(Specimen *specimen, const GoTable *table, guint64 inlined_call)
{
	const Cpu *cpu = cpu_of(specimen->image->machine);
	Span leaf = find_function(table, "main.leaf");
	Span systemstack = find_function(table, "runtime.systemstack");
	struct unwind_rule frameless = specimen_rule(specimen, leaf.start);
	struct unwind_rule framed = specimen_rule(specimen, inlined_call);
	guint by_frame_pointer = 0;

	g_assert_cmpint(frameless.cfa_offset, ==, cpu->has_link ? 0 : 8);
	g_assert_cmpint(frameless.ra_place, ==, cpu->has_link ? PLACE_SAME : PLACE_CFA);
	g_assert_cmpint(framed.cfa_offset, >, 8);
	g_assert_cmpint(framed.ra_operand, ==, cpu->has_link ? -framed.cfa_offset : -8);
	g_assert_cmpint(specimen_rule(specimen, find_function(table, "runtime.goexit").start).kind,
			==, RULE_ENTRY);
	g_assert_cmpint(specimen_rule(specimen, find_function(table, "runtime.mcall").end - 1).kind,
			==, RULE_ENTRY);
	g_assert_cmpint(
		specimen_rule(specimen, find_function(table, "runtime.sigtramp").start).kind, ==,
		RULE_CFA);
	for (guint64 address = systemstack.start; address < systemstack.end; address++)
		by_frame_pointer += specimen_rule(specimen, address).cfa_register == cpu->fp;
	g_assert_cmpint(by_frame_pointer > 0, ==, cpu != &cpu_ppc64le);
}

static gboolean has_first_lines(const Specimen *specimen)
{
	GoModule module;

	return go_module_find(specimen->image, &module) && module.format >= GO_1_20;
}

static void test_build(gconstpointer data)
{
	const Build *build = data;
	g_autoptr(Specimen) specimen = build_shapes(build);

	if (!specimen)
		return;
	if (build->hides_sections)
		specimen_hide_sections(specimen);
	g_autoptr(GoTable) table = go_table_new(specimen->image);

	g_assert_nonnull(table);
	g_assert_false(go_layout_is_unknown(specimen->image, table));
	check_rules(specimen, table, check_inlined_call(table, has_first_lines(specimen)));
	if (!strstr(build->environment, "GOARCH"))
		check_against_runtime(table, specimen->built);
}

static void test_other_files_have_no_table(void)
{
	g_autoptr(Specimen) self = specimen_open("/proc/self/exe");

	g_assert_null(go_table_new(self->image));
	specimen_hide_sections(self);
	g_assert_null(go_table_new(self->image));
}

#define EXTERNAL "-buildmode=pie -ldflags='-s -linkmode=external"

static const Build builds[] = {
	{"stripped", "go", "CGO_ENABLED=0", "-ldflags=-s", FALSE},
	{"no-section-headers", "go", "CGO_ENABLED=0", "-ldflags=-s", TRUE},
	{"pie", "go", "CGO_ENABLED=0", "-buildmode=pie -ldflags=-s", FALSE},
	{"cgo", "go", "", EXTERNAL "'", FALSE},
	{"cgo-lld", "go", "", EXTERNAL " -extldflags=-fuse-ld=lld'", FALSE},
	{"1.19", DEBIAN_GO, "CGO_ENABLED=0", "-ldflags=-s", FALSE},
};

/* Each of these compiles the standard library anew. `-m slow` runs them. */
static const Build slow_builds[] = {
	{"1.19-cgo-lld", DEBIAN_GO, "", EXTERNAL " -extldflags=-fuse-ld=lld'", FALSE},
	{"arm64", "go", "CGO_ENABLED=0 GOARCH=arm64", "-ldflags=-s", FALSE},
	{"ppc64le", "go", "CGO_ENABLED=0 GOARCH=ppc64le", "-ldflags=-s", FALSE},
};

static void add_builds(const Build *list, guint count)
{
	for (guint i = 0; i < count; i++) {
		g_autofree char *path = g_strconcat("/go/", list[i].name, NULL);

		g_test_add_data_func(path, &list[i], test_build);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	add_builds(builds, G_N_ELEMENTS(builds));
	if (g_test_slow())
		add_builds(slow_builds, G_N_ELEMENTS(slow_builds));
	g_test_add_func("/go/other-files-have-no-table", test_other_files_have_no_table);
	return g_test_run();
}
