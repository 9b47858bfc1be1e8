#include "collector/pipeline.h"

#include "collector/attachments.h"
#include "collector/backlog.h"
#include "collector/identity.h"
#include "collector/open_waits.h"
#include "collector/roster.h"
#include "collector/walker.h"
#include "process/table.h"

#define UNBOUNDED_BACKLOG_FACTOR 8
/* Enough to make a batch worth its wake-ups, and too few to fill the backlog. */
#define MAX_HELD 128

/* How long a sample waits for each thing, once it has left the ring. */
typedef struct {
	guint64 runtime, rules, full_names, any_names;
} Deadlines;

static const Deadlines recording_waits = {5 * SECOND, 30 * SECOND, 120 * SECOND, 120 * SECOND};
static const Deadlines continuous_waits = {SECOND, 5 * SECOND, SECOND / 2, 5 * SECOND};

struct Pipeline {
	const CollectorConfig *config;
	const Deadlines *waits;
	Clocks *clocks;
	Capture *capture;
	Notices *notices;
	ProcessTable *processes;
	Identities *identities;
	Attachments *attachments;
	Roster *roster;
	OpenWaits *open_waits;
	WalkerTools tools;
	Backlog backlog;
	Delivery delivery;
	guint64 synced;
	PipelineCounts counts;
};

static BacklogAdvance advance;
static void resume_wait(void *context, Pending *pending);
static gboolean take_found(void *context, const struct sample_record *record, gsize size);

static void publish(Pipeline *pipeline, Process *process)
{
	const Attachment *attachment = attachment_of(process);
	const Identity *identity = identity_of(process);

	if (identity && identity->is_admitted)
		roster_publish(pipeline->roster, process, attachment ? &attachment->entry : NULL,
			       pipeline->synced);
}

static void on_forked(void *context, Process *parent, Process *child)
{
	Pipeline *pipeline = context;

	capture_note_fork(pipeline->capture);
	jit_frames_forked(pipeline->delivery.naming.jit, parent, child);
}

static void on_mapped(void *context, Process *process, const ProcessEvent *event)
{
	Pipeline *pipeline = context;
	const Mapping *mapping = space_after(process->space, event->start);
	gboolean is_file = mapping && mapping->object;

	if (is_file)
		attachments_note_file(process);
	/* The kernel may have other rules for these addresses. */
	if (mapping && (is_file || mapping->is_replacement) &&
	    roster_touch(pipeline->roster, process))
		publish(pipeline, process);
	jit_frames_mapped(pipeline->delivery.naming.jit, process, event);
}

static void on_outdated(void *context, Process *process)
{
	roster_withdraw(((Pipeline *)context)->roster, process);
}

Pipeline *pipeline_new(const CollectorConfig *config, gsize budget, Objects *objects,
		       Clocks *clocks, GError **error)
{
	Pipeline *pipeline = g_new0(Pipeline, 1);

	pipeline->config = config;
	pipeline->waits = config->continuous ? &continuous_waits : &recording_waits;
	pipeline->backlog =
		(Backlog){advance, pipeline, .max_bytes = config->continuous ? budget / 8 : budget};
	pipeline->clocks = clocks;
	pipeline->notices = notices_new(config->notice, config->context);
	pipeline->identities =
		identities_new(clocks, config->labels, config->admit, config->context);
	pipeline->processes = process_table_new(
		objects, clocks, (ProcessObserver){on_forked, on_mapped, on_outdated, pipeline});
	pipeline->delivery = (Delivery){{.kernel = kernel_names_new(),
					 .keeps_addresses = config->keeps_addresses,
					 .shows_plumbing = config->sampling.show_plumbing},
					.clocks = clocks};
	/* Before Linux 5.13 the first lookup is slow: have it done before samples come. */
	kernel_names_find(pipeline->delivery.naming.kernel, G_MAXUINT64 << 32, clocks_now(clocks));
	pipeline->attachments =
		attachments_new(config->sampling.runtimes, pipeline->notices, error);
	if (!pipeline->attachments)
		g_clear_pointer(&pipeline, pipeline_free);
	return pipeline;
}

void pipeline_free(Pipeline *pipeline)
{
	if (!pipeline)
		return;
	roster_free(pipeline->roster);
	open_waits_free(pipeline->open_waits);
	backlog_clear(&pipeline->backlog);
	delivery_clear(&pipeline->delivery);
	process_table_free(pipeline->processes);
	jit_frames_free(pipeline->delivery.naming.jit);
	kernel_names_free(pipeline->delivery.naming.kernel);
	attachments_free(pipeline->attachments);
	identities_free(pipeline->identities);
	notices_free(pipeline->notices);
	g_free(pipeline);
}

gboolean pipeline_start(Pipeline *pipeline, Capture *capture, GError **error)
{
	const Target *target = &pipeline->config->target;
	const Programs *programs = capture_programs(capture);
	JitFrames *jit = jit_frames_new(capture, pipeline->clocks, pipeline->notices,
					pipeline->config->continuous, error);

	if (!jit)
		return FALSE;
	pipeline->delivery.capture = pipeline->capture = capture;
	/* A hot probe's first hits, each with a copy of its stack, outrun the worker's rules. */
	if (!pipeline->config->continuous && capture_is_unbounded(capture))
		pipeline->backlog.max_bytes *= UNBOUNDED_BACKLOG_FACTOR;
	pipeline->open_waits = open_waits_new(capture, pipeline->clocks,
					      (WaitObserver){take_found, resume_wait, pipeline});
	pipeline->delivery.naming.jit = jit;
	pipeline->tools = (WalkerTools){capture_rules(capture), jit};
	pipeline->roster = roster_new(programs_map(programs, "processes"),
				      programs_sizes(programs).processes, jit);
	for (guint i = 0; target->kind == TARGET_PIDS && i < target->pid_count; i++)
		process_table_scan(pipeline->processes,
				   process_table_find(pipeline->processes, target->pids[i],
						      clocks_now(pipeline->clocks), NULL));
	return TRUE;
}

JitFrames *pipeline_jit(const Pipeline *pipeline)
{
	return pipeline->delivery.naming.jit;
}

void pipeline_set_output(Pipeline *pipeline, guint source, Profile *profile)
{
	delivery_set_output(&pipeline->delivery, source, profile);
}

static void apply_event(void *context, const ProcessEvent *event)
{
	Pipeline *pipeline = context;

	pipeline->synced = MAX(pipeline->synced, event->time);
	if (event->kind == KERNEL_CODE_LOADED || event->kind == KERNEL_CODE_UNLOADED) {
		kernel_names_note(pipeline->delivery.naming.kernel, event->start,
				  event->end - event->start, event->path,
				  event->kind == KERNEL_CODE_LOADED, event->time);
		pipeline->delivery.naming.kernel_epoch++;
	}
	pipeline->counts.strain[STRAIN_EVENTS] += event->kind == PROCESS_EVENTS_LOST;
	process_table_apply(pipeline->processes, event);
}

guint64 pipeline_sync(Pipeline *pipeline)
{
	guint64 now = clocks_now(pipeline->clocks);

	sideband_read(capture_sideband(pipeline->capture), now, apply_event, pipeline);
	return pipeline->synced = now;
}

static guint64 age_of(const Pipeline *pipeline, const Pending *pending)
{
	return pipeline->synced - pending->arrived;
}

/* Turns the words into items, while the names that a runtime holds are still there. */
static void end_walk(Pipeline *pipeline, Pending *pending, gboolean is_news)
{
	Attachment *attachment = attachment_of(pending->process);
	const GArray *walked = pending->walker ? walker_words(pending->walker) : NULL;

	if (pending->cut == CUT_UNKNOWN_CODE && walked && !walked->len)
		process_table_scan(pipeline->processes, pending->process);
	pending_itemize(pending, walked ? (const __u64 *)walked->data : pending_user_words(pending),
			walked ? walked->len : pending->record.user_words,
			attachment ? attachment->state : NULL);
	g_clear_pointer(&pending->walker, walker_free);
	if (attachment && attachment->runtime->update)
		is_news |= attachment->runtime->update(attachment->state, &attachment->entry);
	if (is_news)
		publish(pipeline, pending->process);
}

/* FALSE if the sample has yet to get its rules. */
static gboolean walk(Pipeline *pipeline, Pending *pending, gboolean hurry)
{
	enum walk_stop stop = pending->record.stop;
	guint64 age = age_of(pipeline, pending);
	gboolean has_stack = stop != WALK_NO_USER_STACK && stop < WALK_32_BIT;

	if (has_stack && !pending->walker) {
		Answer news = attachments_examine(pipeline->attachments, pending->process,
						  pipeline->synced);
		const Attachment *attachment = attachment_of(pending->process);

		if (news == ANSWER_PENDING && !hurry && age < pipeline->waits->runtime)
			return FALSE;
		if (news == ANSWER_READY)
			publish(pipeline, pending->process);
		pending->runtime = attachment ? attachment->runtime : NULL;
		if (WALK_IS_MISS(stop))
			pending->walker =
				walker_new(pending, attachment ? &attachment->entry : NULL);
	}
	if (!pending->walker)
		pending->cut = walker_truncation(stop);
	else if (!walker_run(pending->walker, &pipeline->tools,
			     hurry || age > pipeline->waits->rules))
		return FALSE;
	end_walk(pipeline, pending, stop == WALK_NO_PROCESS || stop == WALK_NO_MAPPING);
	return TRUE;
}

static Patience patience_for(const Pipeline *pipeline, const Pending *pending, gboolean hurry)
{
	guint64 age = age_of(pipeline, pending);

	if (hurry || age > pipeline->waits->any_names)
		return PATIENCE_NONE;
	return age > pipeline->waits->full_names ? PATIENCE_BASIC : PATIENCE_FULL;
}

static BacklogStage advance(void *context, Pending *pending, gboolean hurry)
{
	Pipeline *pipeline = context;

	if (!pending->items) {
		if (!walk(pipeline, pending, hurry))
			return BACKLOG_WALKING;
		if (!hurry && !pending->wait.is_wait &&
		    pipeline->backlog.queues[BACKLOG_HELD].length < MAX_HELD) {
			delivery_prepare(&pipeline->delivery, pending);
			return BACKLOG_HELD;
		}
	}
	return delivery_try(&pipeline->delivery, pending, patience_for(pipeline, pending, hurry))
		       ? BACKLOG_DONE
		       : BACKLOG_UNNAMED;
}

static void resume_wait(void *context, Pending *pending)
{
	Pipeline *pipeline = context;

	if (!pending->wait.is_parked)
		return;
	pending->record.time = pending->wait.due;
	pending->arrived = pipeline->synced;
	backlog_add(&pipeline->backlog, pending);
}

static Process *find_process(Pipeline *pipeline, pid_t pid, guint64 time,
			     const struct process_stamp *stamp)
{
	if (time > pipeline->synced)
		pipeline_sync(pipeline);

	Process *process = process_table_find(pipeline->processes, pid, time, stamp);

	if (process_table_scanned(pipeline->processes) > pipeline->synced)
		pipeline_sync(pipeline);
	return process;
}

static void take_sample(Pipeline *pipeline, const struct sample_record *record, gsize size)
{
	gboolean has_user = record->stop != WALK_NO_USER_STACK && record->pid;
	gboolean is_counted = !capture_is_boost(pipeline->capture, record->source);
	Process *process = find_process(pipeline, (pid_t)record->pid, record->time,
					has_user ? &record->stamp : NULL);
	const Identity *identity = identities_update(pipeline->identities, process, record);

	if (!identity->is_admitted) {
		if (has_user)
			roster_exclude(pipeline->roster, process, record->cgroup);
		pipeline->counts.excluded += is_counted;
		return;
	}
	/* It may have been out of our sight for a while. */
	if (identity->has_moved && has_user)
		process_table_scan(pipeline->processes, process);
	roster_touch(pipeline->roster, process);
	if (has_user && jit_frames_sampled(pipeline->delivery.naming.jit, process, record))
		publish(pipeline, process);

	Pending *pending = pending_new(record, size, process);
	Source *source = capture_source(pipeline->capture, record->source);

	pending->arrived = pipeline->synced;
	pending->wall = clocks_wall_by_tai(pipeline->clocks, record->time, record->tai);
	if (source && source_waits(source)) {
		open_waits_begin(pipeline->open_waits, pending);
		pending->wait.kernel = source_waits(source);
	} else if (source) {
		pending->record.weight = source_scale(source, record->time, record->weight);
	}
	pending->has_hooks = source && source_kind(source) != EVENT_KIND_CLOCK &&
			     source_kind(source) != EVENT_KIND_HARDWARE;
	backlog_add(&pipeline->backlog, pending);
	pipeline->counts.strain[STRAIN_BACKLOG] += backlog_bound(&pipeline->backlog);
}

static gboolean take_found(void *context, const struct sample_record *record, gsize size)
{
	Pipeline *pipeline = context;

	pipeline->counts.found++;
	take_sample(pipeline, record, size);
	return pipeline->backlog.bytes < pipeline->backlog.max_bytes / 2;
}

void pipeline_take(void *context, const void *record, gsize size)
{
	Pipeline *pipeline = context;
	const JitRecordHeader *header = record;

	if (header->type == RECORD_SAMPLE)
		take_sample(pipeline, record, size);
	else if (header->type == RECORD_WAIT_END)
		open_waits_end(pipeline->open_waits, record);
	else
		jit_frames_record(pipeline->delivery.naming.jit,
				  find_process(pipeline, (pid_t)header->pid, header->time, NULL),
				  record, size);
}

void pipeline_resume_walks(Pipeline *pipeline)
{
	backlog_resume(&pipeline->backlog, BACKLOG_WALKING, FALSE);
}

void pipeline_ask_names(Pipeline *pipeline)
{
	backlog_resume(&pipeline->backlog, BACKLOG_HELD, FALSE);
}

void pipeline_resume_names(Pipeline *pipeline)
{
	const KernelNames *kernel = pipeline->delivery.naming.kernel;

	backlog_resume(&pipeline->backlog, BACKLOG_UNNAMED, FALSE);
	pipeline_ask_names(pipeline);
	if (kernel_names_problem(kernel))
		notices_say(pipeline->notices, kernel_names_problem(kernel));
}

void pipeline_hurry(Pipeline *pipeline)
{
	for (BacklogStage stage = 0; stage < BACKLOG_DONE; stage++)
		backlog_resume(&pipeline->backlog, stage, TRUE);
}

guint64 pipeline_settled(const Pipeline *pipeline, guint64 drained)
{
	return backlog_oldest(&pipeline->backlog, BACKLOG_UNNAMED, drained);
}

void pipeline_tidy(Pipeline *pipeline, guint64 drained)
{
	process_table_tidy(pipeline->processes,
			   backlog_oldest(&pipeline->backlog, BACKLOG_WALKING, drained));
	jit_frames_tidy(pipeline->delivery.naming.jit, pipeline_settled(pipeline, drained));
}

void pipeline_shed(Pipeline *pipeline)
{
	process_table_shed(pipeline->processes);
}

void pipeline_sweep(Pipeline *pipeline)
{
	open_waits_sweep(pipeline->open_waits);
}

void pipeline_stop(Pipeline *pipeline, guint64 time)
{
	open_waits_stop(pipeline->open_waits, time);
	jit_frames_stop(pipeline->delivery.naming.jit);
}

const PipelineCounts *pipeline_counts(Pipeline *pipeline)
{
	PipelineCounts *counts = &pipeline->counts;

	counts->delivery = pipeline->delivery.counts;
	counts->strain[STRAIN_RULES] = rule_cache_evictions(pipeline->tools.rules);
	counts->strain[STRAIN_PROCESSES] = roster_evictions(pipeline->roster);
	counts->unended = open_waits_unended(pipeline->open_waits);
	counts->jit = jit_frames_counters(pipeline->delivery.naming.jit);
	counts->processes = process_table_length(pipeline->processes);
	counts->kernel_processes = roster_length(pipeline->roster);
	return counts;
}
