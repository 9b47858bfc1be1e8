#include "store/thinning.h"

/* The threshold falls towards its value in each round, and is near enough after these. */
#define ROUNDS 4
/* Keeps sums of weights from overflowing. A heavier stack is never thinned. */
#define MAX_THRESHOLD (G_GINT64_CONSTANT(1) << 60)

/* What the light stacks of one group have brought so far. */
typedef struct {
	gint64 threshold; /* 0 if the group is not thinned */
	gint64 owed;	  /* weight that no kept stack stands for yet; may be negative */
	guint64 count;	  /* the same in samples */
	Subtotal *kept, *last;
} LightStacks;

static Subtotal *sum_at(const Subtotals *subtotals, guint32 number)
{
	return &g_array_index(subtotals->sums, Subtotal, number);
}

static guint32 event_of(const Subtotals *subtotals, guint32 group)
{
	return ((const Sample *)interner_at(&subtotals->groups, group))->event;
}

/* The weight at which the heavy stacks, and the light ones' worth of them, come to `limit`; or 0.
 */
static gint64 find_threshold(const Subtotals *subtotals, guint32 event, guint32 limit)
{
	gint64 threshold = MAX_THRESHOLD;

	for (guint round = 0; round < ROUNDS; round++) {
		guint32 heavy = 0, light = 0;
		double weight = 0;

		for (guint32 i = 0; i < subtotals->sums->len; i++) {
			const Subtotal *sum = sum_at(subtotals, i);

			if (event_of(subtotals, sum->group) != event || sum->weight <= 0)
				continue;
			heavy += sum->weight >= threshold;
			light += sum->weight < threshold;
			weight += sum->weight < threshold ? (double)sum->weight : 0;
		}
		if (heavy + light <= limit)
			return 0;
		if (heavy < limit)
			threshold = (gint64)MIN(weight / (limit - heavy) + 1, (double)threshold);
	}
	return threshold;
}

/* Each stack's place when the tree is walked depth first, callees before their caller. */
static guint32 *rank_stacks(const GArray *stacks)
{
	const StackNode *nodes = (const StackNode *)stacks->data;
	guint32 *ranks = g_new0(guint32, stacks->len);

	/* First how many descendants each has; then, going down, where its next child begins. */
	for (StackId id = stacks->len; --id;)
		ranks[nodes[id].caller] += ranks[id] + 1;
	ranks[0] = 0;
	for (StackId id = 1; id < stacks->len; id++) {
		guint32 descendants = ranks[id];

		ranks[id] = ranks[nodes[id].caller];
		ranks[nodes[id].caller] += descendants + 1;
	}
	return ranks;
}

static void take_light(LightStacks *light, Subtotal *sum)
{
	light->owed += sum->weight;
	light->count += sum->count;
	light->last = sum;
	sum->weight = 0;
	sum->count = 0;
	if (light->owed < light->threshold - light->threshold / 2)
		return;
	light->kept = sum;
	light->owed -= sum->weight = light->threshold;
	sum->count = light->count;
	light->count = 0;
}

static void settle(const LightStacks *light)
{
	Subtotal *sum = light->kept ?: light->last;

	if (sum) {
		sum->weight += light->owed;
		sum->count += light->count;
	}
}

/* FALSE if no event has too many sums. */
static gboolean set_thresholds(const Subtotals *subtotals, guint32 limit, LightStacks *groups)
{
	gboolean is_needed = FALSE;
	guint32 events = 0;

	for (guint32 group = 0; group < subtotals->groups.length; group++)
		events = MAX(events, event_of(subtotals, group) + 1);
	for (guint32 event = 0; event < events; event++) {
		gint64 threshold = find_threshold(subtotals, event, limit);

		is_needed |= threshold != 0;
		for (guint32 group = 0; group < subtotals->groups.length; group++)
			if (event_of(subtotals, group) == event)
				groups[group].threshold = threshold;
	}
	return is_needed;
}

void subtotals_thin(Subtotals *subtotals, const Dictionary *dictionary, guint32 limit)
{
	g_autofree LightStacks *groups = g_new0(LightStacks, subtotals->groups.length + 1);

	if (!set_thresholds(subtotals, limit, groups))
		return;

	g_autofree guint32 *ranks = rank_stacks(dictionary->stacks);
	/* The light sums at each rank, as a list of numbers plus 1. */
	g_autofree guint32 *first = g_new0(guint32, dictionary->stacks->len);
	g_autofree guint32 *next = g_new(guint32, subtotals->sums->len);

	for (guint32 i = 0; i < subtotals->sums->len; i++) {
		const Subtotal *sum = sum_at(subtotals, i);

		if (sum->weight > 0 && sum->weight < groups[sum->group].threshold) {
			next[i] = first[ranks[sum->stack]];
			first[ranks[sum->stack]] = i + 1;
		}
	}
	for (guint32 rank = 0; rank < dictionary->stacks->len; rank++)
		for (guint32 at = first[rank]; at; at = next[at - 1])
			take_light(&groups[sum_at(subtotals, at - 1)->group],
				   sum_at(subtotals, at - 1));
	for (guint32 group = 0; group < subtotals->groups.length; group++)
		settle(&groups[group]);
	subtotals->is_thinned = TRUE;
}
