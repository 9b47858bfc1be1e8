#include "runtime/hotspot/threads.h"

#include "runtime/hotspot/chunks.h"
#include "runtime/thread_names.h"

#define MAX_THREADS 32768
#define FIRST_WITH_HANDLES 16
#define FIRST_WITH_TIGHT_ARRAYS 22

const char *const jvm_thread_symbols[THREAD_SYMBOLS] = {
	"_ZN17ThreadsSMRSupport17_java_thread_listE",
	"_ZN16java_lang_Thread12_name_offsetE",
	"_ZN16java_lang_String13_value_offsetE",
	"_ZN16java_lang_String13_coder_offsetE",
	"_ZN16java_lang_String12value_offsetE",
	"_ZN16java_lang_String12coder_offsetE",
	"UseCompressedClassPointers",
	"UseCompactObjectHeaders",
};

struct JvmThreads {
	const JvmLayout *layout;
	const Memory *memory;
	const guint64 *symbols, *chunk_symbols;
	GHashTable *by_id; /* the JavaThreads that searches have passed; some have ended */
	/* Of the heap's objects. `name` is 0 until the JVM has laid them out. */
	struct hotspot_chunks form;
	gboolean is_zgc;
	guint32 name, value, coder, array_length, array_start;
};

JvmThreads *jvm_threads_new(const JvmLayout *layout, const Memory *memory, const guint64 *symbols,
			    const guint64 *chunk_symbols)
{
	JvmThreads threads = {layout, memory, symbols, chunk_symbols,
			      .by_id = g_hash_table_new(NULL, NULL)};

	return g_memdup2(&threads, sizeof(threads));
}

void jvm_threads_free(JvmThreads *threads)
{
	if (threads)
		g_hash_table_unref(threads->by_id);
	g_free(threads);
}

static guint64 word_at(const JvmThreads *threads, guint64 address)
{
	return memory_peek(threads->memory, address, 8);
}

static guint32 variable(const JvmThreads *threads, guint symbol, gsize size)
{
	return threads->symbols[symbol]
		       ? memory_peek(threads->memory, threads->symbols[symbol], size)
		       : 0;
}

static gboolean read_form(JvmThreads *threads)
{
	/* The newest releases have no flag, and always do. */
	gboolean compresses = !threads->symbols[THREAD_COMPRESSES_CLASSES] ||
			      variable(threads, THREAD_COMPRESSES_CLASSES, 1);

	threads->form =
		jvm_reference_form(threads->layout, threads->memory, threads->chunk_symbols);
	threads->is_zgc =
		memory_peek(threads->memory, threads->chunk_symbols[CHUNK_IS_ZGC], 1) != 0;
	threads->value = variable(threads, THREAD_VALUE_FIELD, 4)
				 ?: variable(threads, THREAD_OLD_VALUE_FIELD, 4);
	threads->coder = variable(threads, THREAD_CODER_FIELD, 4)
				 ?: variable(threads, THREAD_OLD_CODER_FIELD, 4);
	threads->array_length = variable(threads, THREAD_COMPACTS_HEADERS, 1) ? 8
				: compresses				      ? 12
									      : 16;
	threads->array_start =
		threads->array_length +
		(compresses || threads->layout->version >= FIRST_WITH_TIGHT_ARRAYS ? 4 : 8);
	threads->name =
		threads->value && threads->coder ? variable(threads, THREAD_NAME_FIELD, 4) : 0;
	return threads->name != 0;
}

static guint32 id_of(const JvmThreads *threads, guint64 thread)
{
	guint64 os_thread = word_at(threads, thread + threads->layout->thread_os);

	return memory_peek(threads->memory, os_thread + threads->layout->os_thread_id, 4);
}

/* The addresses of the JavaThreads that exist now, the newest last. */
static GArray *list_threads(const JvmThreads *threads)
{
	const JvmLayout *layout = threads->layout;
	guint64 list = word_at(threads, threads->symbols[THREAD_LIST]);
	guint64 count = memory_peek(threads->memory, list + layout->threads_length, 4);
	GArray *each = g_array_set_size(g_array_new(FALSE, FALSE, sizeof(guint64)),
					MIN(count, MAX_THREADS));

	if (each->len &&
	    !memory_read(threads->memory, word_at(threads, list + layout->threads_array),
			 each->data, each->len * sizeof(guint64)))
		g_array_set_size(each, 0);
	return each;
}

static guint64 search(JvmThreads *threads, guint32 tid)
{
	g_autoptr(GArray) each = list_threads(threads);

	if (g_hash_table_size(threads->by_id) > 2 * each->len)
		g_hash_table_remove_all(threads->by_id);
	for (guint i = each->len; i--;) {
		guint64 thread = g_array_index(each, guint64, i);
		guint32 id = id_of(threads, thread);

		g_hash_table_insert(threads->by_id, GUINT_TO_POINTER(id), GSIZE_TO_POINTER(thread));
		if (id == tid)
			return thread;
	}
	return 0;
}

/* One that has ended keeps its id in freed memory, and refers to what is another's object by now.
 */
static gboolean is_alive(const JvmThreads *threads, guint64 thread, guint32 tid)
{
	g_autoptr(GArray) each = thread ? list_threads(threads) : NULL;

	for (guint i = 0; each && i < each->len; i++)
		if (g_array_index(each, guint64, i) == thread)
			return id_of(threads, thread) == tid;
	return FALSE;
}

static char *read_string(const JvmThreads *threads, guint64 string)
{
	guint64 array = hotspot_decode(&threads->form, word_at(threads, string + threads->value));
	guint64 width = 1 + memory_peek(threads->memory, string + threads->coder, 1);
	guint64 size = memory_peek(threads->memory, array + threads->array_length, 4);
	gunichar2 units[THREAD_NAME_MAX + 1] = {0};

	size = MIN(size, THREAD_NAME_MAX * width);
	if (width > 2 || !size ||
	    !memory_read(threads->memory, array + threads->array_start, units, size))
		return NULL;
	for (guint64 i = size; width == 1 && i--;) /* Latin-1 */
		units[i] = ((const guint8 *)units)[i];
	return g_utf16_to_utf8(units, (glong)(size / width), &(glong){0}, NULL, NULL);
}

static char *read_name(const JvmThreads *threads, guint64 thread)
{
	guint64 object = word_at(threads, thread + threads->layout->thread_object);

	if (threads->layout->version >= FIRST_WITH_HANDLES)
		object = word_at(threads, object);
	/* Outside the heap, a reference is never compressed. */
	object = hotspot_decode(&(struct hotspot_chunks){.is_coloured = threads->form.is_coloured},
				object);
	return read_string(
		threads, hotspot_decode(&threads->form, word_at(threads, object + threads->name)));
}

char *jvm_thread_name(void *context, const RuntimeSample *sample, guint32 tid)
{
	JvmThreads *threads = context;

	if (!threads->layout->thread_object || !threads->symbols[THREAD_LIST] ||
	    (!threads->name && !read_form(threads)))
		return NULL;

	guint64 thread =
		GPOINTER_TO_SIZE(g_hash_table_lookup(threads->by_id, GUINT_TO_POINTER(tid)));

	thread = is_alive(threads, thread, tid) ? thread : search(threads, tid);

	g_autofree char *name = thread ? read_name(threads, thread) : NULL;

	/*
	 * What a collector moved during one read does not come twice. ZGC, though, leaves
	 * references to an object's old place for long, where anything may lie by now.
	 */
	g_autofree char *again = name ? read_name(threads, thread) : NULL;

	if (!again || !g_str_equal(name, again) || !is_alive(threads, thread, tid) ||
	    (threads->is_zgc && !thread_name_fits(name, sample->thread) &&
	     !g_str_equal(name, "main")))
		return NULL;
	return g_steal_pointer(&name);
}
