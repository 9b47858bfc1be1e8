#include "capture/hybrid.h"

#include "capture/cpus.h"

/* PERF_PMU_TYPE_SHIFT, from Linux 5.13. */
#define PMU_TYPE_SHIFT 32

static char *read_file(const char *directory, const char *pmu, const char *name)
{
	g_autofree char *path = g_build_filename(directory, pmu, name, NULL);
	char *text = NULL;

	g_file_get_contents(path, &text, NULL, NULL);
	return text;
}

/* Intel's are cpu_core, cpu_atom and cpu_lowpower. On arm64 the kernel picks by the event's CPU. */
GArray *hybrid_read_types(const char *directory)
{
	g_autoptr(GDir) pmus = g_dir_open(directory, 0, NULL);
	GArray *types = g_array_new(FALSE, TRUE, sizeof(guint32));

	for (const char *name; pmus && (name = g_dir_read_name(pmus));) {
		if (!g_str_has_prefix(name, "cpu_"))
			continue;

		g_autofree char *type = read_file(directory, name, "type");
		g_autofree char *list = read_file(directory, name, "cpus");
		g_autoptr(GArray) cpus = cpus_parse(type && list ? list : "");

		for (guint i = 0; type && i < cpus->len; i++) {
			guint cpu = g_array_index(cpus, int, i);

			g_array_set_size(types, MAX(types->len, cpu + 1));
			g_array_index(types, guint32, cpu) = g_ascii_strtoull(type, NULL, 10);
		}
	}
	return types;
}

struct perf_event_attr hybrid_adapt(const GArray *types, int cpu, struct perf_event_attr attr)
{
	guint32 type = (guint)cpu < types->len ? g_array_index(types, guint32, cpu) : 0;

	if (attr.type == PERF_TYPE_HARDWARE || attr.type == PERF_TYPE_HW_CACHE)
		attr.config |= (guint64)type << PMU_TYPE_SHIFT;
	else if (attr.type == PERF_TYPE_RAW && type)
		attr.type = type;
	return attr;
}
