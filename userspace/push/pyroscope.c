/* Pyroscope's Push call, which is Connect: a bare message in a POST. */
#include "base/times.h"
#include "format/gzip.h"
#include "format/protobuf.h"
#include "push/protocol.h"
#include "pyroscope.pb-c.h"

typedef struct {
	Pyroscope__Series message;
	Pyroscope__Sample sample, *samples[1];
} Parts;

static Pyroscope__Label *new_label(GPtrArray *memory, const char *name, const char *value)
{
	Pyroscope__Label *label = g_new(Pyroscope__Label, 1);

	g_ptr_array_add(memory, label);
	pyroscope__label__init(label);
	label->name = (char *)name;
	label->value = (char *)value;
	return label;
}

/* Takes over `pprof`. Everything is freed with `memory`. */
static Pyroscope__Series *new_series(GPtrArray *memory, const Series *series, GBytes *pprof)
{
	const Profile *profile = series->piece.profile;
	Pyroscope__Label **labels = g_new(Pyroscope__Label *, series->label_count + 1);
	Parts *parts = g_new(Parts, 1);

	*parts = (Parts){PYROSCOPE__SERIES__INIT, PYROSCOPE__SAMPLE__INIT, {&parts->sample}};
	labels[0] = new_label(memory, "__name__", series_name(series));
	for (guint i = 0; i < series->label_count; i++)
		labels[i + 1] = new_label(memory, profile_string(profile, series->labels[i].key),
					  profile_string(profile, series->labels[i].value));
	parts->message.labels = labels;
	parts->message.n_labels = series->label_count + 1;
	parts->message.samples = parts->samples;
	parts->message.n_samples = 1;
	parts->sample.pprof.data = g_bytes_unref_to_data(pprof, &parts->sample.pprof.len);
	g_ptr_array_add(memory, parts->sample.pprof.data);
	g_ptr_array_add(memory, labels);
	g_ptr_array_add(memory, parts);
	return &parts->message;
}

/* All series go in one request, because each answer waits for a write to the object store. */
static GBytes *encode(Piece piece, gsize *size)
{
	g_autoptr(GArray) all = piece_series(piece);
	g_autoptr(GPtrArray) memory = g_ptr_array_new_with_free_func(g_free);
	g_autofree Pyroscope__Series **list = g_new0(Pyroscope__Series *, all->len);
	Pyroscope__Request request = PYROSCOPE__REQUEST__INIT;
	g_autoptr(GBytes) message = NULL;

	for (guint i = 0; i < all->len; i++) {
		const Series *series = &g_array_index(all, Series, i);

		list[i] = new_series(memory, series, series_pprof(series));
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
	.max_depth = 1000, /* beyond which it would cut off the leaf end */
	.encode = encode,
	.judge = judge,
};
