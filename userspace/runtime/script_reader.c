#include "runtime/script_reader.h"

#define PLACE_SIZE 96 /* beside its strings */
#define FRAME_SPAN (2 + SCRIPT_TEXTS)
/* Beside its places, which go by their lines, a function has an entry for its names. */
#define ENTRY_NAMES G_MAXUINT64

void script_reader_init(ScriptReader *reader, const RuntimeSubject *subject, Symbol loop)
{
	guint64 start = subject->bias + loop.address;
	const Mapping *mapping = space_after(subject->process->space, start);

	reader->names = subject->names;
	reader->memory = memory_of(subject->process);
	reader->loop = (AddressRange){start, loop.size};
	if (mapping_holds(mapping, start))
		reader->code = (AddressRange){mapping->start, mapping->end - mapping->start};
}

/* A frame's words, and the records of the strings that came with it. */
typedef struct {
	const __u64 *words, *sent[SCRIPT_TEXTS];
} ScriptFrame;

typedef struct {
	char *name, *file;
} ScriptNames;

static void names_free(void *data)
{
	ScriptNames *names = data;

	g_free(names->name);
	g_free(names->file);
	g_free(names);
}

/* From the sample, or else from the process. NULL if it is in neither. */
static char *read_text(const ScriptReader *reader, const ScriptFrame *frame, guint which)
{
	const __u64 *sent = frame->sent[which];
	guint64 address = frame->words[2 + which];
	char text[SCRIPT_TEXT_SIZE - 1];

	if (!address)
		return g_strdup("");
	if (sent && word_span(*sent) > 1)
		return g_strndup((const char *)(sent + 1), (word_span(*sent) - 1) * sizeof(*sent));

	gsize size = memory_read_some(&reader->memory, address, text, sizeof(text));

	return size == sizeof(text) || memchr(text, 0, size) ? g_strndup(text, size) : NULL;
}

static ScriptNames *names_new(const ScriptReader *reader, char **texts)
{
	ScriptNames *names = g_new0(ScriptNames, 1);
	g_autofree char *name = *texts[SCRIPT_NAME]
					? reader->spell(texts[SCRIPT_SCOPE], texts[SCRIPT_NAME])
					: g_path_get_basename(texts[SCRIPT_FILE]);

	names->name = g_utf8_make_valid(name, -1);
	names->file = g_utf8_make_valid(texts[SCRIPT_FILE], -1);
	return names;
}

/* Two languages may have the same strings. */
static NameKey key_of(const ScriptReader *reader, guint64 identity, guint64 entry)
{
	return (NameKey){script_mix(identity, reader->kind), entry};
}

/*
 * NULL unless the strings are those that the walker hashed. It has no `*identity` for strings whose
 * page the process has never touched, as a worker's in shared memory, and one is made for them.
 */
static const ScriptNames *find_names(const ScriptReader *reader, const ScriptFrame *frame,
				     guint64 *identity)
{
	ScriptNames *names = name_cache_find(reader->names, key_of(reader, *identity, ENTRY_NAMES));
	__u64 hashes[SCRIPT_TEXTS];

	if (names)
		return names;

	g_auto(GStrv) texts = g_new0(char *, SCRIPT_TEXTS + 1);

	for (guint i = 0; i < SCRIPT_TEXTS; i++) {
		texts[i] = read_text(reader, frame, i);
		if (!texts[i])
			return NULL;
		hashes[i] = script_hash_bytes(texts[i], strlen(texts[i]));
	}
	if ((*identity && *identity != script_identity(hashes)) ||
	    (!*texts[SCRIPT_NAME] && !*texts[SCRIPT_FILE]))
		return NULL;
	*identity = script_identity(hashes);

	NameKey key = key_of(reader, *identity, ENTRY_NAMES);

	if ((names = name_cache_find(reader->names, key)))
		return names;
	names = names_new(reader, texts);
	return name_cache_add(reader->names, key, names,
			      PLACE_SIZE + strlen(names->name) + strlen(names->file), names_free);
}

/* NULL if its names are not known. Valid until the cache is trimmed. */
static Place *place_of(const ScriptReader *reader, const ScriptFrame *frame)
{
	guint64 identity = frame->words[1], lines = WORD_VALUE(frame->words[0]);
	const ScriptNames *names = find_names(reader, frame, &identity);

	if (!names)
		return NULL;

	NameKey key = key_of(reader, identity, lines);
	Place *place = name_cache_find(reader->names, key);
	PlaceFrame named = {names->name, *names->file ? names->file : NULL,
			    lines & SCRIPT_LINE_MASK, reader->kind,
			    .start_line = lines >> SCRIPT_LINE_BITS};

	return place
		       ?: name_cache_add(reader->names, key, place_new(&named, 1),
					 PLACE_SIZE + strlen(names->name) + strlen(names->file),
					 (GDestroyNotify)place_unref);
}

typedef struct {
	GArray *calls; /* whose anchors are at first the numbers of their runs */
	guint runs;
	gboolean is_complete;
} ScriptCalls;

static void list_calls(const ScriptReader *reader, const RuntimeSample *sample, ScriptCalls *list)
{
	ScriptFrame frame = {0};

	for (guint i = 0, span; i < sample->side_count; i += span) {
		const __u64 *words = sample->side + i;
		guint kind = SCRIPT_KIND(*words);

		span = word_span(*words);
		if (span > sample->side_count - i)
			break;
		if (kind == SCRIPT_TEXT && (guint8)*words < SCRIPT_TEXTS) {
			frame.sent[(guint8)*words] = words;
		} else if (kind == SCRIPT_FRAME && span == FRAME_SPAN) {
			frame.words = words;
			g_array_append_vals(list->calls,
					    &(ScriptCall){place_of(reader, &frame), list->runs}, 1);
			frame = (ScriptFrame){0};
		}
		list->runs += kind == SCRIPT_RUN;
		list->is_complete = kind == SCRIPT_END && *words & 1;
	}
}

/* The stack pointers of the loop's frames. If none shows, the interpreter's innermost stands in. */
static GArray *list_loops(ScriptReader *reader, const RuntimeSample *sample, gboolean needs_one)
{
	GArray *loops = g_array_new(FALSE, FALSE, sizeof(guint64));
	StackFrame *frames = sample->frames;

	for (guint i = 0; i < sample->frame_count; i++) {
		frames[i].is_loop = address_range_holds(reader->compiled, frames[i].address);
		if (frames[i].is_loop)
			frames[i].plumbing = PLUMBING_YES;
		frames[i].is_loop |= address_range_holds(reader->loop, frames[i].address);
	}
	needs_one &= !loop_finder_mark(&reader->loops, reader->code, frames, sample->frame_count);
	for (guint i = 0; i < sample->frame_count && !(needs_one && loops->len); i++)
		if (needs_one ? address_range_holds(reader->code, frames[i].address)
			      : frames[i].is_loop)
			g_array_append_val(loops, frames[i].sp);
	return loops;
}

void script_reader_read(ScriptReader *reader, const RuntimeSample *sample, RuntimeStack *stack)
{
	g_autoptr(GArray) calls = g_array_new(FALSE, FALSE, sizeof(ScriptCall));
	g_autoptr(Place) unknown = NULL;
	ScriptCalls list = {calls, .is_complete = !sample->side};

	list_calls(reader, sample, &list);

	gboolean is_whole = stack->is_whole && list.is_complete;
	g_autoptr(GArray) loops = list_loops(reader, sample, is_whole && list.runs);

	stack->lacks_frames |= !sample->side && loops->len;
	loops_anchor_calls(calls, list.runs, loops, is_whole);
	for (guint i = 0; i < calls->len; i++) {
		ScriptCall *call = &g_array_index(calls, ScriptCall, i);

		if (call->place)
			continue;
		if (!unknown)
			unknown = place_new(&(PlaceFrame){"[unknown]", .kind = reader->kind}, 1);
		call->place = unknown;
		stack->unnamed++;
	}
	interleave(sample,
		   &(ScriptStack){(const ScriptCall *)calls->data, calls->len, list.is_complete,
				  reader->code},
		   stack);
}
