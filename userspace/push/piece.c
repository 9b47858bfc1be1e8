#include "push/piece.h"

#include "format/pprof.h"

static gboolean same_series(const Profile *profile, guint32 first, guint32 second)
{
	const Sample *a = profile_sample(profile, first), *b = profile_sample(profile, second);

	return a->event == b->event && a->labels == b->labels;
}

/* When sample number `index` of `total` would be due, were they evenly spaced. */
static gint64 share_of(ProfileSpan span, guint32 index, guint32 total)
{
	gint64 duration = MAX(span.duration, (gint64)total);

	return span.start + duration / total * index + duration % total * index / total;
}

/* The series that starts at `first` and ends at `limit` or sooner. */
static Series series_at(const Profile *profile, guint32 first, guint32 limit)
{
	const Sample *sample = profile_sample(profile, first);
	ProfileSpan window = profile_span(profile);
	guint32 from = first, to = first + 1;
	guint label_count;
	const Label *labels = profile_labels(profile, sample->labels, &label_count);
	gint64 start;

	while (from > 0 && same_series(profile, from - 1, first))
		from--;
	while (to < profile_sample_count(profile) && same_series(profile, to, first))
		to++;
	limit = MIN(limit, to);
	start = share_of(window, first - from, to - from);

	const Event *event = profile_event(profile, sample->event);
	/* A profile without a duration is a level to Parca, and one with a duration a change. */
	ProfileSpan span =
		event->is_gauge
			? (ProfileSpan){sample->wall + (first - from), 0}
			: (ProfileSpan){start, share_of(window, limit - from, to - from) - start};

	return (Series){
		.piece = {profile, first, limit - first},
		.event = event,
		.labels = labels,
		.label_count = label_count,
		.span = span,
	};
}

GArray *piece_series(Piece piece)
{
	GArray *all = g_array_new(FALSE, FALSE, sizeof(Series));

	for (guint32 at = piece.first, end = at + piece.count; at < end;) {
		Series series = series_at(piece.profile, at, end);

		g_array_append_val(all, series);
		at += series.piece.count;
	}
	return all;
}

gboolean piece_is_one_series(Piece piece)
{
	return same_series(piece.profile, piece.first, piece.first + piece.count - 1);
}

void piece_split(Piece piece, Piece halves[2])
{
	g_autoptr(GArray) all = piece_series(piece);
	gint64 middle = piece.count / 2, cut = middle;

	for (guint i = 1; i < all->len; i++) {
		gint64 border = g_array_index(all, Series, i).piece.first - piece.first;

		if (i == 1 || ABS(border - middle) < ABS(cut - middle))
			cut = border;
	}
	halves[0] = (Piece){piece.profile, piece.first, cut};
	halves[1] = (Piece){piece.profile, piece.first + cut, piece.count - cut};
}

GBytes *series_pprof(const Series *series)
{
	PprofOptions options = {
		.raw = TRUE,
		.without_ids = TRUE,
		.event = series->event->name,
		.labels = (const char *const[]){LABEL_TRACE_ID, LABEL_SPAN_ID, NULL},
		.first = series->piece.first,
		.count = series->piece.count,
		.span = &series->span,
	};

	return pprof_encode(series->piece.profile, &options);
}

SeriesLabel series_label(const Series *series, guint index)
{
	const Profile *profile = series->piece.profile;
	const Event *event = series->event;

	if (!index)
		return (SeriesLabel){"__name__", g_str_equal(event->name, EVENT_CPU_CLOCK)
							 ? "process_cpu"
							 : event->type};
	return (SeriesLabel){profile_string(profile, series->labels[index - 1].key),
			     profile_string(profile, series->labels[index - 1].value)};
}
