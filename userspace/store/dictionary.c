#include "store/dictionary.h"

#include "base/interner.h"

/* Bytes of memory for an entry with its share of an index. */
#define STRING_COST 40
#define FRAME_COST 44
#define STACK_COST 16
#define LABELS_COST 160
#define THREAD_COST 28

struct DictionaryWriter {
	Profile *labels, *stacks;
	Interner threads;
	gsize text_size;
};

DictionaryWriter *dictionary_writer_new(void)
{
	DictionaryWriter *writer = g_new0(DictionaryWriter, 1);

	writer->labels = profile_new(PROFILE_TIMED);
	writer->stacks = profile_new(PROFILE_TIMED);
	interner_init(&writer->threads, sizeof(StoredThread), sizeof(StoredThread));
	return writer;
}

void dictionary_writer_free(DictionaryWriter *writer)
{
	if (!writer)
		return;
	profile_free(writer->labels);
	profile_free(writer->stacks);
	interner_clear(&writer->threads);
	g_free(writer);
}

gsize dictionary_writer_size(const DictionaryWriter *writer)
{
	return writer->text_size + (gsize)profile_frame_count(writer->stacks) * FRAME_COST +
	       (gsize)profile_stack_count(writer->stacks) * STACK_COST +
	       (gsize)profile_labels_count(writer->labels) * LABELS_COST +
	       (gsize)writer->threads.length * THREAD_COST;
}

/* A list starts with its first number, so that a window which went missing is noticed. */
static void put_range(BlobWriter *blob, guint32 first, guint32 end)
{
	blob_break(blob);
	blob_put(blob, first);
	blob_put(blob, end - first);
}

static guint32 read_range(Cursor *cursor, guint32 first)
{
	guint64 stored_first = cursor_uleb(cursor), count = cursor_uleb(cursor);

	if (stored_first != first || count > cursor_left(cursor) || count > G_MAXINT32 - first)
		cursor_fail(cursor);
	return cursor->failed ? 0 : count;
}

static guint32 read_below(Cursor *cursor, guint64 limit)
{
	guint64 value = cursor_uleb(cursor);

	if (value >= limit)
		cursor_fail(cursor);
	return cursor->failed ? 0 : value;
}

static void put_strings(DictionaryWriter *writer, const Profile *from, StringId first,
			BlobWriter *blob)
{
	put_range(blob, first, profile_string_count(from));
	for (StringId id = first; id < profile_string_count(from); id++) {
		blob_put_string(blob, profile_string(from, id));
		writer->text_size += strlen(profile_string(from, id)) + STRING_COST;
	}
}

void dictionary_add_threads(DictionaryWriter *writer, const Profile *window, guint64 *numbers,
			    BlobWriter *blob)
{
	g_autoptr(Merge) merge = merge_new(writer->labels, window, NULL);
	guint32 first_string = profile_string_count(writer->labels);
	guint32 first_set = profile_labels_count(writer->labels), first = writer->threads.length;

	for (guint32 i = 0; i < profile_sample_count(window); i++) {
		const Sample *sample = profile_sample(window, i);
		StoredThread thread = {merge_labels(merge, sample->labels), sample->pid,
				       sample->tid, 0};

		numbers[i] = interner_add(&writer->threads, &thread);
	}
	put_strings(writer, writer->labels, first_string, blob);
	put_range(blob, first_set, profile_labels_count(writer->labels));
	for (LabelsId id = first_set; id < profile_labels_count(writer->labels); id++) {
		guint length;
		const Label *labels = profile_labels(writer->labels, id, &length);

		blob_put(blob, length);
		for (guint i = 0; i < length; i++) {
			blob_put(blob, labels[i].key);
			blob_put(blob, labels[i].value);
		}
	}
	put_range(blob, first, writer->threads.length);
	for (guint32 i = first; i < writer->threads.length; i++) {
		const StoredThread *thread = interner_at(&writer->threads, i);

		blob_put(blob, thread->labels);
		blob_put(blob, thread->pid);
		blob_put(blob, (guint32)(thread->tid - thread->pid));
	}
}

static void read_label_set(Dictionary *dictionary, Cursor *cursor)
{
	const GArray *strings = dictionary->label_strings;
	guint32 length = read_below(cursor, cursor_left(cursor)), last_key = 0;
	g_autofree Label *labels = g_new(Label, length);
	LabelsId expected = profile_labels_count(dictionary->labels);

	for (guint32 i = 0; i < length; i++) {
		guint32 key = read_below(cursor, strings->len);
		guint32 value = read_below(cursor, strings->len);

		if (i && key <= last_key)
			cursor_fail(cursor);
		last_key = key;
		labels[i].key = g_array_index(strings, StringId, key);
		labels[i].value = g_array_index(strings, StringId, value);
	}
	if (profile_add_labels(dictionary->labels, labels, length) != expected)
		cursor_fail(cursor);
}

gboolean dictionary_read_threads(Dictionary *dictionary, Cursor cursor)
{
	for (guint32 n = read_range(&cursor, dictionary->label_strings->len); n; n--) {
		StringId id = profile_add_string(dictionary->labels, cursor_string(&cursor));

		g_array_append_val(dictionary->label_strings, id);
	}
	for (guint32 n = read_range(&cursor, profile_labels_count(dictionary->labels)); n; n--)
		read_label_set(dictionary, &cursor);
	for (guint32 n = read_range(&cursor, dictionary->threads->len); n; n--) {
		StoredThread thread = {0};

		thread.labels = read_below(&cursor, profile_labels_count(dictionary->labels));
		thread.pid = cursor_uleb(&cursor);
		thread.tid = thread.pid + cursor_uleb(&cursor);
		g_array_append_val(dictionary->threads, thread);
	}
	return !cursor.failed && !cursor_left(&cursor);
}

static void put_frame(const Frame *frame, StringId *last_name, BlobWriter *blob)
{
	/* Most new frames bring a new name, which is then the next string. */
	blob_put(blob, zigzag((guint64)frame->name - *last_name));
	*last_name = frame->name;
	blob_put(blob, frame->file);
	blob_put(blob, frame->module);
	blob_put(blob, frame->build_id);
	blob_put(blob, frame->kind);
	blob_put(blob, frame->flags);
	blob_put(blob, frame->line);
	blob_put(blob, frame->address);
}

static Frame read_frame(Cursor *cursor, StringId *last_name, guint32 string_count)
{
	Frame frame = {0};

	frame.name = *last_name += unzigzag(cursor_uleb(cursor));
	if (frame.name >= string_count)
		cursor_fail(cursor);
	frame.file = read_below(cursor, string_count);
	frame.module = read_below(cursor, string_count);
	frame.build_id = read_below(cursor, string_count);
	frame.kind = read_below(cursor, FRAME_KIND_COUNT);
	frame.flags = cursor_uleb(cursor);
	frame.line = cursor_uleb(cursor);
	frame.address = cursor_uleb(cursor);
	return frame;
}

void dictionary_add_stacks(DictionaryWriter *writer, const Profile *window, guint64 *numbers,
			   BlobWriter *blob)
{
	Profile *known = writer->stacks;
	g_autoptr(Merge) merge = merge_new(known, window, NULL);
	guint32 first_string = profile_string_count(known),
		first_frame = profile_frame_count(known);
	guint32 first = profile_stack_count(known);
	StringId last_name = 0;

	for (guint32 i = 0; i < profile_sample_count(window); i++)
		numbers[i] = merge_stack(merge, profile_sample(window, i)->stack);
	put_strings(writer, known, first_string, blob);
	put_range(blob, first_frame, profile_frame_count(known));
	for (FrameId id = first_frame; id < profile_frame_count(known); id++)
		put_frame(profile_frame(known, id), &last_name, blob);
	put_range(blob, first, profile_stack_count(known));
	for (StackId id = first; id < profile_stack_count(known); id++)
		blob_put(blob, id - 1 - profile_stack(known, id).caller);
	blob_break(blob);
	/* Frames were numbered as stacks first used them, so 0 can stand for the next new one. */
	for (StackId id = first; id < profile_stack_count(known); id++) {
		FrameId frame = profile_stack(known, id).frame;

		blob_put(blob, frame == first_frame ? 0 : frame + 1);
		first_frame += frame == first_frame;
	}
}

gboolean dictionary_read_stacks(Dictionary *dictionary, Cursor cursor)
{
	FrameId next_frame = dictionary->frames->len;
	StringId last_name = 0;

	for (guint32 n = read_range(&cursor, dictionary->strings->len); n; n--)
		g_ptr_array_add(dictionary->strings,
				g_string_chunk_insert(dictionary->text, cursor_string(&cursor)));
	for (guint32 n = read_range(&cursor, next_frame); n && !cursor.failed; n--) {
		Frame frame = read_frame(&cursor, &last_name, dictionary->strings->len);

		g_array_append_val(dictionary->frames, frame);
	}

	StackId first = dictionary->stacks->len, end = first + read_range(&cursor, first);
	StackNode *nodes = (StackNode *)g_array_set_size(dictionary->stacks, end)->data;

	for (StackId id = first; id < end; id++)
		nodes[id].caller = id - 1 - read_below(&cursor, id);
	for (StackId id = first; id < end; id++) {
		guint32 code = read_below(&cursor, next_frame + 1);

		nodes[id].frame = code ? code - 1 : next_frame++;
	}
	return !cursor.failed && !cursor_left(&cursor) && next_frame == dictionary->frames->len;
}

Dictionary *dictionary_new(void)
{
	Dictionary *dictionary = g_new(Dictionary, 1);

	dictionary->labels = profile_new(PROFILE_TIMED);
	dictionary->label_strings = g_array_new(FALSE, FALSE, sizeof(StringId));
	dictionary->threads = g_array_new(FALSE, FALSE, sizeof(StoredThread));
	dictionary->text = g_string_chunk_new(16384);
	dictionary->strings = g_ptr_array_new();
	dictionary->frames = g_array_new(FALSE, FALSE, sizeof(Frame));
	dictionary->stacks = g_array_new(FALSE, FALSE, sizeof(StackNode));

	/* Number 0 is the empty one, as in a profile. */
	g_array_append_vals(dictionary->label_strings, &(StringId){0}, 1);
	g_ptr_array_add(dictionary->strings, "");
	g_array_append_vals(dictionary->frames, profile_frame(dictionary->labels, 0), 1);
	g_array_append_vals(dictionary->stacks, &(StackNode){0}, 1);
	return dictionary;
}

void dictionary_free(Dictionary *dictionary)
{
	if (!dictionary)
		return;
	profile_free(dictionary->labels);
	g_array_unref(dictionary->label_strings);
	g_array_unref(dictionary->threads);
	g_string_chunk_free(dictionary->text);
	g_ptr_array_unref(dictionary->strings);
	g_array_unref(dictionary->frames);
	g_array_unref(dictionary->stacks);
	g_free(dictionary);
}
