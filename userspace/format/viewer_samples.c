#include "format/viewer_samples.h"

#include "base/clock.h"
#include "base/order.h"
#include "format/owners.h"

typedef struct {
	gint64 wall;
	guint32 index;
} SamplePlace;

/* A varint, with its sign in the lowest bit. */
static void pack(GByteArray *out, gint64 value)
{
	guint64 rest = (value < 0 ? -(guint64)value : (guint64)value) << 1 | (value < 0);
	guint8 bytes[10];
	guint length = 0;

	for (; rest > 127; rest >>= 7)
		bytes[length++] = rest | 128;
	bytes[length++] = rest;
	g_byte_array_append(out, bytes, length);
}

void viewer_pack_tree(GByteArray *out, const SiteTree *tree)
{
	const TrieNode *nodes = tree->nodes.nodes;

	pack(out, tree->nodes.length);
	for (guint32 i = 0; i < tree->nodes.length; i++)
		pack(out, i - nodes[i].parent);
	for (guint32 i = 0; i < tree->nodes.length; i++)
		pack(out, nodes[i].key);
}

static void pack_owners(GByteArray *out, const SiteTree *tree, const Event *event)
{
	const TreeNode *calls = tree->calls->nodes;
	g_autofree guint32 *owners = call_tree_owners(tree->calls, event);

	for (guint32 i = 0; i < tree->nodes.length; i++) {
		guint32 node = g_array_index(tree->call_nodes, guint32, i);

		pack(out, calls[node].depth - calls[owners[node]].depth);
	}
}

static int compare_places(const void *a, const void *b)
{
	return ORDER(((const SamplePlace *)a)->wall, ((const SamplePlace *)b)->wall);
}

static GArray *list_samples(const Profile *profile, guint32 event, gboolean with_times)
{
	GArray *places = g_array_new(FALSE, FALSE, sizeof(SamplePlace));

	for (guint32 i = 0; i < profile_sample_count(profile); i++) {
		const Sample *sample = profile_sample(profile, i);

		if (sample->event == event)
			g_array_append_vals(places, &(SamplePlace){sample->wall, i}, 1);
	}
	if (with_times)
		g_array_sort(places, compare_places);
	return places;
}

static const Sample *sample_at(const Profile *profile, const GArray *places, guint index)
{
	return profile_sample(profile, g_array_index(places, SamplePlace, index).index);
}

static void pack_times(GByteArray *out, const Profile *profile, const GArray *places)
{
	gint64 last = profile_span(profile).start / MICROSECOND;

	for (guint i = 0; i < places->len; i++) {
		gint64 time = g_array_index(places, SamplePlace, i).wall / MICROSECOND;

		pack(out, time - last);
		last = time;
	}
	for (guint i = 0; i < places->len; i++) {
		const Sample *sample = sample_at(profile, places, i);
		gboolean is_weight =
			sample->duration && sample->duration == (guint64)sample->weight;

		pack(out, is_weight ? -1 : (gint64)MIN(sample->duration, G_MAXINT64));
	}
	for (guint i = 0; i < places->len; i++)
		pack(out, sample_at(profile, places, i)->cpu);
}

void viewer_pack_event(GByteArray *out, const SiteTree *tree, const Profile *profile, guint32 event,
		       const GArray *measures, gboolean with_times, Interner *origins)
{
	g_autoptr(GArray) places = list_samples(profile, event, with_times);
	const guint32 *leaves = profile == tree->calls->profile ? tree->leaves : tree->base_leaves;

	pack(out, places->len);
	if (places->len)
		pack_owners(out, tree, profile_event(profile, event));
	for (guint i = 0; i < places->len; i++)
		pack(out, leaves[g_array_index(places, SamplePlace, i).index]);
	for (guint i = 0; i < places->len; i++) {
		const Sample *sample = sample_at(profile, places, i);
		SampleOrigin origin = {sample->labels, sample->attributes, sample->pid,
				       sample->tid};

		pack(out, interner_add(origins, &origin));
	}
	for (guint k = 0; k < measures->len; k++) {
		const Measure *measure = measures_at(measures, k);

		for (guint i = 0; measure->event == event && i < places->len; i++)
			pack(out, measure_value(measure, sample_at(profile, places, i)));
	}
	if (with_times)
		pack_times(out, profile, places);
}
