#include "store/subtotals.h"

typedef struct {
	StackId stack;
	guint32 group, sum;
} OtherSum;

void subtotals_init(Subtotals *subtotals, gboolean with_stacks)
{
	*subtotals = (Subtotals){.sums = g_array_new(FALSE, FALSE, sizeof(Subtotal)),
				 .with_stacks = with_stacks};
	interner_init(&subtotals->groups, sizeof(Sample), G_STRUCT_OFFSET(Sample, time));
	subtotals_restart(subtotals);
}

void subtotals_clear(Subtotals *subtotals)
{
	interner_clear(&subtotals->groups);
	interner_clear(&subtotals->others);
	id_map_clear(&subtotals->first);
	g_array_unref(subtotals->sums);
}

guint32 subtotals_group(Subtotals *subtotals, const Sample *sample)
{
	Sample group = {.labels = sample->labels,
			.pid = sample->pid,
			.tid = sample->tid,
			.event = sample->event};

	return interner_add(&subtotals->groups, &group);
}

Subtotal *subtotals_find(Subtotals *subtotals, guint32 key, StackId stack, guint32 group)
{
	guint32 number = subtotals->sums->len;

	if (id_map_has(&subtotals->first, key)) {
		guint32 other = interner_add(&subtotals->others, &(OtherSum){stack, group, number});

		number = ((OtherSum *)interner_at(&subtotals->others, other))->sum;
	} else {
		id_map_set(&subtotals->first, key, number);
	}
	if (number == subtotals->sums->len)
		g_array_append_vals(subtotals->sums, &(Subtotal){stack, group, 0, 0}, 1);
	return &g_array_index(subtotals->sums, Subtotal, number);
}

Sample subtotals_at(const Subtotals *subtotals, guint32 number)
{
	const Subtotal *sum = &g_array_index(subtotals->sums, Subtotal, number);
	Sample sample = *(Sample *)interner_at(&subtotals->groups, sum->group);

	sample.stack = sum->stack;
	sample.weight = sum->weight;
	sample.count = MIN(sum->count, G_MAXUINT32);
	return sample;
}

void subtotals_restart(Subtotals *subtotals)
{
	g_array_set_size(subtotals->sums, 0);
	id_map_clear(&subtotals->first);
	interner_clear(&subtotals->others);
	interner_init(&subtotals->others, sizeof(OtherSum), G_STRUCT_OFFSET(OtherSum, sum));
}

void subtotals_pass_on(const Subtotals *subtotals, StackCopier *copier)
{
	for (guint32 i = 0; i < subtotals->sums->len; i++) {
		Sample sample = subtotals_at(subtotals, i);

		if (!sample.weight && !sample.count && subtotals->is_thinned)
			continue;
		sample.stack = stack_copier_copy(copier, sample.stack);
		profile_add_sample(copier->target, &sample, NULL);
	}
}
