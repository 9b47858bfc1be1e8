#include "runtime/python/layout.h"

#include <string.h>

#define RELEASE_CANDIDATE 0xc

/* Versions to 3.12 publish nothing. These are offsetof() in their headers, for 64-bit CPUs. */
static void set_common(PythonLayout *layout)
{
	struct python_layout *to = &layout->walker;

	to->object_type = 8, to->type_name = 24;
	to->thread_next = 8, to->thread_interpreter = 16;
	to->text_length = 16, to->text_state = 32, to->text_kind_shift = 2;
	to->text_ascii_size = 48, to->text_compact_size = 72;
	layout->bytes_length = 16, layout->bytes_data = 32;
}

static void set_3_9_or_3_10(PythonLayout *layout)
{
	struct python_layout *to = &layout->walker;

	to->style = PYTHON_CALL_EACH;
	layout->runtime_interpreters = 32, to->interpreter_threads = 8;
	to->thread_frame = 24, to->thread_id = 176;
	to->frame_previous = 24, to->frame_code = 32;
	to->frame_position = layout->minor == 9 ? 104 : 96;
	to->frame_locals = layout->minor == 9 ? 360 : 352;
	to->code_first_line = 40, to->code_serial = 48; /* co_code */
	to->code_file = 104, to->code_name = 112, to->code_lines = 120;
}

static void set_3_11(PythonLayout *layout)
{
	struct python_layout *to = &layout->walker;

	to->style = PYTHON_ENTRY_FLAGS;
	layout->runtime_interpreters = 40, to->interpreter_threads = 16;
	to->thread_frame = 56, to->thread_id = 152;
	to->cframe_frame = 8, to->cframe_previous = 16;
	to->frame_code = 32, to->frame_previous = 48, to->frame_position = 56, to->frame_entry = 68;
	to->frame_locals = 72;
	to->code_first_line = 72, to->code_serial = 16; /* ob_size */
	to->code_file = 112, to->code_name = 128, to->code_lines = 136, to->code_bytecode = 184;
}

static void set_3_12(PythonLayout *layout)
{
	struct python_layout *to = &layout->walker;

	to->style = PYTHON_ENTRY_FRAMES;
	layout->runtime_interpreters = 40, to->interpreter_threads = 72;
	to->thread_frame = 56, to->thread_id = 136;
	to->cframe_frame = 0, to->cframe_previous = 8;
	to->frame_code = 0, to->frame_previous = 8, to->frame_position = 56, to->frame_entry = 70;
	to->frame_locals = 72;
	to->code_first_line = 68, to->code_serial = 92; /* co_version */
	to->code_file = 112, to->code_name = 128, to->code_lines = 136, to->code_bytecode = 192;
	to->text_ascii_size = 40, to->text_compact_size = 56;
}

/* The word of _Py_DebugOffsets at which each struct's part starts, with that struct's size. */
typedef struct {
	guint8 thread, frame, code, object, type, bytes, text;
	guint8 thread_id; /* within its part */
} DebugOffsetParts;

enum {
	WORD_COOKIE,
	WORD_VERSION,
	WORD_FREE_THREADED,
	PART_RUNTIME,
	PART_INTERPRETER = 6
};

static const DebugOffsetParts parts_from_3_13[] = {
	{19, 28, 34, 44, 46, 64, 67, 5},
	{22, 31, 39, 50, 52, 74, 77, 5},
	{22, 39, 47, 58, 60, 86, 89, 8},
};

G_STATIC_ASSERT(13 + G_N_ELEMENTS(parts_from_3_13) == PYTHON_NEWEST + 1);

typedef struct {
	const guint64 *words;
	gboolean is_sound;
} Offsets;

static guint32 offset_below(Offsets *offsets, guint part, guint index, guint64 limit)
{
	guint64 offset = offsets->words[part + index];

	offsets->is_sound &= offset < offsets->words[part] && offset < limit;
	return offset;
}

/* An offset into what the walker copies. */
static guint16 field(Offsets *offsets, guint part, guint index)
{
	return offset_below(offsets, part, index, PYTHON_OBJECT_SIZE - 8);
}

static gboolean set_published(PythonLayout *layout, const guint64 *words)
{
	const DebugOffsetParts *at = &parts_from_3_13[layout->minor - 13];
	struct python_layout *to = &layout->walker;
	Offsets from = {words, !memcmp(&words[WORD_COOKIE], "xdebugpy", 8)};

	to->style = PYTHON_ENTRY_FRAMES;
	layout->runtime_interpreters = offset_below(&from, PART_RUNTIME, 2, G_MAXUINT32);
	to->interpreter_next = offset_below(&from, PART_INTERPRETER, 2, G_MAXUINT32);
	to->interpreter_threads = offset_below(&from, PART_INTERPRETER, 3, G_MAXUINT32);
	to->thread_next = field(&from, at->thread, 2);
	to->thread_interpreter = field(&from, at->thread, 3);
	to->thread_frame = field(&from, at->thread, 4);
	to->thread_base = layout->minor >= 15 ? field(&from, at->thread, 5) : 0;
	to->thread_id = field(&from, at->thread, at->thread_id);
	to->frame_previous = field(&from, at->frame, 1);
	to->frame_code = field(&from, at->frame, 2);
	to->frame_position = field(&from, at->frame, 3);
	to->frame_locals = field(&from, at->frame, 4);
	to->frame_entry = field(&from, at->frame, 5);
	to->code_file = field(&from, at->code, 1);
	to->code_name = field(&from, at->code, 3);
	to->code_lines = field(&from, at->code, 4);
	to->code_first_line = field(&from, at->code, 5);
	to->code_serial = to->code_first_line + 24; /* co_version, which is not published */
	to->code_bytecode = field(&from, at->code, 9);
	to->object_type = field(&from, at->object, 1);
	to->type_name = field(&from, at->type, 1);
	layout->bytes_length = field(&from, at->bytes, 1);
	layout->bytes_data = field(&from, at->bytes, 2);
	to->text_state = field(&from, at->text, 1);
	to->text_length = field(&from, at->text, 2);
	to->text_ascii_size = field(&from, at->text, 3);
	to->text_compact_size = to->text_ascii_size + 16;
	if (words[WORD_FREE_THREADED] && layout->minor >= 14) {
		to->frame_copy = field(&from, at->frame, 7);
		to->code_copies = field(&from, at->code, 10);
		to->text_kind_shift = 8; /* "interned" has a byte to itself */
	}
	return from.is_sound && to->code_serial < to->code_lines;
}

gboolean python_layout_init(PythonLayout *layout, guint32 version,
			    const PythonDebugOffsets *published)
{
	struct python_layout *to = &layout->walker;

	*layout = (PythonLayout){.minor = version >> 16 & 0xff};
	/* Layouts change until the first release candidate. */
	if (version >> 24 != 3 || layout->minor < PYTHON_OLDEST || layout->minor > PYTHON_NEWEST ||
	    (version & 0xffff) >> 4 < RELEASE_CANDIDATE)
		return FALSE;
	set_common(layout);
	if (layout->minor <= 10)
		set_3_9_or_3_10(layout);
	else if (layout->minor == 11)
		set_3_11(layout);
	else if (layout->minor == 12)
		set_3_12(layout);
	else if (!set_published(layout, published->words))
		return FALSE;
	layout->type_keys = layout->minor >= 15 ? 864 : layout->minor >= 12 ? 856 : 848;
	to->thread_size = to->thread_id + 8;
	to->frame_size = MAX(to->frame_position + 4, to->frame_entry + 1);
	to->code_size = MAX(to->code_lines, to->code_copies) + 8;
	return TRUE;
}
