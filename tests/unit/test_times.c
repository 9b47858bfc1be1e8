/* Times, durations and sizes as people write them. */
#include "base/clock.h"
#include "base/error.h"
#include "base/times.h"
#include "base/units.h"

#define NOW (G_GINT64_CONSTANT(1773500400) * SECOND) /* 2026-03-14T15:00:00Z, a Saturday */
/* Central Europe's rules, spelled out so that no zone files are needed. */
#define ZONE "CET-1CEST,M3.5.0,M10.5.0/3"

static gint64 from_iso(const char *text)
{
	g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(text, NULL);

	return g_date_time_to_unix(time) * SECOND + g_date_time_get_microsecond(time) * MICROSECOND;
}

static void log_spellings_give_the_same_instant(void)
{
	static const char *const cases[][2] = {
		{"2026-03-14T14:03:07.25Z", "2026-03-14T14:03:07.25Z"},
		{"2026-03-14t15:03:07,250+01:00"},
		{"2026-03-14 15:03:07,250"},
		{" [2026-03-14 15:03:07.250]\r\n"},
		{"\xef\xbb\xbf\"2026-03-14\u00a015:03:07.25\","},
		{"2026/03/14 15:03:07.250000"},
		{"2026-03-14 09:03:07.25-05"},
		{"2026-03-14 19:33:07.25 +0530"},
		{"2026-03-14 14:03:07.25 UTC"},
		{"2026-03-14 15:03:07.25 CET"},
		{"2026-03-14 07:03:07.25 -0700 PDT m=+0.001"},
		{"20260314T140307.25Z"},
		{"14-Mar-2026 15:03:07.250"},
		{"14.03.2026 15:03:07.25"},
		{"03/14/2026 3:03:07.25 PM"},
		{"14/03/2026, 15:03:07.25"},
		{"Mar 14 15:03:07.25"},
		{"March 14, 2026 3:03:07.25pm"},
		{"I0314 15:03:07.250000"},
		{"15:03:07.25"},
		{"14:03:07.25Z"},
		{"1773496987.25"},
		{"@1773496987.25"},
		{"1773496987250"},
		{"1773496987250000"},
		{"1773496987250000000"},
		{"-56m52.75s"},
		{"now - 3412.75"},
		{"3412750 ms ago"},
		{"[14/Mar/2026:07:03:07 -0700]", "2026-03-14T14:03:07Z"},
		{"Sat, 14 Mar 2026 14:03:07 GMT"},
		{"Sat Mar 14 15:03:07 CET 2026"},
		{"[Sat Mar 14 15:03:07.000 2026]"},
		{"Sat 2026-03-14 15:03:07 CET"},
		{"2026-03-14", "2026-03-13T23:00:00Z"},
		{"12:00 am"},
		{"now", "2026-03-14T15:00:00Z"},
		{"16:00"},
		{"23:30", "2026-03-13T22:30:00Z"},
		{"Dec  1 00:00:00", "2025-11-30T23:00:00Z"},
		{"Feb 29 12:00", "2024-02-29T11:00:00Z"},
		{"03/03/2026 01:00", "2026-03-03T00:00:00Z"},
		{"2025-10-26 02:30+02:00", "2025-10-26T00:30:00Z"},
		{"2025-10-26 02:30 CEST"},
		{"2025-10-26 02:30 CET", "2025-10-26T01:30:00Z"},
		{"2025-10-26 01:59:59", "2025-10-25T23:59:59Z"},
		{"2025-10-26 03:00", "2025-10-26T02:00:00Z"},
		{"2025-03-30 03:00", "2025-03-30T01:00:00Z"},
	};
	g_autoptr(GTimeZone) zone = g_time_zone_new_identifier(ZONE);
	const char *expected = NULL;

	for (guint i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GError) error = NULL;
		gint64 time = 0;

		expected = cases[i][1] ?: expected;
		g_test_message("%s", cases[i][0]);
		time_parse(cases[i][0], NOW, zone, &time, &error);
		g_assert_no_error(error);
		g_assert_cmpint(time, ==, from_iso(expected));
	}
}

static void doubtful_times_get_their_reason(void)
{
	static const char *const cases[][2] = {
		{"2025-10-26 02:30", "add the offset, +02:00 or +01:00"},
		{"2025-10-26 02:00:00", "came twice"},
		{"Oct 26 02:59:59.9", "came twice"},
		{"2025-03-30 02:30", "was skipped"},
		{"03/04/2026 10:00", "2026-03-04 or 2026-04-03"},
		{"20260314", "2026-03-14"},
		{"2026-03-14 10:00 CST", "give the offset"},
		{"2026-02-30", "no such date"},
		{"9999-01-01", "no such date"},
		{"25:00", "no such time"},
		{"99999999999", "after the year"},
		{"-5x", "not a duration"},
		{"", "not a time"},
		{"sat ", "not a time"},
		{"teatime", "not a time"},
		{"\xff", "is text"},
	};
	g_autoptr(GTimeZone) zone = g_time_zone_new_identifier(ZONE);

	for (guint i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GError) error = NULL;

		g_test_message("%s", cases[i][1]);
		g_assert_false(time_parse(cases[i][0], NOW, zone, &(gint64){0}, &error));
		g_assert_error(error, SMOLDER_ERROR, ERROR_USAGE);
		g_assert_nonnull(strstr(error->message, cases[i][1]));
	}
}

static void an_end_without_a_date_follows_the_start(void)
{
	static const struct {
		const char *from, *to;
		gint64 minutes;
	} cases[] = {
		{"15:59", "16:01", 2},
		{"23:59", "00:02", 3},
		{"2026-01-05 10:00", "10:04", 4},
		{"Dec 31 23:55", "Jan 1", 5},
		{"-10m", "-4m", 6},
		{"-1m", "-2m", 0},
		{"10:00", "10:00", 0},
	};
	g_autoptr(GTimeZone) zone = g_time_zone_new_identifier(ZONE);

	for (guint i = 0; i < G_N_ELEMENTS(cases); i++) {
		gint64 from = 0, to = 0;

		g_assert_cmpint(
			time_parse_range(cases[i].from, cases[i].to, NOW, zone, &from, &to, NULL),
			==, cases[i].minutes > 0);
		g_assert_cmpint(to - from, ==, cases[i].minutes * 60 * SECOND);
	}
}

static void printed_times_read_back(void)
{
	g_autoptr(GTimeZone) zone = g_time_zone_new_identifier(ZONE);

	for (gint64 time = NOW; time < NOW + SECOND * 400 * 86400; time += 70000123 * MILLISECOND) {
		g_autofree char *text = time_format(time, zone);
		gint64 read = 0;

		g_assert_cmpint(from_iso(text) / SECOND, ==, time / SECOND);
		g_assert_true(time_parse(text, NOW, NULL, &read, NULL));
		g_assert_cmpint(read, ==, time);
	}
}

static void durations_take_units(void)
{
	static const char *const cases[][2] = {
		{"10", "10s"},	     {"0", "0s"},      {".9", "900ms"},	 {"1.5H", "1h30m"},
		{"1m 30s", "1m30s"}, {"7 days", "7d"}, {"2w", "14d"},	 {" 250µs\r\n", "250us"},
		{"1500ms", "1.5s"},  {"", NULL},       {"-1s", NULL},	 {"5 parsecs", NULL},
		{"1m30", NULL},	     {"1e3", NULL},    {"1.2.3s", NULL}, {"20000w", NULL},
		{"s", NULL},	     {"6M", NULL},     {"1h 6 M", NULL}, {"6mo", NULL},
		{"6MIN", "6m"},
	};

	for (guint i = 0; i < G_N_ELEMENTS(cases); i++) {
		gint64 duration;
		g_autofree char *text = duration_parse(cases[i][0], &duration, NULL)
						? duration_format(duration)
						: NULL;

		g_assert_cmpstr(text, ==, cases[i][1]);
	}
	g_assert_true(retention_parse("30d", &(gint64){0}, NULL));
	g_assert_false(retention_parse("30", &(gint64){0}, NULL));
}

static void sizes_take_units(void)
{
	static const struct {
		const char *text;
		guint64 bytes;
	} cases[] = {
		{"512", 512},	     {"1GB", 1000000000}, {"1.5 k", 1500},
		{"64MiB", 64 << 20}, {"2gi", 1UL << 31},  {"", 0},
		{"1GBs", 0},	     {"-1", 0},		  {"1G1M", 0},
		{"99999999TB", 0},
	};
	g_autofree char *printed = size_format(1500000);

	for (guint i = 0; i < G_N_ELEMENTS(cases); i++) {
		guint64 bytes = 0;

		g_assert_cmpint(size_parse(cases[i].text, &bytes, NULL), ==, cases[i].bytes > 0);
		g_assert_cmpuint(bytes, ==, cases[i].bytes);
	}
	g_assert_cmpstr(printed, ==, "1.5 MB");
}

#define ADD(test) g_test_add_func("/times/" #test, test)

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	ADD(log_spellings_give_the_same_instant);
	ADD(doubtful_times_get_their_reason);
	ADD(an_end_without_a_date_follows_the_start);
	ADD(printed_times_read_back);
	ADD(durations_take_units);
	ADD(sizes_take_units);
	return g_test_run();
}
