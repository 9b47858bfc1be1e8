#include "object/entry.h"

#include "base/hash.h"
#include "worker/message.h"

/* What malloc and a hash table add to an allocation. */
#define OVERHEAD 32

typedef struct {
	guint32 references;
	char text[];
} Shared;

typedef struct {
	SourceFrame frame;
	Stretch stretch;
} BlockPart;

void entry_heap_init(EntryHeap *heap)
{
	*heap = (EntryHeap){.strings = g_hash_table_new(hash_text, g_str_equal)};
}

void entry_heap_clear(EntryHeap *heap)
{
	g_clear_pointer(&heap->strings, g_hash_table_unref);
}

static Shared *shared_of(const char *text)
{
	return (Shared *)(void *)(text - offsetof(Shared, text));
}

static const char *string_hold(EntryHeap *heap, const char *text)
{
	char *held = g_hash_table_lookup(heap->strings, text);

	if (!held) {
		gsize size = strlen(text) + 1;
		Shared *shared = g_malloc(sizeof(Shared) + size);

		shared->references = 0;
		held = memcpy(shared->text, text, size);
		g_hash_table_add(heap->strings, held);
		heap->bytes += size + OVERHEAD;
	}
	shared_of(held)->references++;
	return held;
}

static void string_drop(EntryHeap *heap, const char *text)
{
	if (!text || --shared_of(text)->references)
		return;
	heap->bytes -= strlen(text) + 1 + OVERHEAD;
	g_hash_table_remove(heap->strings, text);
	g_free(shared_of(text));
}

guint entry_hash(const void *entry)
{
	const Entry *question = entry;

	return (question->text ? hash_text(question->text) : (guint)question->key) * 8 +
	       question->kind;
}

gboolean entry_equal(const void *a, const void *b)
{
	const Entry *left = a, *right = b;

	return left->key == right->key && left->kind == right->kind &&
	       !g_strcmp0(left->text, right->text);
}

Entry *entry_new(EntryHeap *heap, const Entry *question)
{
	Entry *entry = g_new(Entry, 1);

	*entry = (Entry){.key = question->key, .kind = question->kind};
	if (question->text)
		entry->text = string_hold(heap, question->text);
	heap->bytes += sizeof(Entry) + OVERHEAD;
	return entry;
}

static gboolean holds_sites(const Entry *entry)
{
	return entry->kind == QUESTION_USDT || entry->kind == QUESTION_RETURNS;
}

/* Takes `data` over, in place of the answer so far. */
static void set_data(EntryHeap *heap, Entry *entry, void *data, gsize size, guint length)
{
	for (guint i = 0; i < entry->length; i++) {
		if (holds_sites(entry)) {
			string_drop(heap, ((UsdtSite *)entry->data)[i].arguments);
		} else if (entry->kind == ENTRY_BLOCK) {
			string_drop(heap, ((BlockPart *)entry->data)[i].frame.name);
		} else {
			string_drop(heap, ((SourceFrame *)entry->data)[i].name);
			string_drop(heap, ((SourceFrame *)entry->data)[i].file);
		}
	}
	g_free(entry->data);
	heap->bytes += size - entry->size;
	entry->data = data;
	entry->size = size;
	entry->length = length;
}

void entry_free(EntryHeap *heap, Entry *entry)
{
	set_data(heap, entry, NULL, 0, 0);
	string_drop(heap, entry->text);
	heap->bytes -= sizeof(Entry) + OVERHEAD;
	g_free(entry);
}

void entry_put_question(const Entry *entry, GByteArray *message)
{
	const SourceFrame *frames = entry->data;

	message_put_u8(message, entry->kind);
	message_put_u64(message, entry->key);
	message_put_string(message, entry->named ? frames[entry->length - 1].name : entry->text);
}

static gboolean chunk_is_sound(const RuleChunk *chunk)
{
	for (guint32 i = 0; i < chunk->rule_count; i++) {
		const struct unwind_rule *rule = &chunk->rules[i];

		if (rule->kind > RULE_COMPLEX || rule->ra_place > PLACE_LOST ||
		    rule->fp_place > PLACE_LOST)
			return FALSE;
	}
	for (guint32 i = 0; i < chunk->row_count; i++) {
		const RuleRow *row = &chunk->rows[i];

		if (row->rule >= chunk->rule_count ||
		    (i ? row->start <= row[-1].start : row->start != 0))
			return FALSE;
	}
	return TRUE;
}

static gboolean take_rules(EntryHeap *heap, Entry *entry, Cursor *answer)
{
	guint32 rule_count = cursor_u32(answer);
	gsize rule_bytes = (gsize)rule_count * sizeof(struct unwind_rule);
	gsize size = cursor_left(answer);

	if (rule_count > CHUNK_SIZE || size <= rule_bytes || size % sizeof(RuleRow))
		return FALSE;

	g_autofree RuleChunk *chunk = g_malloc(sizeof(RuleChunk) + size);
	const struct unwind_rule *rules = memcpy(chunk + 1, cursor_bytes(answer, size), size);

	*chunk = (RuleChunk){.rules = rules,
			     .rule_count = rule_count,
			     .rows = (const RuleRow *)(rules + rule_count),
			     .row_count = (size - rule_bytes) / sizeof(RuleRow)};
	if (!chunk_is_sound(chunk))
		return FALSE;
	set_data(heap, entry, g_steal_pointer(&chunk), sizeof(RuleChunk) + size, 0);
	return TRUE;
}

static const char *get_text(Cursor *answer)
{
	const char *text = cursor_string(answer);

	if (strlen(text) > NAME_MAX_BYTES)
		cursor_fail(answer);
	return text;
}

static char *makeshift_name(const char *path, guint64 place)
{
	const char *slash = strrchr(path, '/');

	return g_strdup_printf("%.255s+0x%" G_GINT64_MODIFIER "x", slash ? slash + 1 : path, place);
}

static void set_frames(EntryHeap *heap, Entry *entry, const SourceFrame *frames, guint length)
{
	SourceFrame *held = g_new(SourceFrame, length);

	for (guint i = 0; i < length; i++)
		held[i] = (SourceFrame){string_hold(heap, frames[i].name),
					string_hold(heap, frames[i].file), frames[i].line,
					frames[i].start_line};
	set_data(heap, entry, held, length * sizeof(SourceFrame), length);
}

static gboolean take_frames(EntryHeap *heap, Entry *entry, Cursor *answer, const char *path)
{
	gboolean more = cursor_u8(answer);
	guint64 start = cursor_u64(answer);
	Stretch stretch = {.first = cursor_u16(answer)};
	SourceFrame frames[FRAMES_MAX];
	g_autofree char *makeshift = NULL;
	guint length = 0;

	stretch.last = cursor_u16(answer);
	for (; cursor_left(answer) && length < FRAMES_MAX; length++) {
		frames[length].line = cursor_u32(answer);
		frames[length].start_line = cursor_u32(answer);
		frames[length].name = get_text(answer);
		frames[length].file = get_text(answer);
		if (!*frames[length].name && cursor_left(answer))
			return FALSE;
	}
	if (!length || answer->failed || cursor_left(answer) || !stretch_holds(stretch, entry->key))
		return FALSE;
	entry->stretch = stretch;

	SourceFrame *physical = &frames[length - 1];

	entry->named = *physical->name != 0;
	if (!entry->named && entry->state == ENTRY_REFINING)
		physical->name = ((SourceFrame *)entry->data)[entry->length - 1].name;
	else if (!entry->named)
		physical->name = makeshift = makeshift_name(path, start);
	set_frames(heap, entry, frames, length);
	entry->state = more && entry->state == ENTRY_ASKED ? ENTRY_REFINING : ENTRY_ANSWERED;
	return TRUE;
}

void entry_improvise(EntryHeap *heap, Entry *entry, const char *path)
{
	g_autofree char *name = makeshift_name(path, entry->key);

	set_frames(heap, entry, &(SourceFrame){name, "", 0, 0}, 1);
}

static gboolean take_sites(EntryHeap *heap, Entry *entry, Cursor *answer)
{
	g_autoptr(GArray) sites = g_array_new(FALSE, FALSE, sizeof(UsdtSite));

	while (cursor_left(answer) && sites->len < USDT_SITES_MAX) {
		UsdtSite site = {.offset = cursor_u64(answer)};

		site.semaphore = cursor_u64(answer);
		site.arguments = get_text(answer);
		g_array_append_val(sites, site);
	}
	if (answer->failed || cursor_left(answer))
		return FALSE;

	gsize size = sites->len * sizeof(UsdtSite);
	UsdtSite *held = g_memdup2(sites->data, size);

	for (guint i = 0; i < sites->len; i++)
		held[i].arguments = string_hold(heap, held[i].arguments);
	set_data(heap, entry, held, size, sites->len);
	return TRUE;
}

static gboolean take_method(EntryHeap *heap, Entry *entry, Cursor *answer)
{
	SourceFrame frame = {.line = cursor_u32(answer)};

	frame.start_line = cursor_u32(answer);
	frame.name = get_text(answer);
	frame.file = get_text(answer);
	if (answer->failed || cursor_left(answer) || !*frame.name)
		return FALSE;
	set_frames(heap, entry, &frame, 1);
	return TRUE;
}

static gsize size_of_answer(QuestionKind kind)
{
	switch (kind) {
	case QUESTION_SYMBOL:
	case QUESTION_EXPORT:
		return sizeof(Symbol);
	case QUESTION_TLS:
		return sizeof(TlsSymbol);
	case QUESTION_GO:
		return sizeof(GoProgram);
	default:
		return sizeof(guint64);
	}
}

static gboolean take_other(EntryHeap *heap, Entry *entry, Cursor *answer)
{
	gsize size = cursor_left(answer);
	void *data = NULL;

	if (entry->kind == QUESTION_RULES)
		return take_rules(heap, entry, answer);
	if (holds_sites(entry))
		return take_sites(heap, entry, answer);
	if (entry->kind == QUESTION_METHOD)
		return take_method(heap, entry, answer);
	if (entry->kind == QUESTION_CFI_ROW)
		data = cfi_row_new(answer->at, size);
	else if (size == size_of_answer(entry->kind))
		data = g_memdup2(answer->at, size);
	if (data)
		set_data(heap, entry, data, size, 0);
	return data != NULL;
}

gboolean entry_take(EntryHeap *heap, Entry *entry, Cursor answer, const char *path)
{
	if (answer.failed)
		return FALSE;
	if (cursor_left(&answer) && entry->kind == QUESTION_FRAMES)
		return take_frames(heap, entry, &answer, path);
	if (cursor_left(&answer) && !take_other(heap, entry, &answer))
		return FALSE;
	entry->state = ENTRY_ANSWERED;
	return TRUE;
}

void entry_block_add(EntryHeap *heap, Entry *block, const Entry *answer)
{
	const SourceFrame *frame = answer->data;

	/* So each part has a byte of its own, which bounds their number. */
	if (entry_block_find(block, answer->key))
		return;
	block->data = g_renew(BlockPart, block->data, block->length + 1);
	((BlockPart *)block->data)[block->length++] =
		(BlockPart){{string_hold(heap, frame->name), "", 0, 0}, answer->stretch};
	block->size += sizeof(BlockPart);
	heap->bytes += sizeof(BlockPart);
}

const SourceFrame *entry_block_find(const Entry *block, guint64 offset)
{
	const BlockPart *parts = block->data;

	for (guint i = 0; i < block->length; i++)
		if (stretch_holds(parts[i].stretch, offset))
			return &parts[i].frame;
	return NULL;
}
