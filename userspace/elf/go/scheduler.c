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

/* These two list the fixed addresses from which some code loads words, and return how many. */
static guint find_x86_64_loads(Cursor code, guint64 end, guint64 loads[MAX_LOADS])
{
	guint count = 0;

	for (; cursor_left(&code) >= LOAD_SIZE && count < MAX_LOADS; cursor_slice(&code, 1)) {
		Cursor next = code;

		if ((cursor_uint(&next, 3) & 0xc7fffb) == 0x058b48) /* mov DISTANCE(%rip),REG */
			loads[count++] =
				end - cursor_left(&code) + LOAD_SIZE + (gint32)cursor_u32(&next);
	}
	return count;
}

static guint find_arm64_loads(Cursor code, guint64 end, guint64 loads[MAX_LOADS])
{
	guint64 x27 = 0; /* the assembler's scratch register */
	guint count = 0;

	while (cursor_left(&code) >= 4 && count + 1 < MAX_LOADS) {
		guint64 page = (end - cursor_left(&code)) & ~0xfffULL;
		guint32 word = cursor_u32(&code), number = word >> 10 & 0xfff;

		if ((word & 0x9f00001f) == 0x9000001b) { /* adrp x27, PAGE */
			guint32 pages = (word >> 5 & 0x7ffff) << 2 | (word >> 29 & 3);

			x27 = page + (gint64)(gint32)(pages << 11) * 2;
		} else if ((word & 0xffc003ff) == 0x9100037b) { /* add x27, x27, #N */
			x27 += number;
		} else if ((word & 0xffc003e0) == 0xf9400360) { /* ldr REG, [x27, #N] */
			loads[count++] = x27 + 8ULL * number;
		} else if ((word & 0xffff83e0) == 0xa9400360) { /* ldp REG, REG, [x27] */
			loads[count++] = x27;
			loads[count++] = x27 + 8;
		}
	}
	return count;
}

/* runtime.allgadd appends to the list, which is the one slice whose three words it loads. */
static guint64 decode_list(const Image *image, Span function)
{
	Cursor all = image_at(image, function.start),
	       code = cursor_slice(&all, span_size(function));
	guint64 loads[MAX_LOADS];
	guint count = image->machine == EM_X86_64    ? find_x86_64_loads(code, function.end, loads)
		      : image->machine == EM_AARCH64 ? find_arm64_loads(code, function.end, loads)
						     : 0;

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
	if (g_str_equal(function->name, "runtime.allgadd"))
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
