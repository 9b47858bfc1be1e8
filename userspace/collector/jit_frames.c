#include "collector/jit_frames.h"

#include "bpf/step.h"
#include "collector/jvm_probes.h"
#include "collector/process_state.h"
#include "jit/hint.h"
#include "jit/jit.h"
#include "jit/rules.h"
#include "process/table.h"

#define RULE_DEADLINE (500 * MILLISECOND)
#define CACHED_SITES 1024

/* What has been worked out for one address in one piece of code. */
typedef struct {
	JitCode *code;
	guint64 address;
	Place *place;		 /* or NULL */
	struct unwind_rule rule; /* RULE_NONE until it is asked for */
} JitSite;

struct JitFrames {
	Jit *jit;
	Capture *capture;
	Clocks *clocks;
	Notices *notices;
	JitInference *inference;
	Place *unnamed;
	GPtrArray *attaching; /* the JVMs whose probes are being looked up */
	JitHints hints;
	JitSite sites[CACHED_SITES];
};

/* A process has one only from its first sign of generated code. */
struct Generator {
	JitFrames *owner;
	JitProcess *code;
	JitRuntime runtime;
	Object *program; /* its first file, or NULL: a packed one runs from anonymous memory too */
	JitHabit habit;
	guint64 jvm; /* an address in libjvm.so, until the probes are made */
	JvmProbes *probes;
	Answer trampoline_rules;   /* whether CPython's need any; pending until one is met */
	gboolean needed_userspace; /* as the kernel was last told */
};

JitFrames *jit_frames_new(const Services *services, GError **error)
{
	const Policy *policy = &services->policy;
	Jit *names = jit_new(services->clocks, policy->memory.jit, policy->jit_deadlines, error);

	if (!names)
		return NULL;

	JitFrames *jit = g_new0(JitFrames, 1);

	jit->jit = names;
	jit->inference = jit_inference_new();
	jit->capture = services->capture;
	jit->clocks = services->clocks;
	jit->notices = services->notices;
	jit->unnamed = place_new(&(PlaceFrame){.name = "[jit]", .kind = FRAME_JIT}, 1);
	jit->attaching = g_ptr_array_new_with_free_func((GDestroyNotify)process_unref);
	return jit;
}

static void site_clear(JitSite *site)
{
	jit_code_unref(site->code);
	if (site->place)
		place_unref(site->place);
	*site = (JitSite){0};
}

void jit_frames_free(JitFrames *jit)
{
	if (!jit)
		return;
	g_ptr_array_unref(jit->attaching);
	for (guint i = 0; i < CACHED_SITES; i++)
		site_clear(&jit->sites[i]);
	place_unref(jit->unnamed);
	jit_inference_free(jit->inference);
	jit_free(jit->jit);
	g_free(jit);
}

void generator_free(Generator *generator)
{
	if (!generator)
		return;
	jvm_probes_free(generator->probes);
	object_unref(generator->program);
	/* Its children may have the use of it for longer. */
	jit_process_end(generator->code, clocks_now(generator->owner->clocks));
	jit_process_unref(generator->code);
	g_free(generator);
}

static Generator *generator_of(const Process *process)
{
	return process->state->generator;
}

static Generator *generator_new(JitFrames *jit, Process *process, guint64 since)
{
	Generator *generator = process->state->generator = g_new0(Generator, 1);

	process->is_kept = TRUE; /* what a JIT reported once cannot be read again */
	generator->owner = jit;
	for (const Mapping *at = space_after(process->space, 0); at && !generator->program;
	     at = space_after(process->space, at->end))
		generator->program = object_ref(at->object);
	generator->code = jit_process_new(jit_shared(jit->jit), process->pid, since);
	return generator;
}

static void note_file(Generator *generator, const char *path, guint64 address)
{
	JitRuntime runtime = jit_runtime_of(path);

	if (runtime <= generator->runtime)
		return;
	generator->runtime = runtime;
	generator->habit.frameless += jit_runtime_frame_pointers(runtime) == FRAME_POINTERS_ABSENT;
	if (runtime == JIT_HOTSPOT)
		generator->jvm = address;
}

/* Makes it if need be, and brings it up to date with the process. */
static Generator *generator_for(JitFrames *jit, Process *process)
{
	Generator *generator = generator_of(process);

	if (!generator) {
		generator =
			generator_new(jit, process, process->was_seen_starting ? process->born : 0);
		for (const Mapping *at = space_after(process->space, 0); at;
		     at = space_after(process->space, at->end))
			if (at->object)
				note_file(generator, object_path(at->object), at->start);
	}
	if (process->ended)
		jit_process_end(generator->code, process->ended);
	if (process->stamp.start_time)
		jit_process_date(generator->code, process->stamp.start_time);
	jit_process_identify(generator->code, process->root);
	return generator;
}

void jit_frames_forked(JitFrames *jit, Process *parent, Process *child)
{
	const Generator *source = generator_of(parent);

	child->state->unwalked = parent->state->unwalked;
	if (!source)
		return;

	Generator *generator = generator_new(jit, child, child->born);

	generator->runtime = source->runtime;
	generator->habit = source->habit;
	jit_process_inherit(generator->code, source->code);
}

static gboolean may_hold_generated_code(const Process *process, const ProcessEvent *event)
{
	const Mapping *mapping = space_after(process->space, event->start);

	/* These are the kernel's own, or executable only through an old linker's default. */
	if (event->path[0] == '[' && !g_str_has_prefix(event->path, "[anon"))
		return FALSE;
	return mapping && (!mapping->object || mapping->in_memory);
}

/*
 * Methods that are compiled before the probes are there get no names, so this cannot wait for a
 * tick. But only a sample shows that the process is one of those to be profiled.
 */
static void start_probes(JitFrames *jit, Process *process)
{
	Generator *generator = generator_of(process);
	const Identity *identity = &process->state->identity;

	if (!generator || !generator->jvm || !identity->labels ||
	    identity->admission != ADMISSION_YES)
		return;
	generator->probes = jvm_probes_new(generator->jvm);
	generator->jvm = 0;
	g_ptr_array_add(jit->attaching, process_ref(process));
}

void jit_frames_mapped(JitFrames *jit, Process *process, const ProcessEvent *event)
{
	JitRuntime runtime = jit_runtime_of(event->path);
	UnwalkedCode *unwalked = &process->state->unwalked;

	/* Of a file's several mappings, the largest. */
	if (jit_runtime_is_unwalked(runtime) &&
	    event->end - event->start > unwalked->end - unwalked->start)
		*unwalked = (UnwalkedCode){runtime, event->start, event->end};
	if (jit_is_dump_path(event->path))
		jit_process_map_dump(generator_for(jit, process)->code, event->path, event->start,
				     event->end, event->inode);
	else if (may_hold_generated_code(process, event) ||
		 (runtime == JIT_HOTSPOT && !generator_of(process)))
		generator_for(jit, process);
	else if (generator_of(process))
		note_file(generator_of(process), event->path, event->start);
	start_probes(jit, process);
}

static gboolean may_have_rules(const Generator *generator)
{
	return (generator->runtime == JIT_PYTHON && generator->trampoline_rules != ANSWER_NONE) ||
	       jit_process_may_have_rules(generator->code);
}

static gboolean keeps_frame_pointers(const Generator *generator)
{
	return jit_runtime_frame_pointers(generator->runtime) == FRAME_POINTERS_KEPT ||
	       jit_habit_is_framed(&generator->habit);
}

static gboolean needs_userspace(const Generator *generator)
{
	return may_have_rules(generator) || !keeps_frame_pointers(generator);
}

gboolean jit_frames_sampled(JitFrames *jit, Process *process, const struct sample_record *record)
{
	Generator *generator = generator_of(process);

	if (!generator)
		return FALSE;
	jit_process_note_version(generator_for(jit, process)->code, record->time,
				 &record->perf_map);
	start_probes(jit, process);
	if (generator->probes)
		jit_shared(jit->jit)->counts[JIT_PROBE_LOST] +=
			jvm_probes_take_lost(generator->probes);
	return needs_userspace(generator) != generator->needed_userspace;
}

void jit_frames_record(JitFrames *jit, Process *process, const void *record, gsize size)
{
	JitCode *code = jvm_probes_read(record, size);

	if (code)
		jit_process_add_code(generator_for(jit, process)->code, code);
}

void jit_frames_hint(Process *process, struct perf_map_hint *hint)
{
	Generator *generator = generator_of(process);

	hint->has_generated_code = generator != NULL;
	if (generator)
		generator->needed_userspace = needs_userspace(generator);
}

gboolean jit_frames_needs_userspace(Process *process)
{
	return generator_of(process) && generator_of(process)->needed_userspace;
}

static JitQuery query_of(const JitFrames *jit, const SampleHead *head, guint64 address,
			 Urgency urgency)
{
	return (JitQuery){address, head->time, clocks_now(jit->clocks), head->perf_map,
			  .hurry = urgency == URGENCY_NOW};
}

static JitSite *site_of(JitFrames *jit, JitCode *code, guint64 address)
{
	JitSite *site = &jit->sites[(address ^ address >> 10) % CACHED_SITES];

	if (site->code != code || site->address != address) {
		site_clear(site);
		*site = (JitSite){.code = jit_code_ref(code), .address = address};
	}
	return site;
}

/* From what the JIT has written. */
static Answer described_rule(JitFrames *jit, const SampleHead *head, guint64 address,
			     Urgency urgency, struct unwind_rule *rule)
{
	Generator *generator = generator_of(head->process);
	JitQuery query = query_of(jit, head, address, urgency);
	g_autoptr(JitCode) code = NULL;
	JitCause cause;

	if (!may_have_rules(generator))
		return ANSWER_NONE;
	/* A sample that waits here holds a copy of its stack. */
	query.brief = query.now > query.time + RULE_DEADLINE;

	Answer answer = jit_process_find(generator->code, &query, &code, &cause);

	if (answer == ANSWER_READY && !jit_code_has_rules(code))
		answer = ANSWER_NONE;
	if (generator->trampoline_rules != ANSWER_READY && answer != ANSWER_PENDING)
		generator->trampoline_rules = answer;
	if (answer != ANSWER_READY)
		return answer;

	JitSite *site = site_of(jit, code, address);

	if (site->rule.kind == RULE_NONE)
		site->rule = jit_code_rule_at(code, address);
	*rule = site->rule;
	return ANSWER_READY;
}

Answer jit_frames_rule(JitFrames *jit, const SampleHead *head, struct walk *walk, Urgency urgency,
		       FileRules files, struct unwind_rule *rule)
{
	Generator *generator = generator_for(jit, head->process);

	/* CPython's walker knows the trampolines of a live process, so no map need be waited for.
	 */
	if (walk->flags & RUNTIME_CLAIMS_GENERATED && !head->process->ended)
		generator->trampoline_rules = ANSWER_NONE;

	Answer answer = described_rule(jit, head, step_address(walk), urgency, rule);

	if (answer != ANSWER_NONE)
		return answer;
	if (keeps_frame_pointers(generator)) {
		*rule = (struct unwind_rule){.kind = RULE_FRAME_POINTER};
		return ANSWER_READY;
	}
	return jit_infer_rule(jit->inference,
			      &(JitFrameQuery){head->process, &generator->habit, head->time,
					       clocks_now(jit->clocks), files},
			      walk, rule);
}

static void advise(JitFrames *jit, char *hint)
{
	if (hint)
		notices_say(jit->notices, hint);
	g_free(hint);
}

static gboolean writes_names(const Generator *generator)
{
	return generator && jit_process_writes_names(generator->code);
}

/* What a runtime's own reader leaves, or has not yet got to, is no reason to advise a perf map. */
static gboolean is_named_by_reader(const Process *process, JitRuntime runtime)
{
	static const enum runtime_kind kinds[JIT_RUNTIMES] = {[JIT_BEAM] = RUNTIME_ERLANG,
							      [JIT_DOTNET] = RUNTIME_DOTNET,
							      [JIT_NODE] = RUNTIME_V8,
							      [JIT_HOTSPOT] = RUNTIME_HOTSPOT};

	return kinds[runtime] &&
	       process_runtimes_has(&process->state->runtimes, kinds[runtime]) != ANSWER_NONE;
}

void jit_frames_walked(JitFrames *jit, const SampleHead *head, const __u64 *words, guint count)
{
	const UnwalkedCode *code = &head->process->state->unwalked;

	for (guint i = 0; code->runtime && !jit->hints[code->runtime].is_given && i < count; i++) {
		if (words[i] < code->start || words[i] >= code->end)
			continue;
		if (!writes_names(generator_of(head->process)))
			advise(jit, jit_hints_count_sample(jit->hints, code->runtime));
		return;
	}
}

gboolean jit_frames_is_unnamed(const JitFrames *jit, const Place *place)
{
	return place == jit->unnamed;
}

Place *jit_frames_place(JitFrames *jit, const SampleHead *head, guint64 address,
			gboolean needs_name, Urgency urgency)
{
	const Generator *generator = generator_for(jit, head->process);
	JitQuery query = query_of(jit, head, address, urgency);
	g_autoptr(JitCode) code = NULL;
	JitCause cause;

	if (jit_process_find(generator->code, &query, &code, &cause) == ANSWER_PENDING)
		return NULL;
	if (!code && !needs_name)
		return place_ref(jit->unnamed);
	if ((cause != JIT_UNNAMED || !writes_names(generator)) &&
	    !is_named_by_reader(head->process, generator->runtime) &&
	    !(generator->program && object_is_packed(generator->program)))
		advise(jit,
		       jit_hints_count_frame(jit->hints, generator->runtime, cause != JIT_UNNAMED));
	jit_count(jit_shared(jit->jit), cause);
	if (!code)
		return place_ref(jit->unnamed);

	JitSite *site = site_of(jit, code, address);

	if (!site->place) {
		JitName name = jit_code_name_at(code, address);

		site->place = place_new(&(PlaceFrame){name.function, name.file, name.line,
						      name.kind, name.flags, 0},
					1);
	}
	return place_ref(site->place);
}

int jit_frames_fd(const JitFrames *jit)
{
	return jit_fd(jit->jit);
}

gboolean jit_frames_dispatch(JitFrames *jit)
{
	return jit_dispatch(jit->jit);
}

/* FALSE while it is not known whether the probes are needed, or where they go. */
static gboolean attach_probes(const JitFrames *jit, const Process *process)
{
	Answer walker = process_runtimes_has(&process->state->runtimes, RUNTIME_HOTSPOT);

	/* HotSpot's walker names all of its code. */
	if (walker != ANSWER_NONE)
		return walker == ANSWER_READY || process->ended;

	g_autoptr(GError) error = NULL;
	Answer answer =
		jvm_probes_attach(generator_of(process)->probes, process, jit->capture, &error);

	if (error) {
		g_autofree char *message = g_strdup_printf(
			"cannot attach to a JVM's probe for compiled methods: %s", error->message);

		notices_say(jit->notices, message);
	}
	return answer != ANSWER_PENDING && answer != ANSWER_FAILED;
}

void jit_frames_flush(JitFrames *jit)
{
	for (guint i = jit->attaching->len; i-- > 0;)
		if (attach_probes(jit, jit->attaching->pdata[i]))
			g_ptr_array_remove_index_fast(jit->attaching, i);
	jit_flush(jit->jit);
}

void jit_frames_tidy(JitFrames *jit, guint64 settled)
{
	jit_tidy(jit->jit, settled);
}

void jit_frames_stop(JitFrames *jit)
{
	g_ptr_array_set_size(jit->attaching, 0);
	jit_stop(jit->jit);
}

Counters jit_frames_counters(const JitFrames *jit)
{
	return jit_counters(jit->jit);
}
