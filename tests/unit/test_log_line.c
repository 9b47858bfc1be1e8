#include <string.h>

#include "base/clock.h"
#include "base/log_line.h"
#include "base/times.h"

#define NOW (1773500400 * SECOND) /* 2026-03-14T16:00:00+01:00 */
#define ID "4bf92f3577b34da6a3ce929d0e0e4736"
#define ACCESS "10.0.0.1 - - [14/Mar/2026:14:03:07 +0000] \"GET /a?delay=5s HTTP/1.1\" 200 612 "

static LogLine *read_line(const char *text, GError **error)
{
	g_autoptr(GTimeZone) zone = g_time_zone_new_identifier("CET-1CEST,M3.5.0,M10.5.0/3");

	return log_line_read(text, NOW, zone, error);
}

/* Each reading as its start in UTC, without today's date, and its range's milliseconds. */
static void assert_reads(const char *text, const char *expected)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(LogLine) line = read_line(text, &error);
	g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
	g_autoptr(GString) got = g_string_new(error ? error->message : "");

	for (guint i = 0; line && i < line->readings->len; i++) {
		const LogReading *reading = log_line_reading(line, i);
		g_autofree char *from = time_format(reading->from, utc);

		g_string_append_printf(got, "%s%s %g", i ? " or " : "", from,
				       (double)(reading->to - reading->from) / MILLISECOND);
	}
	g_string_replace(got, "2026-03-14T", "", 0);
	if (!g_str_equal(got->str, expected))
		g_test_fail_printf("%s\ngave %s, not %s", text, got->str, expected);
	if (!g_str_equal(got->str, expected))
		g_printerr("%s\n  gave %s, not %s\n", text, got->str, expected);
}

static void test_900_ms_in_any_spelling(void)
{
	static const char *const lines[] = {
		"15:03:07.204 GET /cart took 900 ms",
		"15:03:07.204 PUT /v1.2/cart/5s took 0,9 s",
		"15:03:07,204 INFO timeout=30s took 900 ms",
		"order=1234567890 15:03:07.204 900000µs",
		"15:03:07.204 WARN done in 900 milliseconds, retrying in 5s",
		"15:03:07.204 heap=512m 3 req/s elapsed_seconds=0.9",
		"\x1b[32m15:03:07.204\x1b[0m \x1b[1mtook\x1b[0m 900\u00a0ms\r\n",
		"ts=2026-03-14T14:03:07.204Z level=info db=12ms duration=900ms ttl=1h",
		"{\"expires\":\"2026-03-15T00:00:00Z\",\"time\":\"2026-03-14T14:03:07.204Z\",\"duration_ms\":900}",
		"{\"level\":30,\"time\":1773496987204,\"user\":1234567890,\"elapsedMillis\": 900}",
		"{\"ts\":1773496987.204,\"request_time\":\"0.900\",\"upstream_response_time\":\"0.880\"}",
		"{\"@timestamp\":\"2026-03-14T14:03:07.204Z\",\"event.duration\":900000000}",
		"{\"start_time\":\"2026-03-14T14:03:06.304Z\",\"duration\":\"900ms\"}",
		"Mar 14 15:03:07 web-1 shop[812]: 2026-03-14T14:03:07.204Z took 900ms",
		"<34>1 2026-03-14T07:03:07.204-07:00 web-1 shop 812 - - latency=0.9s",
		"I, [2026-03-14T15:03:07.204000 #812]  INFO -- : Completed 200 OK in 900ms (Views: 12.3ms | ActiveRecord: 800.1ms | Allocations: 5120)",
		"2026-03-14 14:03:07.204 UTC [812] LOG:  duration: 900.000 ms  statement: SELECT now() - interval '30 seconds'",
		"2026-03-14 17:03:07.204 +03 [812] LOG:  duration: 900.000 ms",
		"2026-03-14 15:03:07.204 CET [812] LOG:  duration: 900.000 ms",
		"I0314 15:03:07.204000     812 httplog.go:132] \"HTTP\" verb=\"GET\" latency=\"900ms\"",
		"[Sat Mar 14 15:03:07.204000 2026] [php:warn] [client fe80::12:34:56:ab] took 900 ms",
		"mac=00:11:22:33:44:55 15:03:07.204 took 900 ms",
	};

	for (gsize i = 0; i < G_N_ELEMENTS(lines); i++)
		assert_reads(lines[i], "14:03:06.304Z 900");
}

static void test_other_lengths(void)
{
	assert_reads("15:03:07.200 took 1,200 ms", "14:03:06.000Z 1200");
	assert_reads("15:03:07.200 took 2 seconds", "14:03:05.200Z 2000");
	assert_reads("15:03:07.200 took 1m30s", "14:01:37.200Z 90000");
	assert_reads("15:03:07.200 timeout after 30s", "14:02:37.200Z 30000");
	assert_reads("15:03:07.200 timeout=30s status=200 in 3 tries", "14:03:06.700Z 1000");
	assert_reads("-5m", "14:54:59.500Z 1000");
}

static void test_a_time_without_a_fraction_covers_its_second(void)
{
	assert_reads(ACCESS "\"-\" \"Mozilla/5.0 Safari/537.36\" 0.900 0.880",
		     "14:03:06.100Z 1900");
	assert_reads(ACCESS "\"-\" \"curl/8.5.0\" rt=0.900 uct=\"0.001\"", "14:03:06.100Z 1900");
	assert_reads("Started GET \"/cart\" for ::1 at 2026-03-14 15:03:07 +0100\n"
		     "Completed 200 OK in 900ms (Views: 12.3ms)",
		     "14:03:07.000Z 1900");
}

static void test_two_meanings_are_both_given(void)
{
	assert_reads("15:03:07.204 duration=900", "14:03:06.304Z 900 or 13:48:07.204Z 900000");
	assert_reads("15:03:07.204 db=200ms render=1s", "14:03:07.004Z 200 or 14:03:06.204Z 1000");
	assert_reads("02/03/2026 10:00:01.0 took 1s",
		     "2026-03-02T09:00:00.000Z 1000 or 2026-02-03T09:00:00.000Z 1000");
	assert_reads("2025-10-26 02:30:01.0 took 1s",
		     "2025-10-26T01:30:00.000Z 1000 or 2025-10-26T00:30:00.000Z 1000");
}

static void test_it_says_what_it_understood(void)
{
	g_autoptr(LogLine) line = read_line("15:03:07.204 GET /cart took 1,200 ms", NULL);

	g_assert_cmpstr(log_line_reading(line, 0)->text, ==,
			"\"15:03:07.204\" is 2026-03-14T15:03:07.204+01:00, and "
			"\"took 1,200 ms\" is the 1.2s before it");
}

static void test_trace_ids(void)
{
	static const char *const lines[] = {
		ID,
		" 4BF92F3577B34DA6A3CE929D0E0E4736\n",
		"00-" ID "-00f067aa0ba902b7-01",
		"traceparent: 00-" ID "-00f067aa0ba902b7-01",
		"15:03:07.204 {\"traceId\":\"" ID "\"}",
	};

	for (gsize i = 0; i < G_N_ELEMENTS(lines); i++) {
		g_autoptr(LogLine) line = read_line(lines[i], NULL);

		g_assert_cmpstr(line->trace_id, ==, ID);
		g_assert_cmpuint(line->readings->len, ==, i == 4);
	}

	g_autoptr(LogLine) none =
		read_line("15:03:07 md5=" ID " trace_id=00000000000000000000000000000000", NULL);

	g_assert_null(none->trace_id);
}

static void test_refusals_name_the_cause(void)
{
	g_autofree char *long_line = g_strnfill(LOG_LINE_MAX_BYTES + 1, '1');
	const char *const cases[][2] = {
		{"teatime", "\"teatime\" holds no time"},
		{"order=1234567890 took 900 ms", "holds no time"},
		{"2026-03-14 14:03:07 PST took 900 ms", "give the offset"},
		{"2026-02-30 14:03:07 took 900 ms", "no such date"},
		{long_line, "at most"},
	};

	for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GError) error = NULL;

		g_assert_null(read_line(cases[i][0], &error));
		g_assert_nonnull(strstr(error->message, cases[i][1]));
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/log_line/900_ms_in_any_spelling", test_900_ms_in_any_spelling);
	g_test_add_func("/log_line/other_lengths", test_other_lengths);
	g_test_add_func("/log_line/a_time_without_a_fraction_covers_its_second",
			test_a_time_without_a_fraction_covers_its_second);
	g_test_add_func("/log_line/two_meanings_are_both_given", test_two_meanings_are_both_given);
	g_test_add_func("/log_line/it_says_what_it_understood", test_it_says_what_it_understood);
	g_test_add_func("/log_line/trace_ids", test_trace_ids);
	g_test_add_func("/log_line/refusals_name_the_cause", test_refusals_name_the_cause);
	return g_test_run();
}
