/* The numbers of which there can be millions, packed for the viewer: see web/viewer/data.js. */
#pragma once

#include "format/site_tree.h"

/* Who a sample is of. */
typedef struct {
	LabelsId labels, attributes;
	guint32 pid, tid;
} SampleOrigin;

/* Each of these appends columns of numbers to `out`. */
void viewer_pack_tree(GByteArray *out, const SiteTree *tree);

/*
 * The samples of one event of the report's profile or base, with a column for each of `measures`
 * that is of that event. Their SampleOrigins are added to `origins`.
 */
void viewer_pack_event(GByteArray *out, const SiteTree *tree, const Profile *profile, guint32 event,
		       const GArray *measures, gboolean with_times, Interner *origins);
