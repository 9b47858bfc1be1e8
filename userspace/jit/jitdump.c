#include "base/clock.h"
#include "jit/scan.h"
#include "jvmti/jitdump_format.h"

#define MAX_HEADER 4096
#define MAX_RECORD_ID 255
#define V8_LINE_BIAS 0x40 /* the size of the ELF header that perf puts before the code */

static gboolean read_at(JitWindow *window, guint64 offset, void *into, gsize size)
{
	Cursor bytes = jit_window_at(window, offset, size);

	if (cursor_left(&bytes) < size)
		return FALSE;
	memcpy(into, bytes.at, size);
	return TRUE;
}

JitScan jitdump_open(JitWindow *window, Jitdump *dump)
{
	JitdumpHeader header;

	if (!read_at(window, 0, &header, sizeof(header)))
		return JIT_SCAN_END;
	/* Mono has written version 2, with a pointer's size as the header's. */
	if (header.magic != JITDUMP_MAGIC || header.version > 2 || header.size > MAX_HEADER)
		return JIT_SCAN_BAD;
	*dump = (Jitdump){MAX(header.size, sizeof(header)), CLOCK_MONOTONIC, 0};
	if (header.flags & JITDUMP_TSC_STAMPS)
		dump->clock = CLOCK_ID_TSC;
	else if ((header.pad & ~0xffU) == JITDUMP_PAD_CLOCK)
		dump->clock = (clockid_t)(header.pad & 0xff);
	if (header.pad == JITDUMP_PAD_V8)
		dump->line_bias = V8_LINE_BIAS;
	return JIT_SCAN_RECORD;
}

/* Whether the record's size agrees with the code's, leaving room for a name. */
static gboolean load_adds_up(const JitdumpLoad *load)
{
	if (load->size > JIT_MAX_CODE_SIZE || load->prefix.size <= sizeof(*load) + load->size)
		return FALSE;
	return load->prefix.size - sizeof(*load) - load->size <= JIT_MAX_RECORD;
}

/* After a record whose size cannot be believed, looks for the next that is plainly a load. */
static JitScan resynchronise(JitWindow *window, guint64 from, guint64 *offset)
{
	guint64 limit = from + JIT_MAX_RECORD;
	JitdumpLoad load;
	char initial;

	for (guint64 at = from + 1; at < limit; at++) {
		if (!read_at(window, at, &load, sizeof(load)))
			return JIT_SCAN_END;
		/* A byte before a real one, the numbers agree too, but the name is empty. */
		if (load.prefix.id == JITDUMP_LOAD && load.pid && load.address && load.size &&
		    load.vma == load.address && load_adds_up(&load) &&
		    read_at(window, at + sizeof(load), &initial, 1) && initial)
			limit = at;
	}
	*offset = limit;
	return JIT_SCAN_BAD;
}

static JitScan read_move(JitWindow *window, const JitdumpPrefix *prefix, JitRecord *record)
{
	JitdumpMove move;

	if (prefix->size < sizeof(move) || !read_at(window, record->offset, &move, sizeof(move)) ||
	    !jit_range_is_valid(move.address, move.size) || !move.old_address ||
	    !jit_range_is_valid(move.old_address, move.size))
		return JIT_SCAN_BAD;
	record->start = move.address;
	record->size = move.size;
	record->number = move.number;
	record->moved_from = move.old_address;
	return JIT_SCAN_RECORD;
}

static JitScan take_load(const JitdumpLoad *load, JitRecord *record)
{
	record->start = load->address;
	record->size = load->size;
	record->number = load->number;
	record->name = record->offset + sizeof(*load);
	record->name_limit = load->prefix.size - sizeof(*load) - load->size;
	return jit_range_is_valid(load->address, load->size) ? JIT_SCAN_RECORD : JIT_SCAN_BAD;
}

/* A header alone says that the code keeps a frame pointer. */
static gboolean has_rules(JitWindow *window, guint64 offset)
{
	JitdumpUnwind unwind;

	return read_at(window, offset, &unwind, sizeof(unwind)) &&
	       unwind.size != unwind.header_size;
}

/* Records that wait for their load are read again next time, so a scan keeps no other state. */
JitScan jitdump_next(JitWindow *window, guint64 *offset, JitRecord *record)
{
	JitdumpPrefix prefix;
	JitdumpLoad load = {0};

	*record = (JitRecord){0};
	for (guint64 at = *offset; read_at(window, at, &prefix, sizeof(prefix));) {
		gboolean is_load = prefix.id == JITDUMP_LOAD;

		if (is_load && !read_at(window, at, &load, sizeof(load)))
			break;
		if (prefix.id > MAX_RECORD_ID || prefix.size < sizeof(prefix) ||
		    (is_load ? !load_adds_up(&load) : prefix.size > 16 * JIT_MAX_RECORD))
			return resynchronise(window, at, offset);
		if (at + prefix.size > window->file_size)
			break;
		record->offset = at;
		record->stamp = prefix.stamp;
		at += prefix.size;
		if (prefix.id == JITDUMP_DEBUG) {
			record->debug = record->offset;
		} else if (prefix.id == JITDUMP_UNWIND) {
			record->unwind = has_rules(window, record->offset) ? record->offset : 0;
		} else if (prefix.id == JITDUMP_MOVE || (is_load && load.size)) {
			*offset = at;
			return is_load ? take_load(&load, record)
				       : read_move(window, &prefix, record);
		} else if (is_load || !(record->debug || record->unwind)) {
			*offset = at;
			*record = (JitRecord){0};
		}
	}
	return JIT_SCAN_END;
}

/* What follows a record's prefix. */
static Cursor read_body(JitWindow *window, guint64 offset)
{
	JitdumpPrefix prefix = {0};

	read_at(window, offset, &prefix, sizeof(prefix));

	Cursor bytes = jit_window_at(window, offset, MIN(prefix.size, JIT_MAX_RECORD));
	Cursor body = cursor_slice(&bytes, prefix.size);

	cursor_bytes(&body, sizeof(prefix));
	return body;
}

static int by_offset(const void *a, const void *b)
{
	const JitLine *x = a, *y = b;

	return (x->offset > y->offset) - (x->offset < y->offset);
}

/* `previous` is the file that was kept last. */
static const char *keep_file(JitCode *code, const char *file, const char *previous)
{
	JitDetails *details = jit_code_details(code);

	if (strcmp(file, previous) == 0)
		return previous;
	if (!details->files)
		details->files = g_string_chunk_new(64);
	code->bytes += strlen(file) + 64;
	return g_string_chunk_insert(details->files, file);
}

static gboolean load_lines(JitCode *code, Cursor body, guint64 loaded_at, guint32 bias)
{
	g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(JitLine));
	const char *file = "", *own = code->name.file;
	JitLine line = {.file = own};

	if (cursor_u64(&body) != loaded_at)
		return FALSE;
	for (guint64 count = cursor_u64(&body); count > 0 && !body.failed; count--) {
		guint64 offset = cursor_u64(&body) - bias - loaded_at;
		guint32 number = cursor_u32(&body);

		cursor_bytes(&body, sizeof(guint32)); /* the column */

		const char *named = cursor_string(&body);

		file = strcmp(named, "\xff") == 0 ? file : named;
		if (offset >= code->size)
			continue;
		/* A name that tells its file outranks another: that is of inlined code, or junk. */
		if (*own && strcmp(file, own) != 0)
			line = (JitLine){offset, 0, own};
		else
			line = (JitLine){offset, number, keep_file(code, file, line.file)};
		g_array_append_val(lines, line);
	}
	/* A NUL inside a file name puts the entries after it out of step, and leaves bytes over. */
	if (body.failed || cursor_left(&body) >= sizeof(JitdumpLine))
		return FALSE;
	g_array_sort(lines, by_offset);
	code->bytes += lines->len * sizeof(JitLine);
	jit_code_details(code)->line_count = lines->len;
	code->details->lines = g_memdup2(lines->data, lines->len * sizeof(JitLine));
	return TRUE;
}

static gboolean load_unwind(JitCode *code, Cursor body)
{
	guint64 size = cursor_u64(&body), header_size = cursor_u64(&body);

	cursor_u64(&body);

	const guint8 *bytes = cursor_bytes(&body, size);

	if (!bytes || header_size >= size)
		return FALSE;
	jit_code_details(code)->eh_frame_size = size - header_size;
	code->details->eh_frame = g_memdup2(bytes, size - header_size);
	code->bytes += size - header_size;
	return TRUE;
}

JitCode *jitdump_load(JitWindow *window, const Jitdump *dump, const JitRecord *record,
		      guint64 start, gboolean *damaged)
{
	Cursor name = jit_window_at(window, record->name, record->name_limit);
	gsize length = strnlen((const char *)name.at, MIN(cursor_left(&name), record->name_limit));

	if (!length || !jit_range_is_valid(start, record->size))
		return NULL;

	JitCode *code = jit_code_new(start, record->size, (const char *)name.at, length);

	if (record->debug &&
	    !load_lines(code, read_body(window, record->debug), record->start, dump->line_bias))
		*damaged = TRUE;
	if (record->unwind && !load_unwind(code, read_body(window, record->unwind)))
		*damaged = TRUE;
	return code;
}
