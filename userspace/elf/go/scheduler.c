#include "elf/go/scheduler.h"

#define MAX_LOADS 64
#define LOAD_SIZE 7

/* A thread that is blocked under one of these has no goroutine of the program's to run. */
static const char *const idle_names[] = {"runtime.schedule",	   "runtime.stopm",
					 "runtime.stoplockedm",	   "runtime.sysmon",
					 "runtime.templateThread", "os/signal.signal_recv"};
G_STATIC_ASSERT(G_N_ELEMENTS(idle_names) == GO_IDLE_FUNCTIONS);

static gboolean is_among(const guint64 *addresses, guint count, guint64 address)
{
	while (count--)
		if (addresses[count] == address)
			return TRUE;
	return FALSE;
}

/* runtime.allgadd appends to the list, which is the one slice whose three words it loads. */
static guint64 decode_list(const Image *image, Span function)
{
	Cursor all = image_at(image, function.start),
	       code = cursor_slice(&all, span_size(function));
	guint64 loads[MAX_LOADS];
	guint count = 0;

	for (; cursor_left(&code) >= LOAD_SIZE && count < MAX_LOADS; cursor_slice(&code, 1)) {
		Cursor next = code;

		if ((cursor_uint(&next, 3) & 0xc7fffb) == 0x058b48) /* mov DISTANCE(%rip),REG */
			loads[count++] = function.end - cursor_left(&code) + LOAD_SIZE +
					 (gint32)cursor_u32(&next);
	}
	for (guint i = 0; i < count; i++)
		if (is_among(loads, count, loads[i] + 8) && is_among(loads, count, loads[i] + 16))
			return loads[i];
	return 0;
}

void go_scheduler_note(GoScheduler *scheduler, const Image *image, const GoFunction *function)
{
	const Span *span = &function->span;

	/* The linker puts the runtime first, and its assembly after its Go. */
	if (g_str_equal(function->name, "runtime.goexit"))
		scheduler->runtime_end = span->end;
	if (g_str_equal(function->name, "runtime.main"))
		scheduler->main = span->start;
	if (image->machine == EM_X86_64 && g_str_equal(function->name, "runtime.allgadd"))
		scheduler->list = decode_list(image, *span);
	for (guint i = 0; i < GO_IDLE_FUNCTIONS; i++) {
		const Segment *segment = g_str_equal(function->name, idle_names[i])
						 ? image_segment(image, span->start)
						 : NULL;

		if (segment) {
			scheduler->idle[i].offset = segment_offset(segment, span->start);
			scheduler->idle[i].size = span_size(*span);
			scheduler->code_shift = span->start - scheduler->idle[i].offset;
		}
	}
}

/* The table is known by the lengths of its first strings, which need no relocation. */
static gboolean starts_with_lengths(Cursor data, const char *const *strings)
{
	for (; *strings; strings++) {
		cursor_slice(&data, 8);
		if (cursor_u64(&data) != strlen(*strings))
			return FALSE;
	}
	return TRUE;
}

static gboolean starts_reasons(Cursor data)
{
	static const char *const before_1_26[] = {"",
						  "GC assist marking",
						  "IO wait",
						  "chan receive (nil chan)",
						  "chan send (nil chan)",
						  NULL};
	static const char *const since[] = {
		"", "GC assist marking", "IO wait", "dumping heap", "garbage collection", NULL};

	return starts_with_lengths(data, before_1_26) || starts_with_lengths(data, since);
}

guint64 go_find_wait_reasons(const Image *image)
{
	GElf_Shdr header;
	Elf_Scn *section = image_section(image, ".data", &header);

	if (!section)
		return 0;
	for (Cursor data = image_section_bytes(image, section); cursor_left(&data) >= 8;
	     cursor_slice(&data, 8))
		if (starts_reasons(data))
			return header.sh_addr + cursor_offset(&data);
	return 0;
}
