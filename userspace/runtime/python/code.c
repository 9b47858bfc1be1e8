#include "runtime/python/code.h"

#include "runtime/python/lines.h"

#define MAX_TEXT_SIZE 16384
#define MAX_TABLE_SIZE (1 << 20)
/* What a place takes beside its strings. */
#define PLACE_SIZE 96

typedef struct {
	char *name, *file;
	guint32 first_line, table_size;
	guint8 *table;
} PythonCode;

static void code_free(void *data)
{
	PythonCode *code = data;

	g_free(code->name);
	g_free(code->file);
	g_free(code->table);
	g_free(code);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PythonCode, code_free)

static char *to_utf8(Cursor characters, guint width)
{
	GString *text = g_string_new("");

	while (cursor_left(&characters)) {
		gunichar character = cursor_uint(&characters, width);

		g_string_append_unichar(text, character && g_unichar_validate(character) ? character
											 : 0xfffd);
	}
	return g_string_free(text, FALSE);
}

char *python_read_text(const struct python_layout *layout, const Memory *memory, guint64 address,
		       guint64 *hash)
{
	__u64 header[PYTHON_OBJECT_SIZE / 8] = {0};

	if (!memory_read(memory, address, header, layout->text_ascii_size))
		return NULL;

	struct python_text text = python_text(layout, header);
	guint8 bytes[MAX_TEXT_SIZE];

	if (text.size > sizeof(bytes) ||
	    !memory_read(memory, address + text.offset, bytes, text.size))
		return NULL;
	*hash = script_hash_bytes(bytes, text.size);
	return to_utf8(cursor_of(bytes, text.size), text.width);
}

static void read_table(PythonCode *code, const PythonLayout *layout, const Memory *memory,
		       guint64 address)
{
	guint64 size;

	if (!memory_read(memory, address + layout->bytes_length, &size, sizeof(size)) ||
	    size > MAX_TABLE_SIZE)
		return;
	code->table = g_malloc(size + 1);
	code->table_size = size;
	if (!memory_read(memory, address + layout->bytes_data, code->table, size))
		g_clear_pointer(&code->table, g_free);
}

/* NULL unless the object is the sampled one, both before and after what it points to is read. */
static PythonCode *read_code(const PythonLayout *layout, const Memory *memory,
			     const PythonFrame *frame)
{
	const struct python_layout *at = &layout->walker;
	__u64 fields[PYTHON_OBJECT_SIZE / 8] = {0};
	guint64 name_hash = 0, file_hash = 0;

	if (!memory_read(memory, frame->code, fields, at->code_size))
		return NULL;

	g_autoptr(PythonCode) code = g_new0(PythonCode, 1);
	guint64 fields_hash = python_fields_hash(at, fields);

	if ((fields_hash ^ frame->identity) >> 32)
		return NULL;
	code->first_line = python_int(fields, at->code_first_line);
	/* The table comes first: the names then vouch for it too. */
	read_table(code, layout, memory, python_word(fields, at->code_lines));
	code->name = python_read_text(at, memory, python_word(fields, at->code_name), &name_hash);
	code->file = python_read_text(at, memory, python_word(fields, at->code_file), &file_hash);
	if (!code->name || !*code->name || !code->file ||
	    ((guint32)frame->identity &&
	     python_identity(fields_hash, name_hash, file_hash) != frame->identity) ||
	    !memory_read(memory, frame->code, fields, at->code_size) ||
	    python_fields_hash(at, fields) != fields_hash)
		return NULL;
	return g_steal_pointer(&code);
}

/* Beside its places, which go by position, a code object has two entries. */
#define ENTRY_CODE (1ULL << 32)
#define ENTRY_LINELESS (2ULL << 32)

static NameKey key_of(const PythonFrame *frame, guint64 entry)
{
	return (NameKey){frame->code, frame->identity + entry};
}

static Place *add_place(NameCache *cache, NameKey key, const char *name, const char *file,
			guint32 line, guint32 first_line)
{
	PlaceFrame frame = {name, file, line, FRAME_PYTHON, .start_line = first_line};

	return name_cache_add(cache, key, place_new(&frame, 1),
			      PLACE_SIZE + strlen(name) + strlen(file),
			      (GDestroyNotify)place_unref);
}

/* By the names that this sample or an earlier one took along. */
static Place *lineless_place(NameCache *cache, const PythonFrame *frame)
{
	const struct python_names *names = frame->names;
	Place *place = name_cache_find(cache, key_of(frame, ENTRY_LINELESS));

	if (place || !names || !*names->name)
		return place;

	g_autofree char *name = g_strndup(names->name, sizeof(names->name));
	g_autofree char *file = g_strndup(names->file, sizeof(names->file));

	return add_place(cache, key_of(frame, ENTRY_LINELESS), name, file, 0, names->first_line);
}

static const PythonCode *find_code(NameCache *cache, const PythonLayout *layout,
				   const Memory *memory, const PythonFrame *frame)
{
	PythonCode *code = name_cache_find(cache, key_of(frame, ENTRY_CODE));

	if (code || !(code = read_code(layout, memory, frame)))
		return code;
	return name_cache_add(
		cache, key_of(frame, ENTRY_CODE), code,
		PLACE_SIZE + strlen(code->name) + strlen(code->file) + code->table_size, code_free);
}

Place *python_place_of(NameCache *cache, const PythonLayout *layout, const Memory *memory,
		       const PythonFrame *frame)
{
	NameKey key = key_of(frame, (guint32)frame->position);
	Place *place = name_cache_find(cache, key);

	if (place)
		return place;

	const PythonCode *code = find_code(cache, layout, memory, frame);

	if (!code)
		return lineless_place(cache, frame);

	guint32 line = code->table ? python_line_at(layout->minor,
						    cursor_of(code->table, code->table_size),
						    code->first_line, frame->position)
				   : 0;

	return add_place(cache, key, code->name, code->file, line, code->first_line);
}
