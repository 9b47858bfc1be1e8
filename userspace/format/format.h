/* The file formats, by name and by extension: a profile to bytes, and bytes to a profile. */
#pragma once

#include "format/input.h"
#include "format/report.h"

typedef struct {
	const char *name;      /* html, svg, pprof, folded, text, jsonl, firefox */
	const char *extension; /* with its dot */
	const char *media_type;
	gboolean timed;	     /* lists each sample, so needs PROFILE_TIMED and cannot show a diff */
	gboolean has_tracks; /* shows threads and times, if the profile has them */
	gboolean is_picture; /* so the rarest stacks of a long history may be thinned */
	gboolean one_value;  /* has room for one event only */
	gboolean labelled;   /* shows pids, tids and labels other than the process */
	GBytes *(*write)(const Report *report); /* NULL only beyond Report.max_bytes */
} Format;

/* Letter case is ignored. The error, one of usage, lists the choices. */
const Format *format_by_name(const char *name, GError **error);
const Format *format_by_path(const char *path, GError **error);

/*
 * Anyone's pprof, folded or `perf script` file, or our jsonl, gzipped or not, told apart by
 * content. The last two give PROFILE_TIMED.
 */
Profile *format_read(GBytes *bytes, GError **error);
/* The same, but that a diff of ours gives its new side and fills `saved`, unless that is NULL. */
Profile *format_read_input(Input *input, SavedDiff *saved, GError **error);

/* Of what is made from a file. */
#define FORMAT_MAX_BYTES ((gsize)1 << 30)
