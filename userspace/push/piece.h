/*
 * What one request carries: a range of a shaped window's samples. A piece and its halves depend on
 * nothing but the window, which is what makes a resend the same bytes, even after a restart.
 */
#pragma once

#include "profile/profile.h"

typedef struct {
	const Profile *profile; /* from shape_window() */
	guint32 first, count;
} Piece;

/* The part of a piece that has one event and one set of labels. */
typedef struct {
	Piece piece;
	const Event *event;
	const Label *labels;
	guint label_count;
	ProfileSpan span; /* its share of the window: no two parts of a series start together */
} Series;

/* A new array of Series. */
GArray *piece_series(Piece piece);

gboolean piece_is_one_series(Piece piece);

/* Cuts a piece of at least two samples near its middle, between series if it has several. */
void piece_split(Piece piece, Piece halves[2]);

/*
 * The uncompressed pprof file of a series, without its labels, which go beside it. On samples,
 * Parca would ignore them all, and Pyroscope the service's name.
 */
GBytes *series_pprof(const Series *series);

typedef struct {
	const char *name, *value;
} SeriesLabel;

/* Indices run up to and including `label_count`: the first is __name__, the kind of profile. */
SeriesLabel series_label(const Series *series, guint index);
