/* Parca's WriteRaw call, as gRPC-Web, which passes through any HTTP proxy. */
#include "base/cursor.h"
#include "format/gzip.h"
#include "format/protobuf.h"
#include "parca.pb-c.h"
#include "push/protocol.h"

#define FRAME_TRAILERS 0x80

enum {
	GRPC_OK = 0,
	GRPC_INVALID_ARGUMENT = 3,
	GRPC_DEADLINE_EXCEEDED = 4,
	GRPC_NOT_FOUND = 5,
	GRPC_ALREADY_EXISTS = 6,
	GRPC_PERMISSION_DENIED = 7,
	GRPC_RESOURCE_EXHAUSTED = 8,
	GRPC_UNIMPLEMENTED = 12,
	GRPC_UNAUTHENTICATED = 16,
};

/* Takes over `pprof`. */
static Parca__Series *new_series(Parts *parts, const Series *series, GBytes *pprof)
{
	Parca__Series *message = parts_message(parts, &parca__series__descriptor);
	Parca__Labels *set = message->labels = parts_message(parts, &parca__labels__descriptor);
	Parca__Sample *sample = parts_message(parts, &parca__sample__descriptor);

	set->labels = parts_array(parts, series->label_count + 1, sizeof(void *));
	while (set->n_labels <= series->label_count) {
		SeriesLabel text = series_label(series, set->n_labels);
		Parca__Label *label = parts_message(parts, &parca__label__descriptor);

		label->name = (char *)text.name;
		label->value = (char *)text.value;
		set->labels[set->n_labels++] = label;
	}
	sample->pprof = parts_bytes(parts, pprof);
	message->samples = parts_array(parts, 1, sizeof(void *));
	message->samples[message->n_samples++] = sample;
	return message;
}

/* A frame is a byte of flags, a big-endian length and the message. */
static GBytes *frame(const ProtobufCMessage *message)
{
	g_autoptr(GBytes) bytes = protobuf_pack(message);
	guint32 length = GUINT32_TO_BE(g_bytes_get_size(bytes));
	GByteArray *body = g_byte_array_new();

	g_byte_array_append(body, (const guint8 *)"", 1);
	g_byte_array_append(body, (const guint8 *)&length, sizeof(length));
	g_byte_array_append(body, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
	return g_byte_array_free_to_bytes(body);
}

static GBytes *encode(Piece piece, gsize *size)
{
	g_autoptr(GArray) all = piece_series(piece);
	g_autoptr(Parts) parts = parts_new();
	g_autofree Parca__Series **list = g_new0(Parca__Series *, all->len);
	Parca__Request request = PARCA__REQUEST__INIT;

	*size = 0;
	for (guint i = 0; i < all->len; i++) {
		const Series *series = &g_array_index(all, Series, i);
		g_autoptr(GBytes) pprof = series_pprof(series);

		*size += g_bytes_get_size(pprof);
		list[i] = new_series(parts, series, gzip_compress(pprof));
	}
	request.series = list;
	request.n_series = all->len;
	request.normalized = TRUE;
	return frame(&request.base);
}

/* The lines that hold the call's status: the closing frame, or the headers if there is none. */
static char *status_lines(const Reply *reply)
{
	Cursor cursor = cursor_of(reply->body->str, reply->body->len);

	while (cursor_left(&cursor)) {
		guint8 flags = cursor_u8(&cursor);
		guint32 length = cursor_u32(&cursor);
		Cursor payload = cursor_slice(&cursor, GUINT32_FROM_BE(length));

		if (!payload.failed && flags & FRAME_TRAILERS)
			return g_strndup((const char *)payload.start, cursor_left(&payload));
	}
	return g_strdup(reply->headers->str);
}

static guint failure_of(guint64 code, const char *message)
{
	switch (code) {
	case GRPC_INVALID_ARGUMENT:
	case GRPC_ALREADY_EXISTS:
		return PUSH_FAILED_REFUSED;
	case GRPC_DEADLINE_EXCEEDED:
		return PUSH_FAILED_TIMEOUT;
	case GRPC_NOT_FOUND:
	case GRPC_UNIMPLEMENTED:
		return PUSH_FAILED_ADDRESS;
	case GRPC_PERMISSION_DENIED:
	case GRPC_UNAUTHENTICATED:
		return PUSH_FAILED_AUTH;
	case GRPC_RESOURCE_EXHAUSTED:
		return message_says_too_large(message) ? PUSH_FAILED_TOO_LARGE
						       : PUSH_FAILED_THROTTLED;
	default:
		/* Parca gives its storage's outages and this fault of the data the same code. */
		return strstr(message, "invalid profile type") ? PUSH_FAILED_REFUSED
							       : PUSH_FAILED_SERVER;
	}
}

static Verdict judge(const Reply *reply)
{
	g_autofree char *lines = status_lines(reply);
	g_autofree char *status = reply_field(lines, "grpc-status");
	g_autofree char *escaped = reply_field(lines, "grpc-message");
	g_autofree char *message = g_uri_unescape_string(escaped, NULL);
	const char *text = message ? message : "";
	guint64 code;

	if (reply->status / 100 != 2)
		return reply_judge(reply, NULL);
	if (!status || !g_ascii_string_to_unsigned(status, 10, 0, G_MAXINT, &code, NULL))
		return (Verdict){
			.failure = PUSH_FAILED_ADDRESS,
			.reason =
				g_strdup("the answer has no gRPC-Web status, so it is not Parca's"),
		};
	if (code == GRPC_OK)
		return (Verdict){.accepted = TRUE};
	return (Verdict){
		.failure = failure_of(code, text),
		.reason = g_strdup_printf("gRPC status %u: %s", (guint)code, text),
	};
}

const Protocol protocol_parca = {
	.kind = "parca",
	.path = "/parca.profilestore.v1alpha1.ProfileStoreService/WriteRaw",
	.headers = (const char *const[]){"Content-Type: application/grpc-web+proto",
					 "X-Grpc-Web: 1", NULL},
	.encode = encode,
	.judge = judge,
};
