#include "runtime/finder.h"

#include "base/clock.h"
#include "base/error.h"

#define MAX_RETRY_INTERVAL SECOND
/* For so long, an urgent runtime that is setting itself up is worth waking for. */
#define START_TIME (200 * MILLISECOND)
#define MAX_KNOWN_FILES 2048
/* The shared cache outlives processes, and each new one has its code at new addresses. */
#define NAMES_AGE (120 * SECOND)

struct RuntimeFinder {
	guint32 wanted, seen;
	Notices *notices;
	GHashTable *files; /* an object's id to its enum runtime_kind */
	GData *common;
	NameCache names;
	gsize budget, own_bytes; /* the latter in the processes' own caches */
	GQueue by_use;		 /* the ProcessRuntimes that have any, the idlest first */
};

static gboolean add_wanted(guint32 *wanted, const char *name, GError **error)
{
	g_autoptr(GString) known = g_string_new("");

	for (guint kind = RUNTIME_NONE + 1; kind < RUNTIME_KIND_COUNT; kind++) {
		g_string_append_printf(known, "%s, ", runtime_of(kind)->name);
		if (!g_ascii_strcasecmp(name, runtime_of(kind)->name)) {
			*wanted |= 1U << kind;
			return TRUE;
		}
	}
	return !g_ascii_strcasecmp(name, "none") ||
	       error_usage(error, "there is no runtime \"%s\": choose from %sor none", name,
			   known->str);
}

RuntimeFinder *runtime_finder_new(char **names, gsize budget, Notices *notices, GError **error)
{
	guint32 wanted = names ? 0 : G_MAXUINT32;

	for (; names && *names; names++)
		if (!add_wanted(&wanted, *names, error))
			return NULL;

	RuntimeFinder *finder = g_new0(RuntimeFinder, 1);

	finder->wanted = wanted;
	finder->notices = notices;
	finder->files = g_hash_table_new(NULL, NULL);
	finder->budget = budget;
	name_cache_init(&finder->names, budget / 2);
	return finder;
}

void runtime_finder_free(RuntimeFinder *finder)
{
	if (!finder)
		return;
	g_hash_table_unref(finder->files);
	g_datalist_clear(&finder->common);
	name_cache_clear(&finder->names);
	g_free(finder);
}

void *runtime_common(const RuntimeSubject *subject, const char *name, void *(*make)(void),
		     GDestroyNotify free)
{
	if (!g_datalist_get_data(subject->common, name))
		g_datalist_set_data_full(subject->common, name, make(), free);
	return g_datalist_get_data(subject->common, name);
}

gboolean runtime_finder_wants(const RuntimeFinder *finder, enum runtime_kind kind)
{
	return finder->wanted >> kind & 1;
}

guint32 runtime_finder_seen(const RuntimeFinder *finder)
{
	return finder->seen;
}

guint32 runtime_finder_guess(const RuntimeFinder *finder, const char *text)
{
	guint32 found = 0;

	for (guint kind = RUNTIME_NONE + 1; kind < RUNTIME_KIND_COUNT; kind++) {
		const Runtime *runtime = runtime_of(kind);

		if (text && (strstr(text, runtime->name) ||
			     (runtime->program && strstr(text, runtime->program))))
			found |= 1U << kind;
	}
	return found & finder->wanted;
}

/* Counts a process's caches anew, as the last that were used. */
static void count_size(ProcessRuntime *runtime, gsize size)
{
	RuntimeFinder *finder = runtime->finder;

	if (runtime->size)
		g_queue_unlink(&finder->by_use, &runtime->link);
	if (size)
		g_queue_push_tail_link(&finder->by_use, &runtime->link);
	finder->own_bytes += size - runtime->size;
	runtime->size = size;
}

static void shed_idlest(RuntimeFinder *finder, guint64 now, gboolean must)
{
	ProcessRuntime *idlest = finder->by_use.head->data;

	idlest->runtime->shed(idlest->state, now, must);
	count_size(idlest, idlest->runtime->size(idlest->state));
}

static void keep_to_budget(RuntimeFinder *finder, guint64 now)
{
	name_cache_trim(&finder->names);

	gsize used = finder->own_bytes + name_cache_size(&finder->names);

	if (used > finder->budget && finder->by_use.head)
		shed_idlest(finder, now, used > 2 * finder->budget);
}

void runtime_finder_tidy(RuntimeFinder *finder, guint64 now)
{
	name_cache_age(&finder->names, now, NAMES_AGE);
	keep_to_budget(finder, now);
}

void runtime_finder_shed(RuntimeFinder *finder, guint64 now)
{
	name_cache_shed(&finder->names);
	for (guint i = finder->by_use.length; i > 0; i--)
		shed_idlest(finder, now, TRUE);
}

void process_runtimes_clear(ProcessRuntimes *runtimes)
{
	for (guint i = 0; i < runtimes->count; i++) {
		ProcessRuntime *runtime = runtimes->each[i];

		count_size(runtime, 0);
		if (runtime->state)
			runtime->runtime->detach(runtime->state);
		object_unref(runtime->subject.object);
		g_free(runtime);
	}
	g_queue_clear_full(&runtimes->files, (GDestroyNotify)object_unref);
}

void process_runtimes_inherit(ProcessRuntimes *child, const ProcessRuntimes *parent)
{
	for (guint i = 0; i < parent->count; i++)
		g_queue_push_tail(&child->files, object_ref(parent->each[i]->subject.object));
	for (const GList *link = parent->files.head; link; link = link->next)
		g_queue_push_tail(&child->files, object_ref(link->data));
	child->loader_slot = parent->loader_slot;
}

static Answer is_own_file(const Runtime *runtime, Object *object)
{
	return runtime->recognise ? runtime->recognise(object)
				  : object_export(object, runtime->marker, &(Symbol){0});
}

/* Only what is certain is remembered. */
static Answer recognise(RuntimeFinder *finder, Object *object, enum runtime_kind *found)
{
	void *id = GUINT_TO_POINTER(object_id(object)), *known;
	Answer result = ANSWER_NONE;

	*found = RUNTIME_NONE;
	if (g_hash_table_lookup_extended(finder->files, id, NULL, &known)) {
		*found = GPOINTER_TO_UINT(known);
		return *found ? ANSWER_READY : ANSWER_NONE;
	}
	for (guint kind = RUNTIME_NONE + 1; kind < RUNTIME_KIND_COUNT; kind++) {
		Answer answer = runtime_finder_wants(finder, kind)
					? is_own_file(runtime_of(kind), object)
					: ANSWER_NONE;

		if (answer == ANSWER_READY && !*found)
			*found = kind;
		if (answer == ANSWER_PENDING || answer == ANSWER_FAILED)
			result = answer;
	}
	if (result != ANSWER_NONE)
		return result;
	if (g_hash_table_size(finder->files) == MAX_KNOWN_FILES)
		g_hash_table_remove_all(finder->files);
	g_hash_table_insert(finder->files, id, GUINT_TO_POINTER(*found));
	finder->seen |= *found ? 1U << *found : 0;
	return *found ? ANSWER_READY : ANSWER_NONE;
}

gboolean runtime_finder_note_file(RuntimeFinder *finder, ProcessRuntimes *runtimes,
				  const Mapping *mapping)
{
	Object *object = mapping->object;
	enum runtime_kind kind;
	Answer answer = recognise(finder, object, &kind);

	if (answer == ANSWER_NONE)
		return FALSE;
	/* Asked now, it shares the trip to the worker. */
	object_address(object, mapping->offset, &(guint64){0});
	if (g_queue_peek_tail(&runtimes->files) != object)
		g_queue_push_tail(&runtimes->files, object_ref(object));
	runtimes->next_try = 0;
	return answer != ANSWER_READY || runtime_of(kind)->is_urgent;
}

/*
 * V8 maps a small part of its file again elsewhere, from which a wrong bias would follow. A .NET
 * program may map larger parts that are not ELF's.
 */
static const Mapping *largest_mapping(const Space *space, Object *object)
{
	const Mapping *largest = NULL;

	for (const Mapping *at = space_after(space, 0); at; at = space_after(space, at->end))
		if (at->object == object &&
		    (!largest || at->end - at->start > largest->end - largest->start) &&
		    object_address(object, at->offset, &(guint64){0}) != ANSWER_NONE)
			largest = at;
	return largest;
}

/* Of two files of one kind, the first counts. */
static Answer examine_file(RuntimeFinder *finder, Process *process, ProcessRuntimes *runtimes,
			   Object *object)
{
	enum runtime_kind kind;
	Answer answer = recognise(finder, object, &kind);
	guint at = 0;

	if (answer != ANSWER_READY)
		return answer;
	while (at < runtimes->count && runtimes->each[at]->runtime->kind < kind)
		at++;
	if (runtimes->count == PROCESS_RUNTIMES ||
	    (at < runtimes->count && runtimes->each[at]->runtime->kind == kind))
		return ANSWER_NONE;

	const Mapping *code = largest_mapping(process->space, object);
	ProcessRuntime found = {runtime_of(kind), .progress = ATTACH_LATER, .finder = finder};
	guint64 linked;

	answer = code ? object_address(object, code->offset, &linked) : ANSWER_NONE;
	if (answer == ANSWER_READY && found.runtime->marker)
		answer = object_export(object, found.runtime->marker, &found.marker);
	if (answer != ANSWER_READY)
		return answer;
	found.subject = (RuntimeSubject){process,	 object_ref(object), code->start - linked,
					 &finder->names, finder->notices,    &finder->common};
	for (guint i = runtimes->count++; i > at; i--)
		runtimes->each[i] = runtimes->each[i - 1];
	runtimes->each[at] = g_memdup2(&found, sizeof(found));
	runtimes->each[at]->link.data = runtimes->each[at];
	return ANSWER_READY;
}

/* FALSE while an answer is awaited. Files that could not be read stay, for a later try. */
static gboolean examine_files(RuntimeFinder *finder, Process *process, ProcessRuntimes *runtimes,
			      guint64 now)
{
	for (guint left = now < runtimes->next_try ? 0 : runtimes->files.length; left > 0; left--) {
		Answer answer = examine_file(finder, process, runtimes, runtimes->files.head->data);

		if (answer == ANSWER_PENDING)
			return FALSE;

		Object *object = g_queue_pop_head(&runtimes->files);

		if (answer == ANSWER_FAILED)
			g_queue_push_tail(&runtimes->files, object);
		else
			object_unref(object);
		if (left == 1)
			runtimes->next_try = now + MAX_RETRY_INTERVAL;
	}
	return TRUE;
}

static void attach(ProcessRuntime *runtime, ProcessRuntimes *runtimes, guint64 now)
{
	const RuntimeSubject *subject = &runtime->subject;
	struct runtime_entry *entry = &runtime->entry;
	g_autoptr(GError) error = NULL;

	runtime->progress = runtime->runtime->attach(subject, &runtime->state, entry, &error);
	entry->kind = runtime->runtime->kind;
	entry->object = object_id(subject->object);
	entry->bias = subject->bias;
	/* What it concluded from reads that failed does not count. */
	if (runtime->progress != ATTACH_WAITING && process_is_stalled(subject->process)) {
		g_clear_pointer(&runtime->state, runtime->runtime->detach);
		runtime->progress = ATTACH_LATER;
	}
	if (runtime->progress == ATTACH_FAILED && error)
		notices_say(runtime->finder->notices, error->message);
	if (runtime->progress == ATTACH_LATER) {
		/* A library can be loaded and never started, so the tries grow rarer. */
		runtime->first_try = runtime->first_try ?: now;
		runtime->next_try = now + MIN((now - runtime->first_try) / 8, MAX_RETRY_INTERVAL);
	}
	if (runtime->progress == ATTACH_DONE && entry->flags & RUNTIME_RELOCATABLE && entry->bias &&
	    !runtimes->loader_slot)
		runtimes->loader_slot = process_loader_slot(subject->process);
}

RuntimeSearch runtime_finder_search(RuntimeFinder *finder, Process *process,
				    ProcessRuntimes *runtimes, SearchDepth depth, guint64 now)
{
	RuntimeSearch search = {.is_pending = !examine_files(finder, process, runtimes, now)};

	for (guint i = 0; i < runtimes->count; i++) {
		ProcessRuntime *runtime = runtimes->each[i];
		gboolean is_urgent = runtime->runtime->is_urgent;

		if (runtime->progress == ATTACH_DONE && runtime->runtime->prepare)
			search.has_news |=
				runtime->runtime->prepare(runtime->state, &runtime->entry);
		if (runtime->progress >= ATTACH_FAILED ||
		    (!is_urgent && (depth < SEARCH_ALL || process->ended)))
			continue;
		search.is_unattached |= is_urgent;
		if (depth == SEARCH_FILES)
			continue;
		if (now >= runtime->next_try)
			attach(runtime, runtimes, now);
		search.is_pending |= runtime->progress == ATTACH_WAITING;
		search.has_news |= runtime->progress == ATTACH_DONE;
		search.is_starting |=
			is_urgent && runtime->progress == ATTACH_LATER &&
			(!runtime->first_try || now < runtime->first_try + START_TIME);
	}
	return search;
}

Answer process_runtimes_has(const ProcessRuntimes *runtimes, enum runtime_kind kind)
{
	for (guint i = 0; i < runtimes->count; i++) {
		const ProcessRuntime *runtime = runtimes->each[i];

		if (runtime->runtime->kind == kind && runtime->progress == ATTACH_FAILED)
			return ANSWER_NONE;
		if (runtime->runtime->kind == kind)
			return runtime->progress == ATTACH_DONE ? ANSWER_READY : ANSWER_PENDING;
	}
	return runtimes->files.length && !runtimes->next_try ? ANSWER_PENDING : ANSWER_NONE;
}

void process_runtimes_entries(const ProcessRuntimes *runtimes,
			      struct runtime_entry entries[PROCESS_RUNTIMES])
{
	memset(entries, 0, PROCESS_RUNTIMES * sizeof(*entries));
	for (guint i = 0; i < runtimes->count; i++)
		if (runtimes->each[i]->progress == ATTACH_DONE)
			*entries++ = runtimes->each[i]->entry;
}

gboolean process_runtime_read(ProcessRuntime *runtime, RuntimeSample *sample, RuntimeStack *stack)
{
	const Runtime *reader = runtime->runtime;
	const Process *process = runtime->subject.process;

	if (runtime->has_read_stalled && !process->ended && !process_is_stalled(process)) {
		reader->shed(runtime->state, sample->time, TRUE);
		runtime->has_read_stalled = FALSE;
	}
	runtime_stack_pass(stack, sample);
	reader->read(runtime->state, sample, stack);
	runtime->has_read_stalled |= reader->shed && process_is_stalled(process);
	if (reader->size)
		count_size(runtime, reader->size(runtime->state));
	keep_to_budget(runtime->finder, sample->time);
	return reader->update && reader->update(runtime->state, &runtime->entry);
}
