/* What each protocol makes of an answer, and how long a destination then waits. */
#include "base/clock.h"
#include "push/pace.h"
#include "push/protocol.h"

#define ACCEPTED PUSH_FAILURE_COUNT
#define PROTOBUF "Content-Type: application/x-protobuf\r\n"
#define BYTES(text) text, sizeof(text) - 1

typedef struct {
	long status;
	const char *headers, *body;
	gsize size;
	guint expected;
	const char *reason;
} Case;

static Verdict judge(const Protocol *protocol, const Case *answer)
{
	g_autoptr(GString) headers = g_string_new(answer->headers);
	g_autoptr(GString) body = g_string_new_len(answer->body, (gssize)answer->size);

	return protocol->judge(&(Reply){answer->status, headers, body});
}

static void check(const Protocol *protocol, const Case *cases, gsize count)
{
	for (gsize i = 0; i < count; i++) {
		g_auto(Verdict) verdict = judge(protocol, &cases[i]);
		guint found = verdict.accepted ? ACCEPTED : verdict.failure;

		if (found != cases[i].expected)
			g_test_fail_printf("%s, case %zu: %u", protocol->kind, i, found);
		if (cases[i].reason)
			g_assert_cmpstr(verdict.reason, ==, cases[i].reason);
	}
}

static void test_rules_that_all_share(void)
{
	static const Case cases[] = {
		{200, "content-type: TEXT/html\r\n", BYTES("<p>Sign in"), PUSH_FAILED_ADDRESS,
		 NULL},
		{200, "content-type: text/plain\r\n", BYTES("no healthy upstream"),
		 PUSH_FAILED_ADDRESS, NULL},
		{200, "content-type: application/json\r\n", BYTES("{\"error\":\"sign in\"}"),
		 PUSH_FAILED_ADDRESS, NULL},
		{200, "", BYTES("<html>Sign in"), PUSH_FAILED_ADDRESS, NULL},
		{302, "", BYTES(""), PUSH_FAILED_ADDRESS, NULL},
		{400, "", BYTES("no\n"), PUSH_FAILED_REFUSED, "HTTP 400: no"},
		{400, "", BYTES("Client sent an HTTP request to an HTTPS server."), PUSH_FAILED_TLS,
		 NULL},
		{401, "", BYTES(""), PUSH_FAILED_AUTH, "HTTP 401"},
		{403, "", BYTES(""), PUSH_FAILED_AUTH, NULL},
		{404, "", BYTES(""), PUSH_FAILED_ADDRESS, NULL},
		{413, "", BYTES(""), PUSH_FAILED_TOO_LARGE, NULL},
		{422, "", BYTES(""), PUSH_FAILED_REFUSED, NULL},
		{429, "", BYTES(""), PUSH_FAILED_THROTTLED, NULL},
		{502, "", BYTES(""), PUSH_FAILED_SERVER, NULL},
		{503, "", BYTES(""), PUSH_FAILED_SERVER, NULL},
		{504, "", BYTES(""), PUSH_FAILED_SERVER, NULL},
	};

	check(&protocol_pyroscope, cases, G_N_ELEMENTS(cases));
	check(&protocol_parca, cases, G_N_ELEMENTS(cases));
	check(&protocol_otlp, cases, G_N_ELEMENTS(cases));
}

static void test_pyroscope(void)
{
	static const Case cases[] = {
		{200, "", BYTES(""), ACCEPTED, NULL},
		{200, "Content-Type: application/proto\r\n", BYTES("\x1f\x8b\x08"), ACCEPTED, NULL},
		{429, "", BYTES("{\"message\":\"limit of 1 GiB/day reached for usage group a\"}"),
		 PUSH_FAILED_QUOTA, NULL},
		{429, "", BYTES("{\"message\":\"Maximum active series limit exceeded (9/9)\"}"),
		 PUSH_FAILED_QUOTA, NULL},
		{429, "", BYTES("{\"message\":\"limit of 1 GiB/day reached, next reset at 1\"}"),
		 PUSH_FAILED_THROTTLED, NULL},
		{408, "", BYTES(""), PUSH_FAILED_TIMEOUT, NULL},
		{500, "", BYTES("{\"code\":\"internal\",\"message\":\"a \\\"b\\\"\"}"),
		 PUSH_FAILED_SERVER, "HTTP 500: a \"b\""},
		{400, "", BYTES("{\"message\":\"it exceeds the samples count limit (9)\"}"),
		 PUSH_FAILED_TOO_LARGE, NULL},
	};
	static const Case old = {
		400, "",
		BYTES("{\"message\":\"outside (profile timestamp: 2020-01-01 00:00:00 +0000 UTC, the "
		      "ingestion window starts at 2023-11-14 22:13:20.5 +0000 UTC and ends at "
		      "2023-11-14 23:23:20.5 +0000 UTC)\"}"),
		PUSH_FAILED_REFUSED, NULL};
	g_auto(Verdict) verdict = judge(&protocol_pyroscope, &old);

	check(&protocol_pyroscope, cases, G_N_ELEMENTS(cases));
	g_assert_cmpint(verdict.oldest, ==, 1700000000500 * MILLISECOND);
}

static void test_parca(void)
{
	static const Case cases[] = {
		{200, "", BYTES("\0\0\0\0\0\x80\0\0\0\x10grpc-status: 0\r\n"), ACCEPTED, NULL},
		{200, "", BYTES("\0\0\0\0\0\x80\0\0\0\x10grpc-status: 0"), PUSH_FAILED_ADDRESS,
		 NULL},
		{200, "", BYTES(""), PUSH_FAILED_ADDRESS, NULL},
		{200, "Grpc-Status: 3\r\nGrpc-Message: no%20good\r\n", BYTES(""),
		 PUSH_FAILED_REFUSED, "gRPC status 3: no good"},
		{200, "grpc-status: 2\r\ngrpc-message: disk\r\n", BYTES(""), PUSH_FAILED_SERVER,
		 NULL},
		{200, "grpc-status: 2\r\ngrpc-message: invalid profile type\r\n", BYTES(""),
		 PUSH_FAILED_REFUSED, NULL},
		{200, "grpc-status: 8\r\n", BYTES(""), PUSH_FAILED_THROTTLED, NULL},
		{200, "grpc-status: 8\r\ngrpc-message: message larger than max\r\n", BYTES(""),
		 PUSH_FAILED_TOO_LARGE, NULL},
		{200, "grpc-status: 14\r\n", BYTES(""), PUSH_FAILED_SERVER, NULL},
		{200, "grpc-status: 16\r\n", BYTES(""), PUSH_FAILED_AUTH, NULL},
	};

	check(&protocol_parca, cases, G_N_ELEMENTS(cases));
}

static void test_otlp(void)
{
	static const Case cases[] = {
		{200, PROTOBUF, BYTES(""), ACCEPTED, NULL},
		{200, PROTOBUF, BYTES("\x0a\0"), ACCEPTED, NULL},
		{200, PROTOBUF, BYTES("\x0a\x04\x12\x02hm"), ACCEPTED, "hm"},
		{200, PROTOBUF, BYTES("\x0a\x06\x08\x02\x12\x02no"), PUSH_FAILED_REFUSED,
		 "2 profiles were rejected: no"},
		{202, "Content-Type: application/json\r\n", BYTES("{\"partialSuccess\":{}}\n"),
		 ACCEPTED, NULL},
		{200, "", BYTES("\x0a\0"), ACCEPTED, NULL},
		{400, PROTOBUF, BYTES("\x08\x03\x12\x02no"), PUSH_FAILED_REFUSED, "HTTP 400: no"},
		{500, "", BYTES(""), PUSH_FAILED_REFUSED, NULL},
	};

	check(&protocol_otlp, cases, G_N_ELEMENTS(cases));
}

static void test_backoff_doubles_to_a_minute(void)
{
	Pace pace = pace_new();

	for (gint64 i = 0, ceiling = SECOND; i < 100;
	     i++, ceiling = MIN(2 * ceiling, 60 * SECOND)) {
		gint64 wait = pace_retry(&pace, 0);

		g_assert_cmpint(wait, >=, ceiling / 2);
		g_assert_cmpint(wait, <=, ceiling);
	}
}

/* Spread evenly, a second would get 2,000, 1,111 and 333 of them; one sigma is under 45. */
static void test_a_fleet_does_not_send_at_once(void)
{
	guint starts[5] = {0}, windows[9] = {0}, retries[30] = {0};

	for (guint i = 0; i < 10000; i++) {
		Pace pace = pace_new();
		gint64 retry = pace_retry(&pace, 60 * SECOND);

		g_assert_cmpint(retry, >=, 60 * SECOND);
		g_assert_cmpuint(++starts[pace_start() / SECOND], <, 2500);
		g_assert_cmpuint(++windows[pace_fresh(&pace, 10 * SECOND) / SECOND], <, 1500);
		g_assert_cmpuint(++retries[retry / SECOND - 60], <, 550);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/push/retries/rules-that-all-share", test_rules_that_all_share);
	g_test_add_func("/push/retries/pyroscope", test_pyroscope);
	g_test_add_func("/push/retries/parca", test_parca);
	g_test_add_func("/push/retries/otlp", test_otlp);
	g_test_add_func("/push/pace/backoff-doubles-to-a-minute", test_backoff_doubles_to_a_minute);
	g_test_add_func("/push/pace/a-fleet-does-not-send-at-once",
			test_a_fleet_does_not_send_at_once);
	return g_test_run();
}
