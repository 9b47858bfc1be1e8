/* write_history FOLDER [killed] stores one window with spans and a gauge, for tests against back
 * ends. */
#include "profile/oom.h"
#include "support/stores.h"

#define PERIOD (10 * MILLISECOND)

static StackId stack_of(Profile *window, const char *leaf, guint32 start_line)
{
	Frame root = {.name = profile_add_string(window, PROFILE_TRUNCATED), .kind = FRAME_MARKER};
	Frame frame = {.name = profile_add_string(window, leaf),
		       .start_line = start_line,
		       .kind = FRAME_JIT};
	StackId stack = profile_add_call(window, 0, profile_add_frame(window, &root));

	return profile_add_call(window, stack, profile_add_frame(window, &frame));
}

/* Span number N, from 1 to 3, has N samples; number 0 is none, and has four. */
static void add_spans(Profile *window, Sample sample)
{
	static const Event cpu = {
		.name = EVENT_CPU_CLOCK, .type = "cpu", .unit = "nanoseconds", .period = PERIOD};

	sample.event = profile_add_event(window, &cpu);
	sample.stack = stack_of(window, "serve", 40);
	sample.weight = PERIOD;
	for (guint span = 0; span <= 3; span++) {
		g_autofree char *trace_id = g_strdup_printf("ab%030x", span);
		g_autofree char *span_id = g_strdup_printf("cd%014x", span);
		LabelsId ids = profile_add_label(window, 0, LABEL_TRACE_ID, trace_id);

		ids = profile_add_label(window, ids, LABEL_SPAN_ID, span_id);
		sample.attributes = span ? profile_add_label(window, ids, "route", "/cart") : 0;
		for (guint i = 0; i < (span ?: 4); i++) {
			sample.time = sample.wall += PERIOD;
			profile_add_sample(window, &sample, NULL);
		}
	}
}

/* 1000 bytes are in use, and later 3000. */
static void add_snapshots(Profile *window, Sample sample)
{
	static const Event heap = {
		.name = "heap", .type = "heap", .unit = "bytes", .is_gauge = TRUE};

	sample.event = profile_add_event(window, &heap);
	sample.stack = stack_of(window, "remember", 70);
	for (sample.weight = 1000; sample.weight <= 3000; sample.weight += 2000) {
		sample.time = sample.wall += SECOND;
		profile_add_sample(window, &sample, NULL);
	}
}

/* Before the last snapshot, process 77 is killed with 2 MiB. */
static void add_oom_kill(Profile *window, Sample sample)
{
	sample.event = profile_event_count(window) - 1;
	sample.stack = stack_of(window, "hoard", 90);
	sample.labels = profile_add_label(window, sample.labels, LABEL_PROCESS, "<b>greedy");
	sample.labels = profile_add_label(window, sample.labels, LABEL_OOM_KILLED, "true");
	sample.pid = sample.tid = 77;
	sample.weight = 2 << 20;
	sample.time = sample.wall += SECOND / 2;
	profile_add_sample(window, &sample, NULL);
}

int main(int argc, char **argv)
{
	Store *store = store_opened((StoreConfig){.directory = argv[1]});
	Profile *window = profile_new(PROFILE_TIMED);
	Sample sample = {.labels = profile_add_label(window, 0, "service", "shop"),
			 .wall = g_get_real_time() * MICROSECOND - WINDOW_LENGTH,
			 .count = 1};

	profile_set_span(window, (ProfileSpan){sample.wall, WINDOW_LENGTH});
	add_spans(window, sample);
	add_snapshots(window, sample);
	if (argc > 2)
		add_oom_kill(window, sample);
	store_append(store, window);
	g_assert_true(store_flush(store));
	store_close(store);
	return 0;
}
