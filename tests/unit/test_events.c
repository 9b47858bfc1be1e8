/* The names of events, the precision probe against a scripted kernel, and multiplexing. */
#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "capture/event_spec.h"
#include "capture/hybrid.h"
#include "capture/multiplex.h"
#include "capture/precision.h"
#include "unwind/x86_probe_point.h"

static EventSpec *parse(const char *name)
{
	g_autoptr(GError) error = NULL;
	EventSpec *spec = event_spec_parse(name, &error);

	g_assert_no_error(error);
	return spec;
}

static void test_perf_names_give_the_kernels_numbers(void)
{
	static const struct {
		const char *given, *name, *type;
		guint32 perf_type;
		guint64 config;
	} cases[] = {
		{"cpu-clock", "cpu-clock", "cpu", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK},
		{"CPU-Cycles:pp", "cycles:pp", "cycles", PERF_TYPE_HARDWARE, 0},
		{"faults:u", "page-faults:u", "page_faults_user", PERF_TYPE_SOFTWARE, 2},
		{"ref-cycles", "ref-cycles", "ref_cycles", PERF_TYPE_HARDWARE, 9},
		{"branch-misses", "branch-misses", "branch_misses", PERF_TYPE_HARDWARE, 5},
		{"r01c2:k", "r01c2:k", "r01c2_kernel", PERF_TYPE_RAW, 0x1c2},
		{"llc-store-misses", "LLC-store-misses", "LLC_store_misses", PERF_TYPE_HW_CACHE,
		 PERF_COUNT_HW_CACHE_LL | PERF_COUNT_HW_CACHE_OP_WRITE << 8 |
			 PERF_COUNT_HW_CACHE_RESULT_MISS << 16},
		{"dTLB-loads", "dTLB-loads", "dTLB_loads", PERF_TYPE_HW_CACHE,
		 PERF_COUNT_HW_CACHE_DTLB},
	};

	for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(EventSpec) spec = parse(cases[i].given);

		g_assert_cmpstr(spec->name, ==, cases[i].name);
		g_assert_cmpstr(spec->type, ==, cases[i].type);
		g_assert_cmpuint(spec->perf_type, ==, cases[i].perf_type);
		g_assert_cmphex(spec->config, ==, cases[i].config);
	}
}

static void test_a_probes_path_may_hold_colons(void)
{
	g_autoptr(EventSpec) uprobe = parse("uprobe:/opt/a:b/app:main.run");
	g_autoptr(EventSpec) usdt = parse("usdt:/opt/a:b/app:shop:sale");
	g_autoptr(EventSpec) full = parse("tracepoint:sched:sched_switch");
	g_autoptr(EventSpec) brief = parse("tracepoint:sched_switch");

	g_assert_cmpstr(uprobe->file, ==, "/opt/a:b/app");
	g_assert_cmpstr(uprobe->point, ==, "main.run");
	g_assert_cmpstr(uprobe->type, ==, "uprobe_main_run");
	g_assert_cmpstr(usdt->file, ==, "/opt/a:b/app");
	g_assert_cmpstr(usdt->type, ==, "usdt_shop_sale");
	g_assert_cmpstr(full->point, ==, "sched_switch");
	g_assert_cmpstr(brief->type, ==, full->type);
}

static void test_bad_names_are_usage_errors(void)
{
	static const char *const names[] = {
		"",
		":",
		"r",
		"rxyz",
		"r11111111111111111",
		"cycles:",
		"cycles:pppp",
		"wall:u",
		"faults:p",
		"uprobe:",
		"uprobe:f",
		"uprobe::f",
		"uprobe:f:",
		"usdt:f:name",
		"usdt:f::name",
		"tracepoint:",
		"tracepoint:a:b:c",
	};

	for (gsize i = 0; i < G_N_ELEMENTS(names); i++) {
		g_autoptr(GError) error = NULL;

		g_test_message("%s", names[i]);
		g_assert_null(event_spec_parse(names[i], &error));
		g_assert_error(error, SMOLDER_ERROR, ERROR_USAGE);
	}
}

/* A PMU whose events, numbered from 0, have these highest levels. */
static const int highest_levels[] = {3, 2, 0, 1, -1};

typedef struct {
	guint refuses_above; /* on the target, as AMD's does for a task's event */
	gboolean lacks_exclusion;
	guint starts, level;
} Script;

static int scripted_open(G_GNUC_UNUSED void *context, const struct perf_event_attr *attr)
{
	struct perf_event_attr bare = {.size = sizeof(bare),
				       .type = attr->type,
				       .config = attr->config,
				       .sample_period = attr->sample_period,
				       .precise_ip = attr->precise_ip};

	g_assert_cmpmem(attr, sizeof(*attr), &bare, sizeof(bare));
	if (highest_levels[attr->config] < 0)
		return ENOENT;
	if (attr->precise_ip && !attr->sample_period)
		return EINVAL;
	return (int)attr->precise_ip > highest_levels[attr->config] ? EOPNOTSUPP : 0;
}

static gboolean scripted_start(void *context, const struct perf_event_attr *attr, GError **error)
{
	Script *script = context;

	script->starts++;
	g_assert_cmpint(attr->precise_ip, <=, highest_levels[attr->config]);
	if (attr->precise_ip > script->refuses_above)
		return error_failed(error, "refused");
	if (attr->exclude_kernel && script->lacks_exclusion)
		return error_failed(error, "no exclusion");
	if (attr->precise_ip && !(attr->sample_type & PERF_SAMPLE_CALLCHAIN))
		return error_failed(error, "EPROTO");
	script->level = attr->precise_ip;
	return TRUE;
}

/* The level that was used, or -1. */
static int start(Script *script, guint event, guint demanded, GError **error)
{
	PrecisionKernel kernel = {scripted_open, scripted_start, script};
	struct perf_event_attr attr = {.type = PERF_TYPE_RAW,
				       .config = event,
				       .freq = 1,
				       .sample_freq = 99,
				       .exclude_kernel = 1,
				       .precise_ip = demanded};

	if (!precision_check(&kernel, &attr, "ev", error) ||
	    !precision_start(&kernel, &attr, "ev", error))
		return -1;
	g_assert_cmpuint(attr.precise_ip, ==, script->level);
	return attr.precise_ip;
}

static void test_each_event_gets_its_own_highest_level(void)
{
	for (guint event = 0; event < 4; event++) {
		Script script = {.refuses_above = 3};

		g_assert_cmpint(start(&script, event, 0, NULL), ==, highest_levels[event]);
		g_assert_cmpuint(script.starts, ==, 1);
	}
}

static void test_the_real_open_has_the_last_word(void)
{
	g_assert_cmpint(start(&(Script){.refuses_above = 1}, 0, 0, NULL), ==, 1);
	g_assert_cmpint(start(&(Script){.refuses_above = 0}, 1, 0, NULL), ==, 0);
}

static void test_a_demanded_level_is_given_or_refused(void)
{
	g_autoptr(GError) too_high = NULL, refused = NULL;

	g_assert_cmpint(start(&(Script){.refuses_above = 3}, 0, 1, NULL), ==, 1);
	g_assert_cmpint(start(&(Script){.refuses_above = 3}, 1, 3, &too_high), ==, -1);
	g_assert_nonnull(strstr(too_high->message, "level 3, and this event's highest is 2"));
	g_assert_cmpint(start(&(Script){.refuses_above = 1}, 0, 2, &refused), ==, -1);
	g_assert_cmpstr(refused->message, ==, "refused");
}

static void test_other_failures_are_not_blamed_on_precision(void)
{
	g_autoptr(GError) unrelated = NULL, missing = NULL;

	g_assert_cmpint(start(&(Script){3, .lacks_exclusion = TRUE}, 0, 0, &unrelated), ==, -1);
	g_assert_cmpstr(unrelated->message, ==, "no exclusion");
	g_assert_cmpint(start(&(Script){.refuses_above = 3}, 4, 0, &missing), ==, -1);
	g_assert_nonnull(strstr(missing->message, "has no ev event"));
}

/* An event that happens once a nanosecond has a counter for one 4 ms turn in `among`. */
static void take_turns(Multiplex *multiplex, struct reading *totals, guint among, guint seconds)
{
	guint64 weight = 0;

	for (guint millisecond = 0; millisecond < seconds * 1000; millisecond++) {
		totals->enabled += MILLISECOND;
		if (millisecond / 4 % among)
			continue;
		totals->running += MILLISECOND;
		if (multiplex_is_due(multiplex, SECOND + totals->enabled))
			multiplex_note(multiplex, SECOND + totals->enabled, *totals);
		weight += multiplex_scale(multiplex, MILLISECOND);
	}
	g_assert_cmpfloat_with_epsilon((double)weight / SECOND, seconds, 0.02 * seconds);
}

static void test_multiplexed_weights_add_up_as_the_share_changes(void)
{
	Multiplex multiplex = {0};
	struct reading totals = {0};

	take_turns(&multiplex, &totals, 3, 2);
	take_turns(&multiplex, &totals, 3, 100);
	take_turns(&multiplex, &totals, 1, 200);
	g_assert_cmpuint(multiplex_scale(&multiplex, 1000), ==, 1000);
}

static void test_each_kind_of_core_gets_its_own_pmu(void)
{
	g_autofree char *folder = g_dir_make_tmp("pmus-XXXXXX", NULL);
	const char *make = "mkdir cpu_core cpu_atom cstate_core; echo 4 >cpu_core/type; "
			   "echo 0-3 >cpu_core/cpus; echo 10 >cpu_atom/type; "
			   "echo 4-5,7 >cpu_atom/cpus; echo 11 >cstate_core/type";
	g_autoptr(GArray) none = hybrid_read_types(folder);

	g_assert_true(g_spawn_sync(folder, (char *[]){"/bin/sh", "-ec", (char *)make, NULL}, NULL,
				   0, NULL, NULL, NULL, NULL, NULL, NULL));

	g_autoptr(GArray) types = hybrid_read_types(folder);
	struct perf_event_attr generic = {.type = PERF_TYPE_HARDWARE, .config = 1};
	struct perf_event_attr raw = {.type = PERF_TYPE_RAW, .config = 0xc0};
	struct perf_event_attr software = {.type = PERF_TYPE_SOFTWARE, .config = 2};

	g_assert_cmphex(hybrid_adapt(types, 3, generic).config, ==, 0x400000001);
	g_assert_cmphex(hybrid_adapt(types, 7, generic).config, ==, 0xa00000001);
	g_assert_cmpuint(hybrid_adapt(types, 4, raw).type, ==, 10);
	g_assert_cmphex(hybrid_adapt(types, 4, raw).config, ==, 0xc0);
	g_assert_cmphex(hybrid_adapt(types, 4, software).config, ==, 2);
	g_assert_cmphex(hybrid_adapt(none, 4, generic).config, ==, 1);
	g_assert_cmpuint(hybrid_adapt(none, 4, raw).type, ==, PERF_TYPE_RAW);
	g_spawn_sync(NULL, (char *[]){"/bin/rm", "-r", folder, NULL}, NULL, 0, NULL, NULL, NULL,
		     NULL, NULL, NULL);
}

#define POINT_IN(code) x86_probe_point(cursor_of(code, sizeof(code) - 1))
#define ENDBR "\xf3\x0f\x1e\xfa"
#define TEST_RDI "\x48\x85\xff"
#define RET "\xc3"

static void test_a_probe_moves_only_where_each_call_passes_once(void)
{
	g_assert_cmpuint(POINT_IN(ENDBR "\x41\x57" RET), ==, 4);	/* push %r15 */
	g_assert_cmpuint(POINT_IN(TEST_RDI "\x74\x01" RET RET), ==, 3); /* je */
	/* Go: cmp 16(%r14), %rsp; jbe; ret; and after growing the stack, jmp to the entry. */
	g_assert_cmpuint(POINT_IN("\x49\x3b\x66\x10\x76\x01" RET "\xeb\xf7"), ==, 4);
	g_assert_cmpuint(POINT_IN("\x55\x53" RET), ==, 0); /* it starts with a push */
	/* A loop whose head lies on the way, and one whose head is the very instruction. */
	g_assert_cmpuint(POINT_IN(ENDBR TEST_RDI "\x75\xfb" RET), ==, 0);
	g_assert_cmpuint(POINT_IN(TEST_RDI "\x75\xfe" RET), ==, 0);
	g_assert_cmpuint(POINT_IN("\x48\x83\xec\x08\x53" RET), ==, 0); /* sub $8, %rsp */
	g_assert_cmpuint(POINT_IN("\x0f\x05\x53" RET), ==, 0);	       /* syscall */
	g_assert_cmpuint(POINT_IN(ENDBR RET "\x53"), ==, 0);
	g_assert_cmpuint(POINT_IN(ENDBR "\x53\x06"), ==, 0); /* what follows is no code */
	g_assert_cmpuint(POINT_IN(ENDBR), ==, 0);
	g_assert_cmpuint(POINT_IN(""), ==, 0);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/names/perf", test_perf_names_give_the_kernels_numbers);
	g_test_add_func("/names/probes", test_a_probes_path_may_hold_colons);
	g_test_add_func("/names/bad", test_bad_names_are_usage_errors);
	g_test_add_func("/precision/per-event", test_each_event_gets_its_own_highest_level);
	g_test_add_func("/precision/real-open", test_the_real_open_has_the_last_word);
	g_test_add_func("/precision/demanded", test_a_demanded_level_is_given_or_refused);
	g_test_add_func("/precision/other-failures",
			test_other_failures_are_not_blamed_on_precision);
	g_test_add_func("/multiplex/weights", test_multiplexed_weights_add_up_as_the_share_changes);
	g_test_add_func("/hybrid/pmus", test_each_kind_of_core_gets_its_own_pmu);
	g_test_add_func("/probes/point", test_a_probe_moves_only_where_each_call_passes_once);
	return g_test_run();
}
