/* Queries of history, on disk and not yet saved: waits, gauges, gaps, and matchers that find
 * nothing. */
#include "query/answer.h"
#include "query/timeline.h"
#include "support/stores.h"

#define AT(seconds) (WINDOWS_EPOCH + (gint64)((seconds)*1000) * MILLISECOND)

enum {
	WAIT,
	HEAP
};

static void add(Profile *window, const char *service, Sample sample)
{
	sample.labels = profile_add_label(window, 0, "service", service);
	sample.time = sample.wall - WINDOWS_EPOCH;
	sample.count = 1;
	profile_add_sample(window, &sample, NULL);
}

/*
 * Pid 1 (web) waits all the time, and is reported at 2.5 s and 7.5 s into each window. At 5 s its
 * heap is 100 bytes for each window so far. Pid 2 (db) holds 7 bytes, in the first window only.
 */
static Profile *window_at(int start)
{
	Profile *window = profile_new(PROFILE_TIMED);

	profile_set_span(window, (ProfileSpan){AT(start), WINDOW_LENGTH});
	profile_add_event(window, &(Event){.name = "off-cpu", .unit = "nanoseconds"});
	profile_add_event(window, &(Event){.name = "heap", .unit = "bytes", .is_gauge = TRUE});
	for (int i = 0; i < 2; i++)
		add(window, "web",
		    (Sample){.pid = 1,
			     .wall = AT(start + 2.5 + 5 * i),
			     .duration = 5 * SECOND,
			     .weight = 5 * SECOND});
	add(window, "web",
	    (Sample){.pid = 1, .event = HEAP, .wall = AT(start + 5), .weight = 100 + 10 * start});
	if (!start)
		add(window, "db", (Sample){.pid = 2, .event = HEAP, .wall = AT(5), .weight = 7});
	return window;
}

/* On disk: 0 to 100 s, and after a gap 200 to 210 s. Not yet saved: 210 to 220 s. */
static History history_in(const char *folder)
{
	g_autoptr(Store) store = store_opened((StoreConfig){.directory = folder});

	for (int start = 0; start < 100; start += 10)
		store_append(store, window_at(start));
	store_append(store, window_at(200));
	return (History){
		.reader = store_reader_new(folder), .recent = window_at(210), .now = AT(220)};
}

static StoreQuery query_of(const char *event, double from, double to)
{
	return (StoreQuery){.selection = {.from = AT(from), .to = AT(to)}, .event = event};
}

static gint64 weight_of(const History *history, StoreQuery query)
{
	g_autoptr(Profile) profile = profile_new(PROFILE_TOTALS);
	gint64 sum = 0;

	g_assert_true(history_read(history, query, profile, NULL, NULL));
	for (guint32 i = 0; i < profile_sample_count(profile); i++)
		sum += profile_sample(profile, i)->weight;
	return sum;
}

static void assert_timeline(const History *history, StoreQuery query, int step, const char *key,
			    const char *expected)
{
	query.step = step * SECOND;

	json_auto_t *timeline = history_timeline(history, query, NULL);
	g_autofree char *text = json_dumps(json_object_get(timeline, key), JSON_COMPACT);

	g_assert_cmpstr(g_strdelimit(text, "\"", '\''), ==, expected);
}

static void a_range_and_each_step_get_their_share_of_a_wait(void)
{
	g_autoptr(TempFolder) folder = temp_folder_new();
	g_auto(History) history = history_in(folder);
	StoreQuery by_pid = query_of("off-cpu", 1, 91);

	/* In the middle of a wait, in one that a later window has, and in one that is not saved. */
	g_assert_cmpint(weight_of(&history, query_of("off-cpu", 4, 5)), ==, SECOND);
	g_assert_cmpint(weight_of(&history, query_of("off-cpu", 8, 9)), ==, SECOND);
	g_assert_cmpint(weight_of(&history, query_of("off-cpu", 207, 209)), ==, 2 * SECOND);
	assert_timeline(
		&history, query_of("off-cpu", 6, 9), 1, "series",
		"[{'name':'','total':3000000000,'values':[1000000000,1000000000,1000000000]}]");
	by_pid.selection.keep = "pid";
	assert_timeline(&history, by_pid, 45, "series",
			"[{'name':'1','total':90000000000,'values':[45000000000,45000000000]}]");
}

static void a_gauge_is_never_added_over_time(void)
{
	g_autoptr(TempFolder) folder = temp_folder_new();
	g_auto(History) history = history_in(folder);
	g_autoptr(Matchers) db = matchers_parse((char *[]){"service=db", NULL}, NULL);
	StoreQuery gone = query_of("heap", 0, 50), by_service = query_of("heap", 8, 20);

	g_assert_cmpint(weight_of(&history, query_of("heap", 0, 10)), ==, 107);
	g_assert_cmpint(weight_of(&history, query_of("heap", 21, 22)), ==, 200);
	g_assert_cmpint(weight_of(&history, query_of("heap", 0, 203)), ==, 1000);
	g_assert_cmpint(weight_of(&history, query_of("heap", 0, 220)), ==, 2200);
	g_assert_cmpint(weight_of(&history, query_of("heap", 110, 120)), ==, 0);
	gone.selection.matchers = db;
	g_assert_cmpint(weight_of(&history, gone), ==, 0);
	assert_timeline(&history, query_of("heap", 0, 150), 50, "series",
			"[{'name':'','total':1000,'values':[500,1000,0]}]");
	by_service.selection.keep = "service";
	assert_timeline(&history, by_service, 4, "series",
			"[{'name':'web','total':200,'values':[100,200,200]},"
			"{'name':'db','total':0,'values':[7,0,0]}]");
}

static void time_that_was_not_recorded_is_told(void)
{
	g_autoptr(TempFolder) folder = temp_folder_new();
	g_auto(History) history = history_in(folder);
	g_autoptr(Profile) profile = profile_new(PROFILE_TOTALS);
	g_auto(HistoryCoverage) found = {0};

	assert_timeline(&history, query_of("off-cpu", -10, 300), 10, "gaps",
			"[{'from_ms':1773496970000,'to_ms':1773496980000},"
			"{'from_ms':1773497080000,'to_ms':1773497180000}]");
	assert_timeline(&history, query_of("cycles", 205, 215), 10, "gaps",
			"[{'from_ms':1773497185000,'to_ms':1773497195000}]");
	g_assert_true(history_answer(&history, query_of(NULL, 90, 215), profile, &found, NULL));
	g_assert_cmpint(found.recorded, ==, 25 * SECOND);
	g_assert_cmpstr(profile_comments(profile)[0], ==,
			"nothing was recorded for 1m40s of these 2m5s");
}

static void matchers_that_find_nothing_say_why(void)
{
	static char *const cases[][2] = {
		{"pid=1, servce=web", "has the label \"servce\"; the labels are pid, tid, cpu, "},
		{"service=we*", "it has \"web\", \"db\"; for a pattern"},
		{"service=~we", "must match the whole value"},
		{"pid=web", "matches pid=\"web\""},
		{"service=web, pid=2", "no sample fits them all"},
	};
	g_autoptr(TempFolder) folder = temp_folder_new();
	g_auto(History) history = history_in(folder);

	for (guint i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(Matchers) matchers = matchers_parse((char *[]){cases[i][0], NULL}, NULL);
		g_autoptr(Profile) profile = profile_new(PROFILE_TOTALS);
		g_auto(HistoryCoverage) found = {0};
		StoreQuery query = query_of(NULL, 0, 10);

		query.selection.matchers = matchers;
		g_assert_true(history_answer(&history, query, profile, &found, NULL));
		g_test_message("%s", profile_comments(profile)[0]);
		g_assert_nonnull(strstr(profile_comments(profile)[0], cases[i][1]));
	}
}

#define ADD(test) g_test_add_func("/history/" #test, test)

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	ADD(a_range_and_each_step_get_their_share_of_a_wait);
	ADD(a_gauge_is_never_added_over_time);
	ADD(time_that_was_not_recorded_is_told);
	ADD(matchers_that_find_nothing_say_why);
	return g_test_run();
}
