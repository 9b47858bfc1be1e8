/* The questions of object.h, and the cache of their answers. */
#include <malloc.h>

#include "object/catalog.h"
#include "object/indexing.h"
#include "object/schedule.h"
#include "object/task.h"

/* Whoever asked gets this long to come back for an answer. */
#define MIN_KEPT_SECONDS 2
#define MAX_KEPT_SECONDS 4096

static guint32 seconds_now(void)
{
	return g_get_monotonic_time() / G_USEC_PER_SEC;
}

Objects *objects_new(gsize budget, GError **error)
{
	Pool *pool = pool_new(error);
	const char *servers = g_getenv("DEBUGINFOD_URLS");

	if (!pool)
		return NULL;

	Objects *objects = g_new0(Objects, 1);

	objects->pool = pool;
	objects->indexing = indexing_new(objects);
	objects->budget = budget;
	objects->now = seconds_now();
	objects->downloads = servers && servers[strspn(servers, " ")];
	objects->handed = g_ptr_array_new();
	entry_heap_init(&objects->heap);
	catalog_init(objects);
	return objects;
}

void objects_free(Objects *objects)
{
	if (!objects)
		return;
	pool_free(objects->pool);
	indexing_free(objects->indexing);
	tasks_clear(objects);
	catalog_clear(objects);
	entry_heap_clear(&objects->heap);
	g_ptr_array_unref(objects->handed);
	g_free(objects);
}

void objects_set_guard(Objects *objects, StallGuard *guard)
{
	objects->guard = guard;
}

int objects_fd(const Objects *objects)
{
	return pool_fd(objects->pool);
}

gboolean objects_dispatch(Objects *objects)
{
	pool_dispatch(objects->pool);
	schedule_run(objects);

	gboolean news = objects->news;

	objects->news = FALSE;
	return news;
}

void objects_flush(Objects *objects)
{
	schedule_run(objects);
	if (objects->news)
		pool_wake(objects->pool);
}

gboolean objects_are_busy(const Objects *objects)
{
	return objects->tasks > 0;
}

static void forget_handed_rules(Objects *objects)
{
	for (guint i = 0; i < objects->handed->len; i += 2) {
		const Object *object = objects->handed->pdata[i];
		Entry *entry = objects->handed->pdata[i + 1];

		g_hash_table_remove(object->entries, entry);
		entry_free(&objects->heap, entry);
	}
	g_ptr_array_set_size(objects->handed, 0);
}

static void evict_older(Objects *objects, const GQueue *queue, guint32 age, gsize goal)
{
	for (GList *link = queue->head; link && objects->heap.bytes > goal; link = link->next) {
		GHashTableIter entries;
		void *key;

		g_hash_table_iter_init(&entries, ((Object *)link->data)->entries);
		while (objects->heap.bytes > goal && g_hash_table_iter_next(&entries, &key, NULL)) {
			Entry *entry = key;

			if (entry->state < ENTRY_ANSWERED || objects->now - entry->used < age)
				continue;
			g_hash_table_iter_remove(&entries);
			entry_free(&objects->heap, entry);
			objects->evicted++;
		}
	}
}

static void evict(Objects *objects, gsize goal)
{
	for (guint32 age = MAX_KEPT_SECONDS; age >= MIN_KEPT_SECONDS; age = age * 2 / 5) {
		evict_older(objects, &objects->idle, age, goal);
		evict_older(objects, &objects->held, age, goal);
	}
	malloc_trim(0);
}

void objects_tidy(Objects *objects)
{
	objects->now = seconds_now();
	forget_handed_rules(objects);
	pool_tidy(objects->pool);
	catalog_tidy(objects);
	/* Going well below the budget makes these sweeps rare. */
	if (objects->heap.bytes > objects->budget)
		evict(objects, objects->budget / 4 * 3);
	schedule_tidy(objects);
	objects_flush(objects);
}

void objects_limit_readers(Objects *objects, ReaderLimits limits)
{
	objects->limits = limits;
	pool_set_cap(objects->pool, limits.cap);
}

void objects_shed_debug(Objects *objects)
{
	pool_dismiss(objects->pool, ROLE_DEBUG);
}

void objects_shed_names(Objects *objects)
{
	pool_dismiss(objects->pool, ROLE_QUICK);
	forget_handed_rules(objects);
	evict(objects, 0);
}

Counters objects_counters(const Objects *objects)
{
	static const CounterInfo info[] = {OBJECT_CAUSES(COUNTER_INFO)};

	return (Counters){info, objects->counts, CAUSE_COUNT};
}

const char *objects_problem(const Objects *objects)
{
	return pool_problem(objects->pool);
}

ObjectsUsage objects_usage(const Objects *objects)
{
	return (ObjectsUsage){.bytes = objects->heap.bytes,
			      .evicted = objects->evicted,
			      .objects = objects->held.length + objects->idle.length,
			      .descriptors = objects->handles};
}

Object *objects_open(Objects *objects, const ObjectOrigin *origin)
{
	Object *object = catalog_open(objects, origin);

	if (!object->facts.identity.mode)
		tasks_find(object);
	return object;
}

static Entry *ask(Object *object, QuestionKind kind, guint64 key, const char *text)
{
	Objects *objects = object->objects;
	Entry question = {.kind = kind, .key = key, .text = text};
	Entry *entry = g_hash_table_lookup(object->entries, &question);

	if (!entry) {
		entry = entry_new(&objects->heap, &question);
		g_hash_table_add(object->entries, entry);
		tasks_ask(object, entry);
	} else if (entry->state == ENTRY_FAILED &&
		   objects->now >= object->readings[ROLE_QUICK].retry_at) {
		entry->state = ENTRY_ASKED;
		tasks_ask(object, entry);
	} else if (entry->state == ENTRY_UNREFINED &&
		   objects->now >= object->readings[ROLE_DEBUG].retry_at) {
		entry->state = ENTRY_REFINING;
		tasks_ask(object, entry);
	}
	entry->used = objects->now;
	return entry;
}

static Answer answer_of(const Entry *entry)
{
	if (entry->state < ENTRY_ANSWERED)
		return ANSWER_PENDING;
	if (entry->state == ENTRY_FAILED)
		return ANSWER_FAILED;
	return entry->data ? ANSWER_READY : ANSWER_NONE;
}

/* Copies out an answer that is one plain value. */
static Answer value_of(const Entry *entry, void *value, gsize size)
{
	if (entry->data)
		memcpy(value, entry->data, size);
	return answer_of(entry);
}

Answer object_rules(Object *object, guint32 chunk, RuleChunk *rules)
{
	Entry *entry = ask(object, QUESTION_RULES, chunk, NULL);

	if (entry->data && !entry->handed) {
		entry->handed = TRUE;
		g_ptr_array_add(object->objects->handed, object);
		g_ptr_array_add(object->objects->handed, entry);
	}
	return value_of(entry, rules, sizeof(*rules));
}

Answer object_cfi_row(Object *object, guint64 offset, const CfiRow **row)
{
	const Entry *entry = ask(object, QUESTION_CFI_ROW, offset, NULL);

	if (entry->data)
		*row = entry->data;
	return answer_of(entry);
}

Answer object_frames(Object *object, guint64 offset, Urgency urgency, SourceFrames *frames)
{
	Entry *block = g_hash_table_lookup(
		object->entries,
		&(Entry){.kind = ENTRY_BLOCK, .key = offset >> STRETCH_BLOCK_SHIFT});
	const SourceFrame *frame = block ? entry_block_find(block, offset) : NULL;

	if (frame) {
		block->used = object->objects->now;
		*frames = (SourceFrames){frame, 1, .final = TRUE};
		return ANSWER_READY;
	}

	Entry *entry = ask(object, QUESTION_FRAMES, offset, NULL);

	if ((entry->state == ENTRY_ASKED && urgency < URGENCY_NOW) ||
	    (entry->state == ENTRY_REFINING && urgency < URGENCY_SOON))
		return ANSWER_PENDING;
	if (!entry->data)
		entry_improvise(&object->objects->heap, entry, object->path);
	*frames =
		(SourceFrames){entry->data, entry->length, .final = entry->state == ENTRY_ANSWERED,
			       .failed = entry->state > ENTRY_ANSWERED};
	return ANSWER_READY;
}

static Answer ask_symbol(Object *object, QuestionKind kind, const char *name, Symbol *symbol)
{
	if (strlen(name) > NAME_MAX_BYTES)
		return ANSWER_NONE;
	return value_of(ask(object, kind, 0, name), symbol, sizeof(*symbol));
}

Answer object_symbol(Object *object, const char *name, Symbol *symbol)
{
	return ask_symbol(object, QUESTION_SYMBOL, name, symbol);
}

Answer object_export(Object *object, const char *name, Symbol *symbol)
{
	return ask_symbol(object, QUESTION_EXPORT, name, symbol);
}

Answer object_address(Object *object, guint64 offset, guint64 *address)
{
	return value_of(ask(object, QUESTION_ADDRESS, offset, NULL), address, sizeof(*address));
}

Answer object_checksum(Object *object, guint64 offset, guint64 size, guint64 *checksum)
{
	g_autofree char *text = g_strdup_printf("%" G_GUINT64_FORMAT, size);

	return value_of(ask(object, QUESTION_CHECKSUM, offset, text), checksum, sizeof(*checksum));
}

Answer object_tls(Object *object, const char *name, TlsSymbol *variable)
{
	return value_of(ask(object, QUESTION_TLS, 0, name), variable, sizeof(*variable));
}

Answer object_go(Object *object, GoProgram *program)
{
	return value_of(ask(object, QUESTION_GO, 0, NULL), program, sizeof(*program));
}

Answer object_method(Object *object, const MethodQuestion *question, SourceFrame *frame)
{
	g_autofree char *text = question->method
					? g_strdup_printf("%x %x %x", question->method,
							  question->type, question->il_offset)
					: NULL;

	return value_of(ask(object, QUESTION_METHOD, question->offset, text), frame,
			sizeof(*frame));
}

Answer object_dotnet_version(Object *object, guint64 *version)
{
	return value_of(ask(object, QUESTION_DOTNET, 0, NULL), version, sizeof(*version));
}

static Answer sites_of(const Entry *entry, const UsdtSite **sites, guint *length)
{
	if (entry->data) {
		*sites = entry->data;
		*length = entry->length;
	}
	return answer_of(entry);
}

Answer object_usdt(Object *object, const char *provider, const char *name, const UsdtSite **sites,
		   guint *length)
{
	g_autofree char *probe = g_strdup_printf("%.1000s:%.1000s", provider, name);

	return sites_of(ask(object, QUESTION_USDT, 0, probe), sites, length);
}

Answer object_returns(Object *object, guint64 offset, const UsdtSite **sites, guint *length)
{
	return sites_of(ask(object, QUESTION_RETURNS, offset, NULL), sites, length);
}
