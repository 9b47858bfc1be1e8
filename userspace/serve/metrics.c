#include "serve/metrics.h"

#include <string.h>

#include "collector/causes.h"

/* The text so far, and the family that its last lines belong to. */
typedef struct {
	GString *text;
	const char *family;
} Page;

/* A name that ends in _total is a counter, and any other a gauge. */
static void begin(Page *page, const char *name, const char *help)
{
	page->family = name;
	g_string_append_printf(page->text, "# HELP smolder_%s %s\n# TYPE smolder_%s %s\n", name,
			       help, name, g_str_has_suffix(name, "_total") ? "counter" : "gauge");
}

static void append_escaped(GString *text, const char *value)
{
	for (; *value; value++) {
		if (strchr("\\\"\n", *value))
			g_string_append_c(text, '\\');
		g_string_append_c(text, *value == '\n' ? 'n' : *value);
	}
}

/* Keys and values in turn follow, up to a NULL key. A label with a NULL value is left out. */
G_GNUC_NULL_TERMINATED static void put(Page *page, double number, ...)
{
	char separator = '{';
	va_list labels;

	g_string_append(g_string_append(page->text, "smolder_"), page->family);
	va_start(labels, number);
	for (const char *key; (key = va_arg(labels, const char *));) {
		const char *value = va_arg(labels, const char *);

		if (!value)
			continue;
		g_string_append_printf(page->text, "%c%s=\"", separator, key);
		append_escaped(page->text, value);
		g_string_append_c(page->text, '"');
		separator = ',';
	}
	va_end(labels);
	g_string_append_printf(page->text, "%s %.15g\n", separator == ',' ? "}" : "", number);
}

static void put_single(Page *page, const char *name, double number, const char *help)
{
	begin(page, name, help);
	put(page, number, NULL);
}

static void put_causes(Page *page, Counters counters)
{
	for (guint i = 0; i < counters.length; i++)
		put(page, (double)counters.values[i], "cause", counters.info[i].label, NULL);
}

static const struct {
	const char *name, *help;
} measures[] = {
	{"cpu_seconds_total", "CPU time"},
	{"event_seconds_total", "Time measured by an event other than cpu-clock"},
	{"event_bytes_total", "Bytes measured by an event"},
	{"event_occurrences_total", "Occurrences of an event"},
	{"event_level_bytes", "Bytes in the last snapshot of an event that is a level"},
};

static guint measure_of(const MeterRow *row)
{
	if (row->is_gauge)
		return 4;
	if (g_str_equal(row->unit, "nanoseconds"))
		return g_str_equal(row->event, EVENT_CPU_CLOCK) ? 0 : 1;
	return g_str_equal(row->unit, "bytes") ? 2 : 3;
}

static void put_meter(Page *page, const GArray *rows, const char *prefix, const char *by)
{
	for (guint measure = 0; measure < G_N_ELEMENTS(measures); measure++) {
		g_autofree char *name = g_strconcat(prefix, measures[measure].name, NULL);
		g_autofree char *help =
			g_strdup_printf("%s, from samples, by %s.", measures[measure].help, by);

		page->family = NULL;
		for (guint i = 0; i < rows->len; i++) {
			const MeterRow *row = &g_array_index(rows, MeterRow, i);

			if (measure_of(row) != measure)
				continue;
			if (!page->family)
				begin(page, name, help);
			put(page,
			    (double)row->total / (g_str_equal(row->unit, "nanoseconds") ? 1e9 : 1),
			    "event", measure ? row->event : NULL, "service", row->service,
			    "function", row->function, NULL);
		}
	}
	page->family = NULL;
}

static void put_sampling(Page *page, const CollectorStats *stats, const StoreStats *store)
{
	put_single(page, "sampling_up", !stats->problem, "0 if nothing can be sampled.");
	if (stats->coverage.is_known) {
		put_single(page, "accounted_cpu_seconds_total",
			   (double)stats->coverage.accounted / 1e9,
			   "The CPU time of the host or cgroup, by the kernel's account.");
		put_single(page, "sampled_cpu_seconds_total", (double)stats->coverage.sampled / 1e9,
			   "The part of that time that samples stand for.");
	}
	put_single(page, "samples_taken_total", (double)stats->taken, "Samples taken.");
	put_single(page, "samples_delivered_total", (double)stats->delivered,
		   "Samples that have been named and put in a window.");
	put_single(page, "samples_waiting", (double)stats->waiting,
		   "Samples that wait for rules or names.");
	put_single(page, "samples_with_user_stack_total", (double)stats->with_user_stack,
		   "Delivered samples that have a user context.");
	put_single(page, "samples_whole_total", (double)stats->whole,
		   "Samples whose user stack is whole.");
	put_single(page, "samples_walked_in_kernel_total", (double)stats->walked_in_kernel,
		   "Samples whose stack needed no copy.");
	/* Apart, so that an alert on losses does not fire for what the user asked for. */
	put_single(page, "samples_excluded_total", (double)stats->lost.values[LOST_EXCLUDED],
		   "Samples that an include or exclude rule left out.");
	begin(page, "samples_lost_total", "Samples that will never be stored.");
	for (guint i = 0; i < stats->lost.length; i++)
		if (i != LOST_EXCLUDED)
			put(page, (double)stats->lost.values[i], "cause", stats->lost.info[i].label,
			    NULL);
	put_causes(page, store_losses(store));
	begin(page, "stacks_truncated_total", "Stacks that are not whole.");
	put_causes(page, stats->truncated);
	begin(page, "unnamed_total", "Frames and files that went without names.");
	put_causes(page, stats->unnamed);
	begin(page, "strain_total", "Work that was shed or redone.");
	put_causes(page, stats->overload);
	put_single(page, "processes", stats->processes, "Processes that are followed.");
	put_single(page, "kernel_processes", stats->kernel_processes,
		   "Processes whose mappings the BPF program holds.");
	put_single(page, "rule_chunks", stats->rule_chunks,
		   "Stretches of code whose unwind rules the BPF program holds.");
}

static void put_store(Page *page, const StoreStats *store)
{
	put_single(page, "store_up", !*store->problem, "0 if nothing can be written.");
	put_single(page, "samples_stored_total", (double)store->samples,
		   "Samples written to disk.");
	put_single(page, "store_windows_written_total", (double)store->windows, "Windows written.");
	put_single(page, "store_windows_lost_total", (double)store->lost_windows,
		   "Windows that could not be written.");
	put_single(page, "store_queued_windows", store->queued, "Windows that wait for the disk.");
	put_single(page, "store_bytes", (double)store->bytes, "The size of the history on disk.");
	put_single(page, "store_files", store->files, "Files of history.");
	put_single(page, "store_damaged_files", store->damaged_files, "Files that were set aside.");
}

static void put_push(Page *page, Pusher *pusher)
{
	guint count = pusher_count(pusher);
	g_autofree PushStatus *all = g_new(PushStatus, count);

	if (!count)
		return;
	for (guint i = 0; i < count; i++)
		all[i] = pusher_status(pusher, i);
	begin(page, "push_windows_total", "Windows that a destination is done with.");
	for (const PushStatus *at = all; at < all + count; at++)
		for (guint k = 0; k < PUSH_OUTCOME_COUNT; k++)
			put(page, (double)at->windows[k], "destination", at->name, "outcome",
			    push_outcome_info[k].label, NULL);
	begin(page, "push_failures_total", "Attempts at delivery that failed.");
	for (const PushStatus *at = all; at < all + count; at++)
		for (guint k = 0; k < PUSH_FAILURE_COUNT; k++)
			put(page, (double)at->failures[k], "destination", at->name, "cause",
			    push_failure_info[k].label, NULL);
	begin(page, "push_samples_total", "Samples that a destination accepted.");
	for (const PushStatus *at = all; at < all + count; at++)
		put(page, (double)at->samples, "destination", at->name, NULL);
	begin(page, "push_bytes_total", "Request bodies that a destination accepted, as sent.");
	for (const PushStatus *at = all; at < all + count; at++)
		put(page, (double)at->bytes, "destination", at->name, NULL);
	begin(page, "push_lag_seconds", "Time since the oldest unsent window closed.");
	for (const PushStatus *at = all; at < all + count; at++)
		put(page, (double)at->lag / 1e9, "destination", at->name, NULL);
}

static void put_agent(Page *page, Metrics *metrics, const CollectorStats *stats)
{
	usage_update(&metrics->usage);
	begin(page, "build_info", "Always 1.");
	put(page, 1, "version", SMOLDER_VERSION, NULL);
	put_single(page, "agent_start_timestamp_seconds", (double)metrics->started / 1e9,
		   "When the agent started.");
	put_single(page, "agent_cpu_seconds_total", (double)metrics->usage.cpu / 1e9,
		   "CPU time of the agent and its workers, without the BPF program's.");
	put_single(page, "agent_bpf_seconds_total", (double)stats->bpf_nanoseconds / 1e9,
		   "Time in the BPF program, which the kernel charges to the sampled tasks.");
	begin(page, "agent_memory_bytes", "Proportional set sizes, and the size of the BPF maps.");
	put(page, (double)metrics->usage.own_memory, "part", "agent", NULL);
	put(page, (double)metrics->usage.worker_memory, "part", "workers", NULL);
	put(page, (double)stats->map_bytes, "part", "bpf_maps", NULL);
	put_single(page, "agent_memory_budget_bytes",
		   (double)budget_limit(live_budget(metrics->live)), "The value of --max-memory.");
	begin(page, "agent_memory_shed_total",
	      "Times that memory was given back to keep within it.");
	put_causes(page, budget_sheds(live_budget(metrics->live)));
}

static void put_http(Page *page, const Http *http)
{
	begin(page, "http_responses_total", "Answers to well-formed requests, by status.");
	for (guint status = 0; status < HTTP_STATUS_LIMIT; status++) {
		char code[4];

		if (!http_responses(http, status))
			continue;
		g_snprintf(code, sizeof(code), "%u", status);
		put(page, (double)http_responses(http, status), "code", code, NULL);
	}
	begin(page, "http_connections_dropped_total", "Connections that a limit closed.");
	put_causes(page, http_dropped(http));
}

GBytes *metrics_render(Metrics *metrics)
{
	Page page = {g_string_sized_new(16384), NULL};
	Meter *meter = live_meter(metrics->live);
	g_autoptr(GArray) services = meter_services(meter);
	g_autoptr(GArray) functions = meter_hottest_functions(meter);
	Health health = live_health(metrics->live);
	const CollectorStats *stats = collector_stats(live_collector(metrics->live));

	put_meter(&page, services, "", "service");
	put_meter(&page, functions, "function_", "the hottest leaf functions of each service");
	put_sampling(&page, stats, &health.store);
	put_store(&page, &health.store);
	put_push(&page, metrics->pusher);
	put_agent(&page, metrics, stats);
	put_single(&page, "descriptors_exhausted", health.out_of_descriptors,
		   "1 if the agent can open no more files.");
	put_http(&page, metrics->http);
	return g_string_free_to_bytes(page.text);
}
