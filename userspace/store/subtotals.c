#include "store/subtotals.h"

void subtotals_init(Subtotals *subtotals)
{
	*subtotals = (Subtotals){0};
	interner_init(&subtotals->groups, sizeof(Sample), G_STRUCT_OFFSET(Sample, time));
	interner_init(&subtotals->sums, sizeof(Subtotal), G_STRUCT_OFFSET(Subtotal, weight));
}

void subtotals_clear(Subtotals *subtotals)
{
	interner_clear(&subtotals->groups);
	interner_clear(&subtotals->sums);
	id_map_clear(&subtotals->latest);
}

guint32 subtotals_group(Subtotals *subtotals, const Sample *sample)
{
	Sample group = {.labels = sample->labels,
			.pid = sample->pid,
			.tid = sample->tid,
			.event = sample->event};

	return interner_add(&subtotals->groups, &group);
}

Subtotal *subtotals_find(Subtotals *subtotals, StackId stack, guint32 group)
{
	guint32 number = interner_add(&subtotals->sums, &(Subtotal){stack, group, 0, 0});

	return interner_at(&subtotals->sums, id_map_set(&subtotals->latest, stack, number));
}

void subtotals_pass_on(const Subtotals *subtotals, StackCopier *copier)
{
	for (guint32 i = 0; i < subtotals->sums.length; i++) {
		const Subtotal *sum = interner_at(&subtotals->sums, i);
		Sample sample = *(Sample *)interner_at(&subtotals->groups, sum->group);

		sample.stack = stack_copier_copy(copier, sum->stack);
		sample.weight = sum->weight;
		sample.count = MIN(sum->count, G_MAXUINT32);
		profile_add_sample(copier->target, &sample, NULL);
	}
}
