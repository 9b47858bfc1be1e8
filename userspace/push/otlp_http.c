/* OTLP over HTTP, with binary protobuf. */
#include "format/gzip.h"
#include "format/otlp.h"
#include "otlp.pb-c.h"
#include "push/protocol.h"

static GBytes *encode(Piece piece, gsize *size)
{
	g_autoptr(GArray) all = piece_series(piece);
	/* Only a series that is alone in its piece can be a part of one. */
	ProfileSpan span = g_array_index(all, Series, 0).span;
	g_autoptr(GBytes) message = otlp_encode(piece.profile, piece.first, piece.count, span);

	*size = g_bytes_get_size(message);
	return gzip_compress(message);
}

static Verdict judge_success(const Reply *reply)
{
	Otlp__Response *response =
		otlp__response__unpack(NULL, reply->body->len, (const guint8 *)reply->body->str);
	const Otlp__PartialSuccess *partial = response ? response->partial_success : NULL;
	Verdict verdict = {.accepted = TRUE};

	if (partial && partial->rejected_profiles)
		verdict = (Verdict){
			.failure = PUSH_FAILED_REFUSED,
			.reason =
				g_strdup_printf("%" G_GINT64_FORMAT " profiles were rejected: %s",
						partial->rejected_profiles, partial->error_message),
		};
	else if (partial && *partial->error_message)
		verdict.reason = g_strdup(partial->error_message);
	if (response)
		otlp__response__free_unpacked(response, NULL);
	return verdict;
}

static Verdict judge(const Reply *reply)
{
	Otlp__Status *status = NULL;
	Verdict verdict;

	if (reply_has_type(reply, "application/x-protobuf"))
		status = otlp__status__unpack(NULL, reply->body->len,
					      (const guint8 *)reply->body->str);
	verdict = reply_judge(reply, status ? status->message : NULL);
	if (status)
		otlp__status__free_unpacked(status, NULL);
	if (verdict.accepted)
		return judge_success(reply);
	/* The specification allows another try only after 502, 503 and 504. */
	if (verdict.failure == PUSH_FAILED_SERVER && (reply->status < 502 || reply->status > 504))
		verdict.failure = PUSH_FAILED_REFUSED;
	return verdict;
}

const Protocol protocol_otlp = {
	.kind = "otlp",
	.path = "/v1development/profiles",
	.headers = (const char *const[]){"Content-Type: application/x-protobuf",
					 "Content-Encoding: gzip", NULL},
	.has_resources = TRUE,
	.has_spans = TRUE,
	.encode = encode,
	.judge = judge,
};
