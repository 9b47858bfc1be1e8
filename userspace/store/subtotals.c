#include "store/subtotals.h"

void subtotals_init(Subtotals *subtotals, gboolean with_stacks)
{
	*subtotals = (Subtotals){.with_stacks = with_stacks};
	interner_init(&subtotals->groups, sizeof(Sample), G_STRUCT_OFFSET(Sample, time));
	subtotals_restart(subtotals);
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

	return interner_at(
		&subtotals->sums,
		id_map_set(&subtotals->latest, subtotals->with_stacks ? stack : group, number));
}

Sample subtotals_at(const Subtotals *subtotals, guint32 number)
{
	const Subtotal *sum = interner_at(&subtotals->sums, number);
	Sample sample = *(Sample *)interner_at(&subtotals->groups, sum->group);

	sample.stack = sum->stack;
	sample.weight = sum->weight;
	sample.count = MIN(sum->count, G_MAXUINT32);
	return sample;
}

void subtotals_restart(Subtotals *subtotals)
{
	interner_clear(&subtotals->sums);
	id_map_clear(&subtotals->latest);
	interner_init(&subtotals->sums, sizeof(Subtotal), G_STRUCT_OFFSET(Subtotal, weight));
}

void subtotals_pass_on(const Subtotals *subtotals, StackCopier *copier)
{
	for (guint32 i = 0; i < subtotals->sums.length; i++) {
		Sample sample = subtotals_at(subtotals, i);

		sample.stack = stack_copier_copy(copier, sample.stack);
		profile_add_sample(copier->target, &sample, NULL);
	}
}
