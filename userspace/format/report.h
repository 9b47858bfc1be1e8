/* What every writer is given. A report owns nothing. */
#pragma once

#include "profile/profile.h"

#define REPORT_BY_LINE "line"
#define REPORT_PIECE (256U << 10)

/* How a base is scaled before it is compared. Saved diffs hold these numbers. */
typedef enum {
	NORMALIZE_DEFAULT, /* see diff_normalize() */
	NORMALIZE_NONE,
	NORMALIZE_TIME,
	NORMALIZE_TOTAL,
} Normalize;

/*
 * Takes the text that a writer has so far, and empties `out`. The writer holds about `held` bytes
 * meanwhile. FALSE if no more is wanted.
 */
typedef gboolean ReportDrain(void *context, GString *out, gsize held);

typedef struct {
	const Profile *profile;
	const Profile *base;	 /* if set, the report is the change from this to `profile` */
	const char *title;	 /* may be NULL; never a command line */
	const char *sample_type; /* the measure to show first, or NULL for the usual */
	gsize max_bytes;	 /* a writer that needs more gives NULL; 0 for no limit */
	/* A table's rows: NULL for functions, REPORT_BY_LINE, or the label of the root frames. */
	const char *by;
	Normalize normalize;
	struct SourceText *sources; /* where the page may take source text from, or NULL */
	/* If set, a format that repeats whole stacks returns only what it has not given to this. */
	ReportDrain *drain;
	void *drain_context;
} Report;

/* What a file holds beside its profile, if it is a diff that we wrote. Starts as zeroes. */
typedef struct {
	Profile *base; /* lined up already; NULL for any other file */
	Normalize normalize;
} SavedDiff;

static inline void saved_diff_clear(SavedDiff *saved)
{
	profile_free(saved->base);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SavedDiff, saved_diff_clear)

static inline gboolean report_fits(const Report *report, gsize bytes)
{
	return !report->max_bytes || bytes <= report->max_bytes;
}

/* Between two lines. `tables` is the size of the writer's own. FALSE if it should give NULL. */
static inline gboolean report_go_on(const Report *report, GString *out, gsize tables)
{
	if (!report->drain || out->len < REPORT_PIECE)
		return report_fits(report, out->len);
	return report->drain(report->drain_context, out,
			     tables + out->allocated_len + profile_size(report->profile) +
				     (report->base ? profile_size(report->base) : 0));
}

/* Takes over a writer's text. A short profile can repeat a long name any number of times. */
static inline GBytes *report_finish(const Report *report, GString *out)
{
	if (report_fits(report, out->len))
		return g_string_free_to_bytes(out);
	g_string_free(out, TRUE);
	return NULL;
}
