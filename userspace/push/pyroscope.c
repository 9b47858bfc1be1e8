/* Pyroscope's Push call, which is Connect: a bare message in a POST. */
#include "base/times.h"
#include "format/gzip.h"
#include "format/protobuf.h"
#include "push/protocol.h"
#include "pyroscope.pb-c.h"

typedef struct {
	Pyroscope__Series message;
	Pyroscope__Label name, service, *labels[2];
	Pyroscope__Sample sample, *samples[1];
} Parts;

static void fill_parts(Parts *parts, const Series *series, GBytes *pprof)
{
	pyroscope__series__init(&parts->message);
	pyroscope__label__init(&parts->name);
	pyroscope__label__init(&parts->service);
	pyroscope__sample__init(&parts->sample);
	parts->name.name = "__name__";
	parts->name.value = (char *)series_name(series);
	parts->service.name = PIECE_SERVICE_LABEL;
	parts->service.value = (char *)series->service;
	parts->labels[0] = &parts->name;
	parts->labels[1] = &parts->service;
	parts->sample.pprof.data = (guint8 *)g_bytes_get_data(pprof, &parts->sample.pprof.len);
	parts->samples[0] = &parts->sample;
	parts->message.labels = parts->labels;
	parts->message.n_labels = *series->service ? 2 : 1;
	parts->message.samples = parts->samples;
	parts->message.n_samples = 1;
}

/*
 * Pyroscope makes series of the samples' labels itself, except of the service's name. All services
 * go in one request, because it answers each only after a write to its object store.
 */
static GBytes *encode(Piece piece, gsize *size)
{
	g_autoptr(GArray) all = piece_series(piece);
	g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
	g_autofree Parts *parts = g_new0(Parts, all->len);
	g_autofree Pyroscope__Series **list = g_new0(Pyroscope__Series *, all->len);
	Pyroscope__Request request = PYROSCOPE__REQUEST__INIT;
	g_autoptr(GBytes) message = NULL;

	for (guint i = 0; i < all->len; i++) {
		const Series *series = &g_array_index(all, Series, i);

		g_ptr_array_add(files, series_pprof(series));
		fill_parts(&parts[i], series, files->pdata[i]);
		list[i] = &parts[i].message;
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
	.by_service = TRUE,
	.max_depth = 1000, /* beyond which it would cut off the leaf end */
	.encode = encode,
	.judge = judge,
};
