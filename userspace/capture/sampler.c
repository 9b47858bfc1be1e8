#include "capture/sampler.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/error.h"
#include "capture/dither.h"
#include "capture/hooks.h"
#include "capture/multiplex.h"
#include "capture/precision.h"

struct Sampler {
	const EventSpec *spec;
	const GPtrArray *counter_specs;
	struct perf_event_attr attr;
	PrecisionKernel kernel;
	Scope *scope;
	int program;
	GArray *events;
	GPtrArray *counters; /* of arrays like `events` */
	struct reading totals;
	Multiplex multiplex;
	Hooks hooks;
	guint64 *changed_at; /* for each CPU, its timer's ticks; NULL unless the period varies */
};

static struct perf_event_attr attr_of(const EventSpec *spec)
{
	return (struct perf_event_attr){
		.type = spec->perf_type,
		.config = spec->config,
		.exclude_user = spec->exclude_user,
		.exclude_kernel = spec->exclude_kernel,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
	};
}

static gboolean open_and_attach(void *context, const struct perf_event_attr *attr, GError **error)
{
	Sampler *sampler = context;
	const char *name = sampler->spec->name;
	g_autoptr(GArray) events = scope_open(sampler->scope, *attr, name, error);

	if (!events)
		return FALSE;
	for (guint i = 0; i < events->len; i++)
		if (ioctl(g_array_index(events, OpenEvent, i).fd, PERF_EVENT_IOC_SET_BPF,
			  sampler->program))
			return error_failed(
				error,
				"cannot attach to the %s event: %s: try a lower precise level, or another event",
				name, g_strerror(errno));
	sampler->events = g_steal_pointer(&events);
	return TRUE;
}

Sampler *sampler_new(const EventSpec *spec, guint64 period, guint hz, const GPtrArray *counters,
		     GError **error)
{
	g_autofree Sampler *sampler = g_new0(Sampler, 1);

	sampler->spec = spec;
	sampler->counter_specs = counters;
	sampler->attr = attr_of(spec);
	sampler->attr.sample_period = period ?: hz;
	sampler->attr.freq = !period;
	sampler->attr.precise_ip = spec->precise;
	sampler->kernel = (PrecisionKernel){precision_try_open, open_and_attach, sampler};
	if (spec->kind == EVENT_KIND_HARDWARE &&
	    !precision_check(&sampler->kernel, &sampler->attr, spec->name, error))
		return NULL;
	sampler->counters = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
	return g_steal_pointer(&sampler);
}

void sampler_free(Sampler *sampler)
{
	if (!sampler)
		return;
	g_clear_pointer(&sampler->events, g_array_unref);
	g_ptr_array_unref(sampler->counters);
	g_free(sampler->changed_at);
	g_free(sampler);
}

static gboolean open_counter(Sampler *sampler, guint number, int map, GError **error)
{
	const EventSpec *spec = sampler->counter_specs->pdata[number];
	GArray *events = scope_open(sampler->scope, attr_of(spec), spec->name, error);

	if (!events && errno == ENOENT && spec->kind == EVENT_KIND_HARDWARE) {
		g_clear_error(error);
		return error_failed(error,
				    "this host has no %s event: `smolder doctor` shows what it has",
				    spec->name);
	}
	if (!events)
		return FALSE;
	g_ptr_array_add(sampler->counters, events);
	for (guint i = 0; i < events->len; i++) {
		const OpenEvent *event = &g_array_index(events, OpenEvent, i);
		guint32 index = event->cpu * MAX_COUNTERS + number;

		if (bpf_map_update_elem(map, &index, &event->fd, BPF_ANY))
			return error_failed(error, "BPF cannot read the %s event: %s", spec->name,
					    g_strerror(errno));
	}
	return TRUE;
}

void sampler_vary_period(Sampler *sampler)
{
	sampler->changed_at = g_new0(guint64, libbpf_num_possible_cpus());
}

static void set_period(const Sampler *sampler, const OpenEvent *event, gint64 owed)
{
	ioctl(event->fd, PERF_EVENT_IOC_PERIOD,
	      &(guint64){dither_period(sampler->attr.sample_period, owed)});
}

guint64 sampler_dither(Sampler *sampler)
{
	guint64 nominal = sampler->attr.sample_period;

	if (!sampler->changed_at || !sampler->events)
		return 0;

	g_autofree struct source_state *states = hooks_read_states(&sampler->hooks);

	for (guint i = 0; i < sampler->events->len; i++) {
		const OpenEvent *event = &g_array_index(sampler->events, OpenEvent, i);
		const struct timer_state *timer = &states[event->cpu].timer;

		if (!dither_is_due(nominal, timer->ticks - sampler->changed_at[event->cpu]))
			continue;
		sampler->changed_at[event->cpu] = timer->ticks;
		/* This change loses half a period, on average. */
		set_period(sampler, event, timer->owed + (gint64)nominal / 2);
	}
	return dither_pause(nominal);
}

gboolean sampler_start(Sampler *sampler, struct bpf_object *object, const char *program,
		       Scope *scope, GError **error)
{
	sampler_stop(sampler);
	sampler->scope = scope;
	sampler->hooks.object = object;
	sampler->program = bpf_program__fd(bpf_object__find_program_by_name(object, program));
	sampler->multiplex = (Multiplex){0};
	for (guint i = 0; i < sampler->counter_specs->len; i++)
		if (!open_counter(sampler, i,
				  bpf_object__find_map_fd_by_name(object, "own_counters"), error))
			return FALSE;
	if (sampler->spec->kind == EVENT_KIND_HARDWARE
		    ? !precision_start(&sampler->kernel, &sampler->attr, sampler->spec->name, error)
		    : !open_and_attach(sampler, &sampler->attr, error))
		return FALSE;
	for (guint i = 0; i < sampler->counters->len; i++)
		scope_enable(sampler->counters->pdata[i]);
	for (guint i = 0; sampler->changed_at && i < sampler->events->len; i++)
		set_period(sampler, &g_array_index(sampler->events, OpenEvent, i), 0);
	scope_enable(sampler->events);
	return TRUE;
}

void sampler_stop(Sampler *sampler)
{
	if (sampler->spec->kind == EVENT_KIND_HARDWARE)
		sampler_totals(sampler);
	g_clear_pointer(&sampler->events, g_array_unref);
	g_ptr_array_set_size(sampler->counters, 0);
}

guint sampler_precise(const Sampler *sampler)
{
	return sampler->attr.precise_ip;
}

struct reading sampler_totals(Sampler *sampler)
{
	struct reading one, *totals = &sampler->totals;

	if (sampler->events)
		*totals = (struct reading){0};
	for (guint i = 0; sampler->events && i < sampler->events->len; i++) {
		if (read(g_array_index(sampler->events, OpenEvent, i).fd, &one, sizeof(one)) !=
		    sizeof(one))
			continue;
		totals->count += one.count;
		totals->enabled += one.enabled;
		totals->running += one.running;
	}
	return *totals;
}

guint64 sampler_scale(Sampler *sampler, guint64 time, guint64 weight)
{
	if (sampler->spec->kind != EVENT_KIND_HARDWARE)
		return weight;
	if (multiplex_is_due(&sampler->multiplex, time))
		multiplex_note(&sampler->multiplex, time, sampler_totals(sampler));
	return multiplex_scale(&sampler->multiplex, weight);
}
