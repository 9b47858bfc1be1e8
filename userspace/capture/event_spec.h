/* What the name of an event means. */
#pragma once

#include <glib.h>

typedef enum {
	EVENT_KIND_CLOCK,    /* a timer that runs while a task does */
	EVENT_KIND_SOFTWARE, /* something that the kernel counts */
	EVENT_KIND_HARDWARE,
	EVENT_KIND_OFF_CPU,
	EVENT_KIND_WALL,
	EVENT_KIND_WAKEUP,
	EVENT_KIND_RSS,
	EVENT_KIND_ALLOC,
	EVENT_KIND_HEAP,
	EVENT_KIND_UPROBE,
	EVENT_KIND_USDT,
	EVENT_KIND_TRACEPOINT,
} EventKind;

typedef struct {
	EventKind kind;
	char *name;
	char *type; /* as a pprof sample type */
	/* Of the kinds that perf counts: */
	guint32 perf_type;
	guint64 config;
	gboolean exclude_user, exclude_kernel;
	guint precise; /* the level that is demanded, or 0 for the best */
	/* Of probes: */
	char *file;
	char *group; /* a USDT probe's provider, or a tracepoint's subsystem; may be NULL */
	char *point; /* the symbol, or the probe's or tracepoint's name */
} EventSpec;

/* Errors are of usage. */
EventSpec *event_spec_parse(const char *name, GError **error);
void event_spec_free(EventSpec *spec);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EventSpec, event_spec_free)

static inline gboolean event_kind_is_counted(EventKind kind)
{
	return kind <= EVENT_KIND_HARDWARE;
}

static inline gboolean event_kind_is_memory(EventKind kind)
{
	return kind >= EVENT_KIND_RSS && kind <= EVENT_KIND_HEAP;
}

static inline gboolean event_kind_is_of_allocators(EventKind kind)
{
	return kind == EVENT_KIND_ALLOC || kind == EVENT_KIND_HEAP;
}

static inline gboolean event_kind_is_probe(EventKind kind)
{
	return kind >= EVENT_KIND_UPROBE;
}
