#include "capture/source.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/error.h"

struct Source {
	Event event;
	struct perf_event_attr attr;
	GArray *events;
};

Source *source_new(const char *name, const Sampling *sampling, GError **error)
{
	if (!g_str_equal(name, EVENT_CPU_CLOCK)) {
		(void)error_usage(error, "there is no event \"%s\"", name);
		return NULL;
	}

	Source *source = g_new0(Source, 1);
	gint64 period = sampling->period ?: (guint64)SECOND / sampling->hz;

	source->event = (Event){EVENT_CPU_CLOCK, "cpu", "nanoseconds", .period = period};
	source->attr = (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = period,
		.exclude_idle = 1,
	};
	return source;
}

void source_free(Source *source)
{
	if (!source)
		return;
	source_stop(source);
	g_free(source);
}

gboolean source_start(Source *source, guint id, Programs *programs, Scope *scope, GError **error)
{
	int program = programs_load(programs, "on_perf_event", id, error);

	source_stop(source);
	if (program < 0 ||
	    !(source->events = scope_open(scope, source->attr, FALSE, source->event.name, error)))
		return FALSE;
	for (guint i = 0; i < source->events->len; i++)
		if (ioctl(g_array_index(source->events, OpenEvent, i).fd, PERF_EVENT_IOC_SET_BPF,
			  program))
			return error_failed(error, "cannot attach to the %s event: %s",
					    source->event.name, g_strerror(errno));
	scope_enable(scope, source->events);
	return TRUE;
}

void source_stop(Source *source)
{
	g_clear_pointer(&source->events, g_array_unref);
}

const Event *source_event(const Source *source)
{
	return &source->event;
}
