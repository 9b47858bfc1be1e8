#include "store/dictionary.h"

#include "base/interner.h"

/* Bytes of memory for an entry with its share of an index. */
#define STRING_COST 40
#define FRAME_COST 44
#define STACK_COST 16
#define LABELS_COST 160
#define THREAD_COST 28

/* Bounds the memory that a few bytes can ask for. */
#define MAX_LOST_ENTRIES (1 << 20)

/* The numbers of a thread and of a frame, in their order. A new one goes at the end. */
enum {
	THREAD_FIELD_LABELS,
	THREAD_FIELD_PID,
	THREAD_FIELD_TID, /* less the pid */
	THREAD_FIELD_COUNT
};

enum {
	FRAME_FIELD_NAME,
	FRAME_FIELD_FILE,
	FRAME_FIELD_MODULE,
	FRAME_FIELD_BUILD_ID,
	FRAME_FIELD_KIND,
	FRAME_FIELD_FLAGS,
	FRAME_FIELD_LINE,
	FRAME_FIELD_ADDRESS,
	FRAME_FIELD_START_LINE, /* since format 2 */
	FRAME_FIELD_COUNT
};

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

static void put_strings(DictionaryWriter *writer, const Profile *from, StringId first,
			BlobWriter *blob)
{
	writer->text_size += list_put_strings(blob, from, first) +
			     (gsize)(profile_string_count(from) - first) * STRING_COST;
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
	list_put_label_sets(blob, writer->labels, first_set);
	list_put_part(blob, first, writer->threads.length);
	blob_put(blob, THREAD_FIELD_COUNT);
	for (guint32 i = first; i < writer->threads.length; i++) {
		const StoredThread *thread = interner_at(&writer->threads, i);

		blob_put(blob, thread->labels);
		blob_put(blob, thread->pid);
		blob_put(blob, (guint32)(thread->tid - thread->pid));
	}
}

gboolean dictionary_read_threads(Dictionary *dictionary, Cursor cursor)
{
	const GArray *sets = dictionary->labels.sets;
	GArray *threads = dictionary->threads;

	label_sets_read(&dictionary->labels, &cursor, &dictionary->may_lose);

	ListPart part = list_read_part(&cursor, threads->len, &dictionary->may_lose);
	guint64 stored = dictionary->version == 1 ? THREAD_FIELD_TID + 1 : cursor_uleb(&cursor);

	g_array_set_size(threads, threads->len + part.lost);
	while (part.count--) {
		guint64 fields[THREAD_FIELD_COUNT] = {0};

		blob_read_fields(&cursor, stored, fields, THREAD_FIELD_COUNT);
		if (fields[THREAD_FIELD_LABELS] >= sets->len)
			return FALSE;

		StoredThread thread = {g_array_index(sets, LabelsId, fields[THREAD_FIELD_LABELS]),
				       fields[THREAD_FIELD_PID],
				       fields[THREAD_FIELD_PID] + fields[THREAD_FIELD_TID], 0};

		g_array_append_val(threads, thread);
	}
	return !cursor.failed;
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
	blob_put(blob, frame->start_line);
}

static Frame read_frame(Cursor *cursor, guint64 stored, StringId *last_name, guint32 string_count)
{
	guint64 fields[FRAME_FIELD_COUNT] = {0};

	blob_read_fields(cursor, stored, fields, FRAME_FIELD_COUNT);

	Frame frame = {
		.name = *last_name += unzigzag(fields[FRAME_FIELD_NAME]),
		.file = fields[FRAME_FIELD_FILE],
		.module = fields[FRAME_FIELD_MODULE],
		.build_id = fields[FRAME_FIELD_BUILD_ID],
		/* A newer smolder may know more languages. */
		.kind = fields[FRAME_FIELD_KIND] < FRAME_KIND_COUNT ? fields[FRAME_FIELD_KIND]
								    : FRAME_NATIVE,
		.flags = fields[FRAME_FIELD_FLAGS],
		.line = fields[FRAME_FIELD_LINE],
		.address = fields[FRAME_FIELD_ADDRESS],
		.start_line = fields[FRAME_FIELD_START_LINE],
	};

	if (frame.name >= string_count || frame.file >= string_count ||
	    frame.module >= string_count || frame.build_id >= string_count)
		cursor_fail(cursor);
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
	list_put_part(blob, first_frame, profile_frame_count(known));
	blob_put(blob, FRAME_FIELD_COUNT);
	for (FrameId id = first_frame; id < profile_frame_count(known); id++)
		put_frame(profile_frame(known, id), &last_name, blob);
	list_put_part(blob, first, profile_stack_count(known));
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

static void read_strings(Dictionary *dictionary, Cursor *cursor)
{
	ListPart part = list_read_part(cursor, dictionary->strings->len, &dictionary->may_lose);

	while (part.lost--)
		g_ptr_array_add(dictionary->strings, STORE_DAMAGED);
	while (part.count--)
		g_ptr_array_add(dictionary->strings,
				g_string_chunk_insert(dictionary->text, cursor_string(cursor)));
}

/* Returns the number of the first one that it read. */
static FrameId read_frames(Dictionary *dictionary, Cursor *cursor)
{
	ListPart part = list_read_part(cursor, dictionary->frames->len, &dictionary->may_lose);
	guint64 stored = dictionary->version == 1 ? FRAME_FIELD_START_LINE : cursor_uleb(cursor);
	FrameId first = dictionary->frames->len + part.lost;
	StringId last_name = 0;

	g_array_set_size(dictionary->frames, first);
	while (part.count-- && !cursor->failed) {
		Frame frame = read_frame(cursor, stored, &last_name, dictionary->strings->len);

		g_array_append_val(dictionary->frames, frame);
	}
	return first;
}

gboolean dictionary_read_stacks(Dictionary *dictionary, Cursor cursor)
{
	FrameId known_frames = dictionary->frames->len;

	read_strings(dictionary, &cursor);

	FrameId next_frame = read_frames(dictionary, &cursor);
	StackId known = dictionary->stacks->len;
	ListPart part = list_read_part(&cursor, known, &dictionary->may_lose);
	StackId first = known + part.lost, end = first + part.count;
	StackNode *nodes = (StackNode *)g_array_set_size(dictionary->stacks, end)->data;

	for (FrameId id = known_frames; id < next_frame; id++)
		g_array_index(dictionary->frames, Frame, id) = (Frame){.kind = FRAME_LOST};
	for (StackId id = known; id < first; id++)
		nodes[id] = (StackNode){0, STACK_LOST};
	for (StackId id = first; id < end; id++)
		nodes[id].caller = id - 1 - blob_read_below(&cursor, id);
	for (StackId id = first; id < end; id++) {
		guint32 code = blob_read_below(&cursor, next_frame + 1);

		nodes[id].frame = code ? code - 1 : next_frame++;
	}
	return !cursor.failed && next_frame == dictionary->frames->len;
}

Dictionary *dictionary_new(guint version)
{
	Dictionary *dictionary = g_new(Dictionary, 1);

	dictionary->version = version;
	dictionary->may_lose = MAX_LOST_ENTRIES;
	dictionary->labels = label_sets_new();
	dictionary->threads = g_array_new(FALSE, TRUE, sizeof(StoredThread));
	dictionary->text = g_string_chunk_new(16384);
	dictionary->strings = g_ptr_array_new();
	dictionary->frames = g_array_new(FALSE, FALSE, sizeof(Frame));
	dictionary->stacks = g_array_new(FALSE, FALSE, sizeof(StackNode));

	/* Number 0 is the empty one, as in a profile. */
	g_ptr_array_add(dictionary->strings, "");
	g_array_append_vals(dictionary->frames, profile_frame(dictionary->labels.profile, 0), 1);
	g_array_append_vals(dictionary->stacks, &(StackNode){0}, 1);
	return dictionary;
}

void dictionary_free(Dictionary *dictionary)
{
	if (!dictionary)
		return;
	label_sets_clear(&dictionary->labels);
	g_array_unref(dictionary->threads);
	g_string_chunk_free(dictionary->text);
	g_ptr_array_unref(dictionary->strings);
	g_array_unref(dictionary->frames);
	g_array_unref(dictionary->stacks);
	g_free(dictionary);
}
