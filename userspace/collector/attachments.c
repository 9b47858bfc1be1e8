#include "collector/attachments.h"

#include "base/clock.h"
#include "base/error.h"

#define RETRY_INTERVAL (5 * MILLISECOND)
#define MAX_RETRY_INTERVAL SECOND
#define MAX_VERDICTS 2048

struct Attachments {
	GPtrArray *wanted;
	Notices *notices;
	GHashTable *verdicts; /* an object's id to its runtime, or to NULL */
	GData *common;
};

typedef struct {
	Attachment attachment;
	RuntimeSubject subject;
	gboolean is_examined; /* no file has been mapped since all were looked at */
	Attach progress;
	guint64 first_try, next_try;
} Search;

static const Runtime *runtime_named(const char *name)
{
	for (const Runtime *const *runtime = runtimes; *runtime; runtime++)
		if (!g_ascii_strcasecmp(name, (*runtime)->name))
			return *runtime;
	return NULL;
}

static gboolean add_wanted(GPtrArray *wanted, const char *name, GError **error)
{
	g_autoptr(GString) known = g_string_new("");

	if (runtime_named(name))
		g_ptr_array_add(wanted, (void *)runtime_named(name));
	if (runtime_named(name) || !g_ascii_strcasecmp(name, "none"))
		return TRUE;
	for (const Runtime *const *runtime = runtimes; *runtime; runtime++)
		g_string_append_printf(known, "%s, ", (*runtime)->name);
	return error_usage(error, "there is no runtime \"%s\": choose from %sor none", name,
			   known->str);
}

Attachments *attachments_new(char **names, Notices *notices, GError **error)
{
	g_autoptr(GPtrArray) wanted = g_ptr_array_new();

	for (const Runtime *const *runtime = runtimes; !names && *runtime; runtime++)
		g_ptr_array_add(wanted, (void *)*runtime);
	for (; names && *names; names++)
		if (!add_wanted(wanted, *names, error))
			return NULL;

	Attachments attachments = {g_steal_pointer(&wanted), notices, g_hash_table_new(NULL, NULL),
				   NULL};

	return g_memdup2(&attachments, sizeof(attachments));
}

void attachments_free(Attachments *attachments)
{
	if (!attachments)
		return;
	g_ptr_array_unref(attachments->wanted);
	g_hash_table_unref(attachments->verdicts);
	g_datalist_clear(&attachments->common);
	g_free(attachments);
}

static void search_free(void *data)
{
	Search *search = data;

	if (search->attachment.state)
		search->attachment.runtime->detach(search->attachment.state);
	if (search->subject.object)
		object_unref(search->subject.object);
	g_free(search);
}

void attachments_note_file(Process *process)
{
	Search *search = process->slots[SLOT_RUNTIME].data;

	if (search)
		search->is_examined = FALSE;
}

static Answer recognise(Attachments *attachments, Object *object, const Runtime **runtime)
{
	void *id = GUINT_TO_POINTER(object_id(object));
	gboolean is_pending = FALSE, has_failed = FALSE;
	Symbol symbol;

	if (g_hash_table_lookup_extended(attachments->verdicts, id, NULL, (void **)runtime))
		return *runtime ? ANSWER_READY : ANSWER_NONE;
	*runtime = NULL;
	for (guint i = 0; i < attachments->wanted->len; i++) {
		const Runtime *candidate = attachments->wanted->pdata[i];
		Answer answer = object_export(object, candidate->marker, &symbol);

		is_pending |= answer == ANSWER_PENDING;
		has_failed |= answer == ANSWER_FAILED;
		if (answer == ANSWER_READY && !*runtime)
			*runtime = candidate;
	}
	if (is_pending || has_failed)
		return is_pending ? ANSWER_PENDING : ANSWER_FAILED;
	if (g_hash_table_size(attachments->verdicts) == MAX_VERDICTS)
		g_hash_table_remove_all(attachments->verdicts);
	g_hash_table_insert(attachments->verdicts, id, (void *)*runtime);
	return *runtime ? ANSWER_READY : ANSWER_NONE;
}

/* V8 maps a small part of its file again elsewhere, from which a wrong bias would follow. */
static const Mapping *largest_of_file(const Space *space, const Mapping *first)
{
	const Mapping *largest = first;

	for (const Mapping *at = first; at; at = space_after(space, at->end))
		if (at->object == first->object &&
		    at->end - at->start > largest->end - largest->start)
			largest = at;
	return largest;
}

static Answer find_runtime(Attachments *attachments, Process *process, Search *search)
{
	Answer result = ANSWER_NONE;

	for (const Mapping *at = space_after(process->space, 0); at;
	     at = space_after(process->space, at->end)) {
		const Runtime *runtime;
		guint64 linked;
		Answer answer =
			at->object ? recognise(attachments, at->object, &runtime) : ANSWER_NONE;
		const Mapping *code =
			answer == ANSWER_READY ? largest_of_file(process->space, at) : NULL;

		if (code)
			answer = object_address(code->object, code->offset, &linked);
		if (code && answer == ANSWER_READY) {
			search->attachment.runtime = runtime;
			search->subject =
				(RuntimeSubject){process, object_ref(code->object),
						 code->start - linked, &attachments->common};
			return answer;
		}
		if (answer == ANSWER_PENDING || (answer == ANSWER_FAILED && result == ANSWER_NONE))
			result = answer;
	}
	return result;
}

static Answer attach(Attachments *attachments, Search *search, guint64 now)
{
	Attachment *attachment = &search->attachment;
	g_autoptr(GError) error = NULL;

	search->progress = attachment->runtime->attach(&search->subject, &attachment->state,
						       &attachment->entry, &error);
	attachment->entry.kind = attachment->runtime->kind;
	attachment->entry.object = object_id(search->subject.object);
	if (search->progress == ATTACH_FAILED && error)
		notices_say(attachments->notices, error->message);
	if (search->progress == ATTACH_LATER) {
		/* A library can be loaded and never started, so the tries grow rarer. */
		search->first_try = search->first_try ?: now;
		search->next_try = now + MIN((now - search->first_try) / 8, MAX_RETRY_INTERVAL);
	}
	if (search->progress == ATTACH_WAITING)
		return ANSWER_PENDING;
	return search->progress == ATTACH_DONE ? ANSWER_READY : ANSWER_NONE;
}

Answer attachments_examine(Attachments *attachments, Process *process, guint64 now)
{
	if (!attachments->wanted->len)
		return ANSWER_NONE;

	Search *search = process_slot(process, SLOT_RUNTIME, sizeof(Search), search_free);

	if (search->progress >= ATTACH_FAILED || now < search->next_try)
		return ANSWER_NONE;
	if (!search->attachment.runtime) {
		Answer found = search->is_examined ? ANSWER_NONE
						   : find_runtime(attachments, process, search);

		/* Going over tens of thousands of mappings takes a while: do that seldom. */
		if (!search->is_examined && found != ANSWER_READY &&
		    space_length(process->space) > 1000)
			search->next_try =
				now + space_length(process->space) / 1000 * RETRY_INTERVAL;
		search->is_examined =
			found != ANSWER_PENDING && found != ANSWER_FAILED && process->is_known;
		if (found == ANSWER_FAILED) {
			search->next_try = now + MAX_RETRY_INTERVAL;
			return ANSWER_NONE;
		}
		if (found != ANSWER_READY)
			return found;
	}
	if (process->ended && !search->attachment.runtime->reads_ended)
		return ANSWER_NONE;
	return attach(attachments, search, now);
}

Answer attachments_has(const Process *process, enum runtime_kind kind)
{
	const Search *search = process->slots[SLOT_RUNTIME].data;

	if (!search || search->progress == ATTACH_FAILED)
		return ANSWER_NONE;
	if (!search->attachment.runtime)
		return search->is_examined ? ANSWER_NONE : ANSWER_PENDING;
	if (search->attachment.runtime->kind != kind)
		return ANSWER_NONE;
	return search->progress == ATTACH_DONE ? ANSWER_READY : ANSWER_PENDING;
}

Attachment *attachment_of(const Process *process)
{
	Search *search = process->slots[SLOT_RUNTIME].data;

	return search && search->progress == ATTACH_DONE ? &search->attachment : NULL;
}
