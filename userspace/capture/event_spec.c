#include "capture/event_spec.h"

#include <linux/perf_event.h>
#include <string.h>

#include "base/error.h"
#include "profile/profile.h"

#define HARDWARE(id) EVENT_KIND_HARDWARE, PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id
#define SOFTWARE(id) EVENT_KIND_SOFTWARE, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id
#define MAX_PRECISE 3

static const struct {
	const char *name, *alias;
	EventKind kind;
	guint32 perf_type;
	guint64 config;
} named[] = {
	{EVENT_CPU_CLOCK, NULL, EVENT_KIND_CLOCK, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK},
	{"task-clock", NULL, EVENT_KIND_CLOCK, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK},
	{"off-cpu", NULL, EVENT_KIND_OFF_CPU, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
	{"wall", NULL, EVENT_KIND_WALL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
	{"wakeup", NULL, EVENT_KIND_WAKEUP, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
	{"rss", NULL, EVENT_KIND_RSS, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
	{"alloc", NULL, EVENT_KIND_ALLOC, 0, 0},
	{"heap", NULL, EVENT_KIND_HEAP, 0, 0},
	{"page-faults", "faults", SOFTWARE(PAGE_FAULTS)},
	{"minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN)},
	{"major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ)},
	{"context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES)},
	{"cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS)},
	{"alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS)},
	{"emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS)},
	{"cycles", "cpu-cycles", HARDWARE(CPU_CYCLES)},
	{"instructions", NULL, HARDWARE(INSTRUCTIONS)},
	{"cache-references", NULL, HARDWARE(CACHE_REFERENCES)},
	{"cache-misses", NULL, HARDWARE(CACHE_MISSES)},
	{"branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS)},
	{"branch-misses", NULL, HARDWARE(BRANCH_MISSES)},
	{"bus-cycles", NULL, HARDWARE(BUS_CYCLES)},
	{"stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND)},
	{"stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND)},
	{"ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES)},
};

/* In the order of the kernel's numbers. Each operation has its accesses, then its misses. */
static const char *const caches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB",
				     "iTLB",	  "branch",    "node"};
static const char *const accesses[] = {"loads",	       "load-misses", "stores",
				       "store-misses", "prefetches",  "prefetch-misses"};

/* Each of these three gives the event's usual spelling, or NULL if it is not of that sort. */
static char *find_named(EventSpec *spec, const char *name)
{
	for (gsize i = 0; i < G_N_ELEMENTS(named); i++) {
		if (g_ascii_strcasecmp(name, named[i].name) &&
		    (!named[i].alias || g_ascii_strcasecmp(name, named[i].alias)))
			continue;
		spec->kind = named[i].kind;
		spec->perf_type = named[i].perf_type;
		spec->config = named[i].config;
		return g_strdup(named[i].name);
	}
	return NULL;
}

static char *find_cache_event(EventSpec *spec, const char *name)
{
	for (gsize cache = 0; cache < G_N_ELEMENTS(caches); cache++) {
		for (gsize access = 0; access < G_N_ELEMENTS(accesses); access++) {
			g_autofree char *full =
				g_strjoin("-", caches[cache], accesses[access], NULL);

			if (g_ascii_strcasecmp(name, full))
				continue;
			spec->kind = EVENT_KIND_HARDWARE;
			spec->perf_type = PERF_TYPE_HW_CACHE;
			spec->config = cache | access / 2 << 8 | access % 2 << 16;
			return g_steal_pointer(&full);
		}
	}
	return NULL;
}

static char *find_raw_code(EventSpec *spec, const char *name)
{
	const char *digits = name + (g_str_has_prefix(name, "r0x") ? 3 : 1);

	if (*name != 'r' ||
	    !g_ascii_string_to_unsigned(digits, 16, 0, G_MAXUINT64, &spec->config, NULL))
		return NULL;
	spec->kind = EVENT_KIND_HARDWARE;
	spec->perf_type = PERF_TYPE_RAW;
	return g_strdup(name);
}

static gboolean parse_modifiers(EventSpec *spec, const char *modifiers, GError **error)
{
	gboolean user = strchr(modifiers, 'u') != NULL, kernel = strchr(modifiers, 'k') != NULL;

	for (const char *letter = modifiers; *letter; letter++)
		spec->precise += *letter == 'p';
	if (!event_kind_is_counted(spec->kind))
		return error_usage(error, "%s takes no modifier: leave out \":%s\"", spec->name,
				   modifiers);
	if (!*modifiers || modifiers[strspn(modifiers, "ukpP")] || spec->precise > MAX_PRECISE)
		return error_usage(error,
				   "\":%s\" is no modifier of %s: there are u, k, p, pp, ppp and P",
				   modifiers, spec->name);
	if (spec->precise && spec->kind != EVENT_KIND_HARDWARE)
		return error_usage(error, "only hardware events have a precise level: use plain %s",
				   spec->name);
	spec->exclude_user = kernel && !user;
	spec->exclude_kernel = user && !kernel;
	return TRUE;
}

static gboolean parse_plain(EventSpec *spec, const char *name, GError **error)
{
	const char *colon = strchrnul(name, ':');
	g_autofree char *stem = g_strndup(name, colon - name);

	spec->name = find_named(spec, stem) ?: find_cache_event(spec, stem) ?: find_raw_code(spec, stem);
	if (!spec->name)
		return error_usage(
			error,
			"there is no event \"%s\": give cpu-clock, off-cpu, wall, wakeup, alloc, heap, rss, one of perf's generic names (cycles, page-faults, ...), a raw code such as r01c2, uprobe:FILE:SYMBOL, usdt:FILE:PROVIDER:NAME or tracepoint:NAME",
			name);
	if (*colon && !parse_modifiers(spec, colon + 1, error))
		return FALSE;

	g_autofree char *usual = spec->name;

	spec->type = g_strconcat(g_str_equal(usual, EVENT_CPU_CLOCK) ? "cpu" : usual,
				 spec->exclude_kernel ? "_user"
				 : spec->exclude_user ? "_kernel"
						      : "",
				 NULL);
	spec->name = g_strconcat(usual, colon, NULL);
	return TRUE;
}

/* Cuts off what follows the last colon, since a path may hold colons too. */
static char *cut_last_field(char *text)
{
	char *colon = strrchr(text, ':');

	if (!colon || !colon[1])
		return NULL;
	*colon = '\0';
	return g_strdup(colon + 1);
}

static gboolean parse_probe(EventSpec *spec, const char *name, const char *form, GError **error)
{
	g_autofree char *rest = g_strdup(name);
	g_autofree char *sort = g_strndup(name, strcspn(name, ":"));

	spec->name = g_strdup(name);
	spec->point = cut_last_field(rest);
	if (spec->kind != EVENT_KIND_UPROBE)
		spec->group = cut_last_field(rest);

	const char *file = rest + MIN(strlen(rest), strlen(sort) + 1);

	if (!spec->point || (spec->kind == EVENT_KIND_USDT && !spec->group) ||
	    (spec->kind == EVENT_KIND_TRACEPOINT) != !*file)
		return error_usage(error, "\"%s\" is not a whole probe: write %s", name, form);
	spec->file = g_strdup(file);
	spec->type = spec->kind == EVENT_KIND_USDT
			     ? g_strjoin("_", sort, spec->group, spec->point, NULL)
			     : g_strjoin("_", sort, spec->point, NULL);
	return TRUE;
}

static gboolean parse(EventSpec *spec, const char *name, GError **error)
{
	static const struct {
		EventKind kind;
		const char *form;
	} probes[] = {{EVENT_KIND_UPROBE, "uprobe:FILE:SYMBOL"},
		      {EVENT_KIND_USDT, "usdt:FILE:PROVIDER:NAME"},
		      {EVENT_KIND_TRACEPOINT, "tracepoint:[SUBSYSTEM:]NAME"}};

	for (gsize i = 0; i < G_N_ELEMENTS(probes); i++) {
		if (!g_ascii_strncasecmp(name, probes[i].form, strcspn(probes[i].form, ":") + 1)) {
			spec->kind = probes[i].kind;
			return parse_probe(spec, name, probes[i].form, error);
		}
	}
	return parse_plain(spec, name, error);
}

EventSpec *event_spec_parse(const char *name, GError **error)
{
	g_autoptr(EventSpec) spec = g_new0(EventSpec, 1);

	if (!parse(spec, name, error))
		return NULL;
	/* Back ends make a sample type part of a metric's name. */
	g_strcanon(spec->type, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '_');
	return g_steal_pointer(&spec);
}

void event_spec_free(EventSpec *spec)
{
	if (!spec)
		return;
	g_free(spec->name);
	g_free(spec->type);
	g_free(spec->file);
	g_free(spec->group);
	g_free(spec->point);
	g_free(spec);
}
