/* pprof's profile.proto. The same profile and options always give the same bytes. */
#pragma once

#include "format/report.h"

/* What a diff was made from: two profiles as pprof_encode() gives them raw. */
typedef struct {
	GBytes *profile, *base;
	Normalize normalize;
} PprofSides;

/* All zeroes: every event, sample and label, with pid and tid, gzipped. */
typedef struct {
	gboolean raw;		   /* not gzipped */
	gboolean without_ids;	   /* no pid and tid labels */
	const char *event;	   /* the name of the only event to write, or NULL */
	const char *const *labels; /* the only label keys to write, ending with NULL; or NULL */
	guint32 first, count;	   /* only this range of the profile's samples, if count is not 0 */
	const ProfileSpan *span;   /* in place of the profile's, or NULL */
	const char *sample_type;   /* the one that pprof shows first, or NULL for the usual */
	gsize max_bytes;	   /* for the stacks, beyond which the result is NULL; or 0 */
	const PprofSides *sides;   /* to keep in the file, or NULL */
} PprofOptions;

/*
 * Samples that the options leave alike are added up, and only what they refer to is written. The
 * first event's sample types are samples/count and TYPE/UNIT. A profile with no event is written
 * as an empty CPU profile.
 */
GBytes *pprof_encode(const Profile *profile, const PprofOptions *options);

/* With a base, its samples are negated and labelled as `go tool pprof -diff_base` does. */
GBytes *pprof_write(const Report *report);

/* `bytes` are not gzipped. The default sample type becomes the first event. */
Profile *pprof_read(GBytes *bytes, GError **error);
/* See format_read_input(). */
Profile *pprof_read_saved(GBytes *bytes, SavedDiff *saved, GError **error);
