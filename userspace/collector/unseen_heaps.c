#include "collector/unseen_heaps.h"

#include "base/heap_library.h"
#include "collector/process_state.h"

/* Past so many, each process counts as another program. */
#define MAX_TOLD 1024
#define ONLY_MALLOC "its heap is not seen, only what it gets from malloc and mmap"

typedef enum {
	IN_ANY_FILE,
	IN_A_COMMAND,	     /* the program itself, whose symbols come before the sampler's */
	WITHOUT_THE_SAMPLER, /* any file of a process that has no sampler */
	WITHOUT_JAVA_HOOKS,
	WITHOUT_NEW, /* uprobes could not be set on C++'s new */
	WITH_THE_SAMPLER,
} SignScope;

/* The first that a file has speaks for it. */
static const struct {
	const char *symbols[2]; /* all of them */
	SignScope scope;
	const char *meaning;
} signs[] = {
	{{"JNI_CreateJavaVM"},
	 WITHOUT_JAVA_HOOKS,
	 "is a JVM, whose own heap only alloc sees, under -p or with java as the command, and only if this file has its symbols"},
	{{"_ZN2v87Isolate10GetCurrentEv"}, IN_ANY_FILE, "holds V8, and " ONLY_MALLOC},
	{{"coreclr_initialize"}, IN_ANY_FILE, "is .NET, and " ONLY_MALLOC},
	{{"ruby_init"}, IN_ANY_FILE, "is Ruby, and " ONLY_MALLOC},
	{{"zend_mm_startup"}, IN_ANY_FILE, "is PHP, and " ONLY_MALLOC},
	{{"PyObject_Malloc"},
	 WITHOUT_THE_SAMPLER,
	 "is CPython, whose objects of up to 512 bytes are not seen under -p unless it runs with PYTHONMALLOC=malloc"},
	{{"malloc"}, IN_A_COMMAND, "has a malloc of its own, which only -p sees"},
	{{"malloc", "_Znwm"}, WITHOUT_NEW, "has a C++ new that is seen only where it calls malloc"},
	{{"_rjem_malloc"}, WITH_THE_SAMPLER, "has jemalloc built in, which only -p sees"},
	{{"je_malloc"}, WITH_THE_SAMPLER, "has jemalloc built in, which only -p sees"},
	{{"mi_malloc_aligned"}, IN_A_COMMAND, "has mimalloc built in, which only -p sees"},
};

typedef struct {
	Object *object;
	gboolean is_command;
} Suspect;

struct UnseenHeaps {
	const Services *services;
	gboolean is_wanted, has_sampler;
	GHashTable *asked, *told; /* paths */
	GHashTable *meanings;	  /* that have been said, as quarks */
	guint64 count;
	GArray *suspects;
};

static void suspect_clear(void *suspect)
{
	object_unref(((Suspect *)suspect)->object);
}

UnseenHeaps *unseen_heaps_new(const Services *services)
{
	UnseenHeaps *unseen = g_new0(UnseenHeaps, 1);

	unseen->services = services;
	unseen->has_sampler = services->config->target.kind == TARGET_COMMAND;
	for (guint id = 0; id < capture_source_count(services->capture); id++)
		unseen->is_wanted |= capture_traits(services->capture, id).is_of_allocators &&
				     target_is_family(&services->config->target);
	unseen->asked = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	unseen->told = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	unseen->meanings = g_hash_table_new(NULL, NULL);
	unseen->suspects = g_array_new(FALSE, FALSE, sizeof(Suspect));
	g_array_set_clear_func(unseen->suspects, suspect_clear);
	return unseen;
}

void unseen_heaps_free(UnseenHeaps *unseen)
{
	if (!unseen)
		return;
	g_hash_table_unref(unseen->asked);
	g_hash_table_unref(unseen->told);
	g_hash_table_unref(unseen->meanings);
	g_array_unref(unseen->suspects);
	g_free(unseen);
}

gboolean unseen_heaps_are_sought(const UnseenHeaps *unseen)
{
	return unseen->is_wanted;
}

void unseen_heaps_tell(UnseenHeaps *unseen, const char *path, const char *meaning)
{
	gboolean names_all = target_is_family(&unseen->services->config->target);
	g_autofree char *message = g_strdup_printf(
		"%s %s: -e rss shows what makes it grow%s", path, meaning,
		names_all ? "" : "; others like it are only counted, as heap_unseen");

	if (!g_hash_table_contains(unseen->told, path) && unseen->count++ < MAX_TOLD)
		g_hash_table_add(unseen->told, g_strdup(path));
	if (names_all ||
	    g_hash_table_add(unseen->meanings, GUINT_TO_POINTER(g_quark_from_string(meaning))))
		notices_say(unseen->services->notices, message);
}

void unseen_heaps_note_file(UnseenHeaps *unseen, Process *process, const Mapping *mapping)
{
	HeapSight *sight = &process->state->heap_sight;

	if (!unseen->is_wanted)
		return;

	const char *path = object_path(mapping->object);
	gboolean is_command =
		unseen->services->config->target.kind == TARGET_COMMAND && !sight->has_program;

	sight->has_program |= is_command && process->was_seen_starting;
	if (g_str_has_suffix(path, "/" HEAP_LIBRARY))
		unseen->has_sampler = sight->has_sampler = TRUE;
	else if (g_hash_table_add(unseen->asked, g_strdup(path)))
		g_array_append_vals(
			unseen->suspects,
			&(Suspect){object_ref(mapping->object), is_command && sight->has_program},
			1);
}

void unseen_heaps_review(UnseenHeaps *unseen, Process *process)
{
	const HeapSight *sight = &process->state->heap_sight;

	if (sight->has_program && !sight->has_sampler && process->was_seen_starting &&
	    process->executable)
		unseen_heaps_tell(
			unseen, process->executable,
			"did not load the heap sampler, as it is static, setuid or 32-bit, or lost LD_PRELOAD, so its heap is not seen");
}

static Answer has_sign(Object *object, const char *const symbols[2])
{
	Answer answer = ANSWER_READY;

	for (guint i = 0; i < 2 && symbols[i] && answer == ANSWER_READY; i++)
		answer = object_symbol(object, symbols[i], &(Symbol){0});
	return answer;
}

static gboolean applies(const UnseenHeaps *unseen, const Suspect *suspect, SignScope scope)
{
	const Capture *capture = unseen->services->capture;
	gboolean misses_java = FALSE, misses_new = FALSE;

	for (guint id = 0; id < capture_source_count(capture); id++) {
		SourceTraits traits = capture_traits(capture, id);

		misses_java |= traits.is_of_allocators && !traits.sees_java;
		misses_new |= traits.misses_new;
	}
	return ((const gboolean[]){[IN_ANY_FILE] = TRUE,
				   [IN_A_COMMAND] = suspect->is_command,
				   [WITHOUT_THE_SAMPLER] = !unseen->has_sampler,
				   [WITH_THE_SAMPLER] = unseen->has_sampler,
				   [WITHOUT_JAVA_HOOKS] = misses_java,
				   [WITHOUT_NEW] = misses_new})[scope];
}

/* FALSE if answers are still to come. All the questions go out together. */
static gboolean examine(UnseenHeaps *unseen, const Suspect *suspect)
{
	gboolean is_pending = FALSE;

	for (gsize i = 0; i < G_N_ELEMENTS(signs); i++) {
		if (!applies(unseen, suspect, signs[i].scope))
			continue;

		Answer answer = has_sign(suspect->object, signs[i].symbols);

		is_pending |= answer == ANSWER_PENDING;
		if (answer == ANSWER_READY && !is_pending) {
			unseen_heaps_tell(unseen, object_path(suspect->object), signs[i].meaning);
			break;
		}
	}
	return !is_pending;
}

gboolean unseen_heaps_ask(UnseenHeaps *unseen)
{
	for (guint i = unseen->suspects->len; i--;)
		if (examine(unseen, &g_array_index(unseen->suspects, Suspect, i)))
			g_array_remove_index_fast(unseen->suspects, i);
	return unseen->suspects->len && !objects_problem(unseen->services->objects);
}

guint64 unseen_heaps_count(const UnseenHeaps *unseen)
{
	return unseen->count;
}
