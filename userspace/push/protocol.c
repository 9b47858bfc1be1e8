#include "push/protocol.h"

#include <jansson.h>

const CounterInfo push_failure_info[PUSH_FAILURE_COUNT] = {PUSH_FAILURES(COUNTER_INFO)};
const CounterInfo push_outcome_info[PUSH_OUTCOME_COUNT] = {PUSH_OUTCOMES(COUNTER_INFO)};

void verdict_clear(Verdict *verdict)
{
	g_clear_pointer(&verdict->reason, g_free);
}

gboolean verdict_is_final(const Verdict *verdict)
{
	return verdict->accepted || verdict->failure == PUSH_FAILED_REFUSED ||
	       verdict->failure == PUSH_FAILED_QUOTA || verdict->failure == PUSH_FAILED_TOO_LARGE;
}

const Protocol *protocol_by_kind(const char *kind)
{
	static const Protocol *const all[] = {&protocol_pyroscope, &protocol_parca, &protocol_otlp};

	for (guint i = 0; i < G_N_ELEMENTS(all); i++)
		if (!g_ascii_strcasecmp(kind, all[i]->kind))
			return all[i];
	return NULL;
}

char *reply_field(const char *lines, const char *name)
{
	gsize length = strlen(name);

	for (const char *line = lines; *line; line += strspn(line, "\r\n")) {
		gsize end = strcspn(line, "\r\n");

		if (!g_ascii_strncasecmp(line, name, length) && line[length] == ':')
			return g_strstrip(g_strndup(line + length + 1, end - length - 1));
		line += end;
	}
	return NULL;
}

gboolean reply_has_type(const Reply *reply, const char *prefix)
{
	g_autofree char *type = reply_field(reply->headers->str, "content-type");

	return type && !g_ascii_strncasecmp(type, prefix, strlen(prefix));
}

gboolean message_says_too_large(const char *message)
{
	static const char *const phrases[] = {
		"exceeds the size limit", "exceeds the samples count limit", /* Pyroscope */
		"size exceeds limit",	  "request body too large",	     /* Go's HTTP server */
		"larger than max",					     /* gRPC */
	};

	for (guint i = 0; i < G_N_ELEMENTS(phrases); i++)
		if (strstr(message, phrases[i]))
			return TRUE;
	return FALSE;
}

static char *message_in_body(const Reply *reply)
{
	json_t *json = json_loadb(reply->body->str, reply->body->len, 0, NULL);
	const char *message = json_string_value(json_object_get(json, "message"));
	char *copy = g_strdup(message ? message : reply->body->str);

	json_decref(json);
	return g_strstrip(copy);
}

/*
 * Credentials and addresses are wrong for every window alike, and can be put right. Taking such an
 * answer for a refusal would throw away the whole backlog within minutes.
 */
static guint failure_of(long status)
{
	switch (status) {
	case 401:
	case 403:
	case 407:
		return PUSH_FAILED_AUTH;
	case 404:
	case 405:
	case 410:
	case 415:
	case 421:
	case 426:
	case 501:
	case 505:
		return PUSH_FAILED_ADDRESS;
	case 408:
		return PUSH_FAILED_TIMEOUT;
	case 413:
		return PUSH_FAILED_TOO_LARGE;
	case 429:
		return PUSH_FAILED_THROTTLED;
	default:
		if (status >= 500)
			return PUSH_FAILED_SERVER;
		return status >= 400 ? PUSH_FAILED_REFUSED : PUSH_FAILED_ADDRESS;
	}
}

/* A proxy's error page or a web application may well come with a 200. */
static gboolean is_receivers_success(const Reply *reply)
{
	/* Some OTLP receivers answer in JSON whatever they are sent, and Go may guess the type. */
	static const char plain[] =
		"\\A(\\s*\\{\\s*(\"partialSuccess\":\\s*\\{\\s*\\}\\s*)?\\})?\\s*\\z";

	return reply_has_type(reply, "application/proto") ||
	       reply_has_type(reply, "application/x-protobuf") ||
	       (!reply_has_type(reply, "text/html") &&
		g_regex_match_simple(plain, reply->body->str, G_REGEX_RAW, 0));
}

/*
 * Pyroscope judges each series of a request by itself, and reports one of the failures. A quota
 * lasts for hours, during which a resend would only store the other series again.
 */
static void judge_throttling(Verdict *verdict, const char *message)
{
	if (strstr(message, "reached for usage group") || strstr(message, "active series limit"))
		verdict->failure = PUSH_FAILED_QUOTA;
	verdict->is_partial =
		verdict->failure == PUSH_FAILED_QUOTA || strstr(message, "push rate limit");
}

Verdict reply_judge(const Reply *reply, const char *message)
{
	g_autofree char *text = message ? g_strdup(message) : message_in_body(reply);
	g_autofree char *stranger = NULL;
	guint failure = failure_of(reply->status);

	if (reply->status / 100 == 2) {
		if (is_receivers_success(reply))
			return (Verdict){.accepted = TRUE};
		message = stranger =
			reply_has_type(reply, "text/html")
				? g_strdup("a web page, where a receiver of profiles should be")
				: g_strconcat("not the answer of a receiver of profiles: ", text,
					      NULL);
	} else if (reply->status / 100 == 3) {
		message = "a redirect, which is never followed; give the final URL";
	} else {
		message = text;
	}
	if (failure == PUSH_FAILED_REFUSED && message_says_too_large(text))
		failure = PUSH_FAILED_TOO_LARGE;
	/* Go's and nginx's answers to plain HTTP on a TLS port, and to a missing certificate. */
	else if (failure == PUSH_FAILED_REFUSED &&
		 (strstr(text, "HTTPS server") || strstr(text, "HTTPS port") ||
		  strstr(text, "SSL certificate")))
		failure = PUSH_FAILED_TLS;

	Verdict verdict = {
		.failure = failure,
		.reason = g_strdup_printf("HTTP %ld%s%s", reply->status, *message ? ": " : "",
					  message),
	};

	if (failure == PUSH_FAILED_THROTTLED)
		judge_throttling(&verdict, text);
	return verdict;
}
