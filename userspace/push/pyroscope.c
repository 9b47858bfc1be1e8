/* Pyroscope's Push call, which is Connect: a bare message in a POST. */
#include "base/times.h"
#include "format/gzip.h"
#include "format/protobuf.h"
#include "push/protocol.h"
#include "pyroscope.pb-c.h"

/* Takes over `pprof`. */
static Pyroscope__Series *new_series(Parts *parts, const Series *series, GBytes *pprof)
{
	Pyroscope__Series *message = parts_message(parts, &pyroscope__series__descriptor);
	Pyroscope__Sample *sample = parts_message(parts, &pyroscope__sample__descriptor);

	message->labels = parts_array(parts, series->label_count + 1, sizeof(void *));
	while (message->n_labels <= series->label_count) {
		SeriesLabel text = series_label(series, message->n_labels);
		Pyroscope__Label *label = parts_message(parts, &pyroscope__label__descriptor);

		label->name = (char *)text.name;
		label->value = (char *)text.value;
		message->labels[message->n_labels++] = label;
	}
	sample->pprof = parts_bytes(parts, pprof);
	message->samples = parts_array(parts, 1, sizeof(void *));
	message->samples[message->n_samples++] = sample;
	return message;
}

/* All series go in one request, because each answer waits for a write to the object store. */
static GBytes *encode(Piece piece, gsize *size)
{
	g_autoptr(GArray) all = piece_series(piece);
	g_autoptr(Parts) parts = parts_new();
	g_autofree Pyroscope__Series **list = g_new0(Pyroscope__Series *, all->len);
	Pyroscope__Request request = PYROSCOPE__REQUEST__INIT;
	g_autoptr(GBytes) message = NULL;

	for (guint i = 0; i < all->len; i++) {
		const Series *series = &g_array_index(all, Series, i);

		list[i] = new_series(parts, series, series_pprof(series));
	}
	request.series = list;
	request.n_series = all->len;
	message = protobuf_pack(&request.base);
	*size = g_bytes_get_size(message);
	return gzip_compress(message);
}

/* From "the ingestion window starts at 2026-01-02 03:04:05.678 +0000 UTC", or 0. */
static gint64 oldest_accepted(const char *message)
{
	static const char phrase[] = "the ingestion window starts at ";
	const char *start = strstr(message, phrase);
	const char *end = start ? strstr(start, " UTC") : NULL;
	g_autofree char *text = NULL;
	gint64 time;

	if (!end)
		return 0;
	start += strlen(phrase);
	text = g_strndup(start, MAX(end - start, 0));
	return time_parse(text, 0, NULL, &time, NULL) ? time : 0;
}

static Verdict judge(const Reply *reply)
{
	Verdict verdict = reply_judge(reply, NULL);

	if (!verdict.accepted && verdict.failure == PUSH_FAILED_REFUSED)
		verdict.oldest = oldest_accepted(verdict.reason);
	return verdict;
}

const Protocol protocol_pyroscope = {
	.kind = "pyroscope",
	.path = "/push.v1.PusherService/Push",
	.headers =
		(const char *const[]){"Content-Type: application/proto", "Content-Encoding: gzip",
				      "Connect-Protocol-Version: 1", NULL},
	.service_label = "service_name",
	.has_spans = TRUE,
	.max_depth = 1000, /* beyond which it would cut off the leaf end */
	.encode = encode,
	.judge = judge,
};
