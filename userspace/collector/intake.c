#include "collector/intake.h"

#include "collector/tracker.h"
#include "process/table.h"

RawStack *intake(const Services *services, const struct sample_record *record, gsize size,
		 SampleHead *head)
{
	Process *process = tracker_admit(services->tracker, record);
	SourceTraits traits = capture_traits(services->capture, record->source);

	if (!process)
		return NULL;
	*head = (SampleHead){
		.process = process_ref(process),
		.labels = process_labels_ref(process->state->identity.labels),
		.tid = record->tid,
		.cpu = record->cpu,
		.source = record->source,
		.time = record->time,
		.weight = capture_weigh(services->capture, record),
		.count = 1U << record->thinning,
		.wall = clocks_wall_by_tai(services->clocks, record->time, record->tai),
		.perf_map = record->perf_map,
		.has_user_stack = record->stop != WALK_NO_USER_STACK,
		.was_walked_in_kernel = !WALK_IS_MISS(record->stop),
		.has_hooks = traits.has_hooks,
	};
	/* This stops at the NUL, after which the kernel leaves stale bytes. */
	g_strlcpy(head->thread, record->thread, sizeof(head->thread));
	if (traits.is_wait)
		head->wait = record->wait;
	else
		memcpy(head->counters, record->counters, sizeof(head->counters));

	RawStack *raw = g_malloc(offsetof(RawStack, record) + size);

	raw->size = size;
	memcpy(&raw->record, record, size);
	return raw;
}
