#include "runtime/hotspot/reader.h"

#include "runtime/cache.h"
#include "runtime/hotspot/method.h"
#include "runtime/hotspot/scopes.h"
#include "runtime/hotspot/stubs.h"
#include "runtime/snapshot.h"

/* A kind beside the walker's: a frame that has called Java, which it does at a described place. */
#define CALLING_JAVA 0x80ULL

/* The frames of one word, in runs that are plumbing or not, the innermost first. */
typedef struct {
	guint64 since; /* what it names was there at this time */
	guint length;
	struct {
		Place *place;
		Plumbing plumbing;
	} runs[];
} JvmSite;

struct JvmReader {
	JvmLayout layout;
	Memory memory;
	/*
	 * Of the sample in hand. What a frame's code led to at any time since the sample is right
	 * if that code is still there afterwards, which is asked of `memory` itself.
	 */
	Snapshot snapshot;
	JvmStubs stubs;
	JvmReuse reuse;
	/* By a frame's two words. */
	NameCache sites;
	/* The latest at each address; and by nmethod, compile id and index, with 0 for its own. */
	NameCache methods;
	Place *unknown, *frozen;
	guint64 last_loss;
};

JvmReader *jvm_reader_new(const JvmLayout *layout, const Memory *memory,
			  const guint64 reuse_symbols[REUSE_SYMBOLS], gsize budget)
{
	JvmReader *reader = g_new0(JvmReader, 1);

	reader->layout = *layout;
	reader->memory = *memory;
	snapshot_init(&reader->snapshot, &reader->memory);
	reader->reuse = jvm_reuse_new(layout, memory, reuse_symbols);
	jvm_stubs_init(&reader->stubs, layout->stub_list);
	name_cache_init(&reader->sites, budget / 3 * 2);
	name_cache_init(&reader->methods, budget / 3);
	reader->unknown = place_new(&(PlaceFrame){.name = "[unknown java]", .kind = FRAME_JAVA}, 1);
	reader->frozen =
		place_new(&(PlaceFrame){.name = "[frozen frames]", .kind = FRAME_MARKER}, 1);
	return reader;
}

void jvm_reader_free(JvmReader *reader)
{
	if (!reader)
		return;
	place_unref(reader->unknown);
	place_unref(reader->frozen);
	name_cache_clear(&reader->sites);
	name_cache_clear(&reader->methods);
	jvm_stubs_clear(&reader->stubs);
	g_free(reader);
}

gsize jvm_reader_size(const JvmReader *reader)
{
	return name_cache_size(&reader->sites) + name_cache_size(&reader->methods);
}

void jvm_reader_shed(JvmReader *reader)
{
	name_cache_shed(&reader->sites);
	name_cache_shed(&reader->methods);
}

typedef struct {
	PlaceFrame frames[JVM_MAX_SCOPES];
	gboolean is_plumbing[JVM_MAX_SCOPES];
	guint length;
} Chain;

static void chain_add(Chain *chain, const JvmMethod *method, guint32 bytecode, FrameFlags flags)
{
	chain->is_plumbing[chain->length] = method->is_plumbing;
	chain->frames[chain->length++] =
		(PlaceFrame){method->name, method->file, jvm_method_line(method, bytecode),
			     FRAME_JAVA,   flags,	 method->first_line};
}

static void site_free(void *data)
{
	JvmSite *site = data;

	for (guint i = 0; i < site->length; i++)
		place_unref(site->runs[i].place);
	g_free(site);
}

static JvmSite *add_site(JvmReader *reader, NameKey key, const Chain *chain)
{
	guint runs = 1;

	for (guint i = 1; i < chain->length; i++)
		runs += chain->is_plumbing[i] != chain->is_plumbing[i - 1];

	JvmSite *site = g_malloc0(sizeof(*site) + runs * sizeof(*site->runs));

	for (guint start = 0, end = 1; end <= chain->length; end++) {
		if (end < chain->length && chain->is_plumbing[end] == chain->is_plumbing[start])
			continue;
		site->runs[site->length].place = place_new(chain->frames + start, end - start);
		site->runs[site->length++].plumbing =
			chain->is_plumbing[start] ? PLUMBING_YES : PLUMBING_NO;
		start = end;
	}
	return name_cache_add(&reader->sites, key, site,
			      (runs + chain->length) * (sizeof(PlaceFrame) + sizeof(guint64)),
			      site_free);
}

static void add_method(JvmReader *reader, NameKey key, JvmMethod *method, gsize size)
{
	if (name_cache_find(&reader->methods, key) != method)
		name_cache_add(&reader->methods, key, jvm_method_ref(method), size,
			       (GDestroyNotify)jvm_method_unref);
}

/* The top bit keeps these apart from an nmethod's keys. */
static NameKey key_at(guint64 address)
{
	return (NameKey){address | 1ULL << 63, address};
}

static gboolean read_interpreted(JvmReader *reader, guint64 address, guint64 detail, Chain *chain)
{
	guint32 stamp = detail >> 32, offset = detail;
	const JvmMethod *method = name_cache_find(&reader->methods, key_at(address));

	if (!method || stamp != method->links.stamp) {
		g_autoptr(JvmMethod) fresh =
			jvm_method_read(&reader->layout, &reader->snapshot.memory, address);

		if (!fresh || (stamp != fresh->links.stamp && stamp != fresh->links.blind_stamp) ||
		    !jvm_method_is_there(&reader->layout, &reader->memory, fresh))
			return FALSE;
		add_method(reader, key_at(address), fresh, jvm_method_size(fresh));
		method = fresh;
	}
	chain_add(chain, method, offset - MIN(offset, reader->layout.walker.const_method_size), 0);
	return TRUE;
}

/* One compilation, which is read only as far as is needed. */
typedef struct {
	guint64 blob;
	guint32 id;
	JvmNmethod nmethod;
	/* Its methods that were not known, to be kept only once it is seen to have lasted. */
	guint new_count;
	struct {
		guint32 index;
		JvmMethod *method;
	} new[1 + JVM_MAX_SCOPES];
} Compilation;

static NameKey key_within(guint64 blob, guint32 id, guint32 index)
{
	return (NameKey){blob, (guint64)id << 32 | index};
}

static gboolean is_still_there(const JvmReader *reader, guint64 blob, guint32 id)
{
	return jvm_nmethod_is_there(&reader->layout, &reader->memory, blob, id);
}

static const JvmMethod *method_within(JvmReader *reader, Compilation *compilation, guint32 index)
{
	const Memory *memory = &reader->snapshot.memory;
	JvmMethod *method = name_cache_find(&reader->methods,
					    key_within(compilation->blob, compilation->id, index));

	if (method)
		return method;

	guint64 address = index ? jvm_nmethod_method(memory, &compilation->nmethod, index)
				: compilation->nmethod.method;

	for (guint i = 0; i < compilation->new_count; i++)
		if (compilation->new[i].method->address == address)
			method = compilation->new[i].method;
	if (!method) {
		method = name_cache_find(&reader->methods, key_at(address));
		if (method && !jvm_method_is_there(&reader->layout, &reader->memory, method))
			method = NULL;
	}
	method =
		method ? jvm_method_ref(method) : jvm_method_read(&reader->layout, memory, address);
	if (method) {
		compilation->new[compilation->new_count].index = index;
		compilation->new[compilation->new_count++].method = method;
	}
	return method;
}

static gboolean read_chain(JvmReader *reader, Compilation *compilation, guint64 kind,
			   guint32 offset, Chain *chain)
{
	const JvmMethod *method = method_within(reader, compilation, 0);
	JvmPosition position = kind == CALLING_JAVA	 ? AT_JAVA_CALL
			       : kind == HOTSPOT_CALLING ? AT_CALL
							 : AT_INSTRUCTION;
	JvmScopes scopes;

	scopes.length = 0;
	if (!method ||
	    (kind != HOTSPOT_FRAMELESS &&
	     !jvm_scopes_find(&reader->layout, &reader->snapshot.memory, &compilation->nmethod,
			      compilation->blob + offset, position, &scopes)))
		return FALSE;
	if (!scopes.length)
		chain_add(chain, method, 0, FRAME_COMPILED);
	for (guint i = 0; i < scopes.length; i++) {
		method = method_within(reader, compilation, scopes.at[i].method);
		if (!method)
			return FALSE;
		chain_add(chain, method, scopes.at[i].bytecode,
			  FRAME_COMPILED | (i + 1 < scopes.length ? FRAME_INLINED : 0));
	}
	return method->address == compilation->nmethod.method;
}

/* The JVM frees a method only after the code that it is part of, so one check serves for all. */
static gboolean read_compiled(JvmReader *reader, guint64 kind, guint64 blob, guint64 detail,
			      Chain *chain)
{
	Compilation compilation = {.blob = blob, .id = detail >> 32};

	if (!jvm_nmethod_read(&reader->layout, &reader->snapshot.memory, blob, compilation.id,
			      &compilation.nmethod))
		return FALSE;

	gboolean is_read = read_chain(reader, &compilation, kind, detail, chain);
	gboolean has_lasted = is_still_there(reader, blob, compilation.id);

	for (guint i = 0; i < compilation.new_count; i++) {
		g_autoptr(JvmMethod) method = compilation.new[i].method;

		if (!has_lasted)
			continue;
		add_method(reader, key_at(method->address), method, jvm_method_size(method));
		add_method(reader, key_within(blob, compilation.id, compilation.new[i].index),
			   method, jvm_method_size(method) / 2);
	}
	return is_read && has_lasted;
}

static JvmSite *read_stub(JvmReader *reader, NameKey key, Chain *chain)
{
	guint64 name = jvm_stubs_find(&reader->stubs, &reader->memory, HOTSPOT_ADDRESS(key.first));
	char text[MEMORY_STRING_SIZE] = "call_stub";

	if (key.second && !*memory_string(&reader->memory, name ?: key.second, text))
		g_strlcpy(text, "[stub]", sizeof(text));
	chain->is_plumbing[0] = TRUE;
	chain->frames[chain->length++] = (PlaceFrame){.name = text, .kind = FRAME_JIT};
	return add_site(reader, key, chain);
}

static JvmSite *read_site(JvmReader *reader, NameKey key)
{
	guint64 kind = HOTSPOT_KIND(key.first), address = HOTSPOT_ADDRESS(key.first);
	Chain chain;

	chain.length = 0;
	switch (kind) {
	case HOTSPOT_INTERPRETED:
		return read_interpreted(reader, address, key.second, &chain)
			       ? add_site(reader, key, &chain)
			       : NULL;
	case HOTSPOT_CALLING:
	case CALLING_JAVA:
	case HOTSPOT_RUNNING:
	case HOTSPOT_FRAMELESS:
		return read_compiled(reader, kind, address, key.second, &chain)
			       ? add_site(reader, key, &chain)
			       : NULL;
	case HOTSPOT_STUB:
		return read_stub(reader, key, &chain);
	default:
		return NULL;
	}
}

/* Once the code is gone, its own method may still be known, though not what was inlined. */
static void add_unread(JvmReader *reader, NameKey key, RuntimeStack *stack)
{
	guint64 blob = HOTSPOT_ADDRESS(key.first);
	guint32 id = key.second >> 32;
	const JvmMethod *own = name_cache_find(&reader->methods, key_within(blob, id, 0));

	stack->unnamed++;
	if (!own || is_still_there(reader, blob, id)) {
		runtime_stack_add_place(stack, reader->unknown, PLUMBING_NO);
		return;
	}

	g_autoptr(Place) place = place_new(
		&(PlaceFrame){own->name, own->file, 0, FRAME_JAVA, FRAME_COMPILED, own->first_line},
		1);

	runtime_stack_add_place(stack, place, own->is_plumbing ? PLUMBING_YES : PLUMBING_NO);
}

/* Whether what userspace found at an address, at `site`, was there at the time of the sample too.
 */
static gboolean was_there(const JvmReader *reader, NameKey key, const JvmSite *site, guint64 time)
{
	guint64 kind = HOTSPOT_KIND(key.first);
	const JvmFreeCount *frees =
		kind == HOTSPOT_INTERPRETED ? &reader->reuse.methods : &reader->reuse.code;

	return kind == HOTSPOT_STUB || time >= MIN(site->since, frees->since);
}

static void add_frame(JvmReader *reader, NameKey key, const RuntimeSample *sample, gboolean is_late,
		      RuntimeStack *stack)
{
	if (HOTSPOT_KIND(key.first) == HOTSPOT_FROZEN) {
		runtime_stack_add_place(stack, reader->frozen, PLUMBING_NO);
		stack->is_whole = FALSE;
		return;
	}

	JvmSite *site = name_cache_find(&reader->sites, key);

	if (!site && (site = read_site(reader, key)))
		site->since = is_late ? clocks_now(sample->clocks) : sample->time;
	if (!site && HOTSPOT_KIND(key.first) != HOTSPOT_UNKNOWN)
		reader->last_loss = sample->time;
	if (is_late && !(site && was_there(reader, key, site, sample->time))) {
		stack->unnamed++;
		runtime_stack_add_place(stack, reader->unknown, PLUMBING_NO);
		return;
	}
	if (!site)
		add_unread(reader, key, stack);
	for (guint i = 0; site && i < site->length; i++)
		runtime_stack_add_place(stack, site->runs[i].place, site->runs[i].plumbing);
}

void jvm_reader_read(JvmReader *reader, const RuntimeSample *sample, RuntimeStack *stack)
{
	gboolean is_after_java = FALSE;

	jvm_reuse_check(&reader->reuse, &reader->memory, sample->clocks,
			sample->late_words != NULL);
	for (guint i = 0; i < sample->frame_count; i++) {
		const StackFrame *frame = &sample->frames[i];

		if (frame->owner != RUNTIME_HOTSPOT || word_span(*frame->words) != 2) {
			runtime_stack_keep(stack, frame);
			is_after_java = FALSE;
			continue;
		}

		guint64 word = *frame->words, kind = HOTSPOT_KIND(word);

		if (kind == HOTSPOT_CALLING && is_after_java)
			word = CALLING_JAVA << HOTSPOT_KIND_SHIFT | HOTSPOT_ADDRESS(word);
		add_frame(reader, (NameKey){WORD_VALUE(word), frame->words[1]}, sample,
			  sample->late_words && frame->words >= sample->late_words, stack);
		is_after_java = kind != HOTSPOT_STUB;
		name_cache_trim(&reader->sites);
		name_cache_trim(&reader->methods);
	}
	snapshot_clear(&reader->snapshot);
}

guint64 jvm_reader_last_loss(const JvmReader *reader)
{
	return reader->last_loss;
}
