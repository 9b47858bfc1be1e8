#include "collector/intake.h"

#include "collector/tracker.h"
#include "process/procfs.h"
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

gboolean intake_unsampled(const Services *services, pid_t pid, SampleHead *head)
{
	g_autofree char *name = procfs_read(pid, "comm");
	struct sample_record record = {.stop = WALK_NO_USER_STACK,
				       .pid = pid,
				       .tid = pid,
				       .time = clocks_now(services->clocks)};

	if (!name)
		return FALSE;
	record.cgroup =
		tracker_find(services->tracker, pid, record.time, NULL)->state->identity.cgroup;
	g_strlcpy(record.process, g_strchomp(name), sizeof(record.process));
	g_strlcpy(record.thread, name, sizeof(record.thread));

	g_autofree RawStack *raw = intake(services, &record, sizeof(record), head);

	if (!raw)
		return FALSE;
	head->has_hooks = head->was_walked_in_kernel = FALSE;
	return TRUE;
}
