#include "runtime/ruby/build.h"

#include "base/error.h"
#include "runtime/build.h"
#include "runtime/memory.h"
#include "runtime/tls.h"
#include "unwind/x86_decode.h"

#define MAX_FUNCTION_SIZE 8192
#define SYMBOLS_IDS 16

typedef struct {
	const char *prefix;
	guint32 version, frame_size, ractor_owner;
	guint32 body_lines, singleton_flag, class_path, class_attached;
} RubyRelease;

static const RubyRelease releases[] = {
	{"3.1.", 301, 64, 336, 120, 1 << 12, 0, 0},
	{"3.2.", 302, 64, 336, 112, 1 << 12, 0, 0},
	{"3.3.", 303, 56, 328, 112, 1 << 12, 152, 128},
	{"3.4.", 304, 56, 328, 112, 1 << 13, 152, 128},
	{"4.0.", 400, 56, 256, 112, 1 << 13, 152, 136},
};

gboolean ruby_build_init(RubyBuild *build, const char *version)
{
	for (const RubyRelease *at = releases; at < releases + G_N_ELEMENTS(releases); at++) {
		if (!g_str_has_prefix(version, at->prefix))
			continue;
		*build = (RubyBuild){.walker = {.version = at->version,
						.frame_size = at->frame_size,
						.ractor_owner = at->ractor_owner},
				     .body_lines = at->body_lines,
				     .singleton_flag = at->singleton_flag,
				     .class_path = at->class_path,
				     .class_attached = at->class_attached};
		return TRUE;
	}
	return FALSE;
}

enum {
	VERSION,
	THREAD_CURRENT,
	ID_TO_STRING,
	DURING_GC,
	EVALUATE,
	SHAPE_BY_ID,
	VM,
	LOOP,
	SYMBOL_COUNT
};

static const char *const symbol_names[SYMBOL_COUNT] = {
	"ruby_version", "rb_thread_current",	    "rb_id2str",	   "rb_during_gc",
	"rb_iseq_eval", "rb_shape_get_shape_by_id", "ruby_current_vm_ptr", "rb_vm_exec",
};

typedef struct {
	const RuntimeSubject *subject;
	Symbol symbols[SYMBOL_COUNT];
	Attach progress;
	/* The function in hand. */
	guint64 address;
	gsize size;
	guint8 code[MAX_FUNCTION_SIZE];
} BuildInquiry;

static void take_up(BuildInquiry *inquiry, guint64 address, guint64 size)
{
	inquiry->address = address;
	inquiry->size = address ? MIN(size, sizeof(inquiry->code)) : 0;
	if (inquiry->size &&
	    !process_read(inquiry->subject->process, inquiry->subject->bias + address,
			  inquiry->code, inquiry->size)) {
		inquiry->progress = ATTACH_LATER;
		inquiry->size = 0;
	}
}

static void take_up_symbol(BuildInquiry *inquiry, guint index)
{
	take_up(inquiry, inquiry->symbols[index].address, inquiry->symbols[index].size);
}

static X86Instruction decode_at(const BuildInquiry *inquiry, gsize at)
{
	return x86_decode(cursor_of(inquiry->code + at, inquiry->size - at));
}

/* The end of the first instruction that is `opcode` and then `size` bytes, its `operand`; or 0. */
static guint64 find_instruction(const BuildInquiry *inquiry, const char *opcode, guint size,
				gint32 *operand)
{
	gsize length = strlen(opcode);

	*operand = 0;
	for (gsize at = 0; at + length + size <= inquiry->size; at += decode_at(inquiry, at).length)
		if (!memcmp(inquiry->code + at, opcode, length)) {
			memcpy(operand, inquiry->code + at + length, size);
			return inquiry->address + at + length + size;
		}
	return 0;
}

static guint32 find_operand(const BuildInquiry *inquiry, const char *opcode, guint size)
{
	gint32 operand;

	find_instruction(inquiry, opcode, size, &operand);
	return operand;
}

/* The address in an operand that is relative to %rip, or 0. */
static guint64 find_variable(const BuildInquiry *inquiry, const char *opcode)
{
	gint32 distance;
	guint64 end = find_instruction(inquiry, opcode, 4, &distance);

	return end + distance;
}

/* Where the first jump out of the function leads, or 0. */
static guint64 find_tail_call(const BuildInquiry *inquiry)
{
	for (gsize at = 0; at < inquiry->size;) {
		X86Instruction instruction = decode_at(inquiry, at);

		at += instruction.length;
		if (instruction.operation == X86_JUMP && at + instruction.number >= inquiry->size)
			return inquiry->address + at + instruction.number;
	}
	return 0;
}

/* The function ends with the first instruction that does not go on, and that no branch passes. */
static gsize measure_function(const BuildInquiry *inquiry)
{
	gsize at = 0, reach = 0;

	while (at < inquiry->size) {
		X86Instruction instruction = decode_at(inquiry, at);
		X86Operation operation = instruction.operation;

		at += instruction.length;
		if ((operation == X86_JUMP || operation == X86_BRANCH) &&
		    at + instruction.number < inquiry->size)
			reach = MAX(reach, at + instruction.number);
		if (at <= reach || at >= inquiry->size)
			continue;

		/* Padding or a prologue follows a call that never returns. */
		X86Operation next = decode_at(inquiry, at).operation;

		if (operation >= X86_JUMP ||
		    (operation == X86_CALL && reach && at < reach + 16 &&
		     (next == X86_NOP || next == X86_ENDBR || next == X86_PUSH)))
			return at;
	}
	return 0;
}

/* For code that a compiler has laid out otherwise. It is slow, and stripped files have none. */
static Symbol find_hidden(BuildInquiry *inquiry, const char *name)
{
	Symbol symbol;
	Answer answer = object_symbol(inquiry->subject->object, name, &symbol);

	if (answer == ANSWER_PENDING || answer == ANSWER_FAILED)
		inquiry->progress = answer == ANSWER_PENDING ? ATTACH_WAITING : ATTACH_LATER;
	return answer == ANSWER_READY ? symbol : (Symbol){0};
}

/* It is exported before 3.3, and rb_iseq_eval() ends by jumping to it. */
static AddressRange find_loop(BuildInquiry *inquiry)
{
	Symbol loop = inquiry->symbols[LOOP];

	if (!loop.size) {
		take_up_symbol(inquiry, EVALUATE);
		take_up(inquiry, find_tail_call(inquiry), MAX_FUNCTION_SIZE);
		loop = (Symbol){.address = inquiry->address, .size = measure_function(inquiry)};
	}
	if (!loop.size)
		loop = find_hidden(inquiry, symbol_names[LOOP]);
	return (AddressRange){loop.address, loop.size};
}

/* rb_id2str() jumps to a function that loads the table. */
static guint64 find_ids(BuildInquiry *inquiry)
{
	take_up_symbol(inquiry, ID_TO_STRING);
	take_up(inquiry, find_tail_call(inquiry), 256);

	guint64 ids = find_variable(inquiry, "\x48\x8b\x3d"); /* mov N(%rip),%rdi */
	guint64 symbols = ids ? 0 : find_hidden(inquiry, "ruby_global_symbols").address;

	return symbols ? symbols + SYMBOLS_IDS : ids;
}

/* A build whose collector can be replaced has other code here, and gets no frame for it. */
static void find_collector(BuildInquiry *inquiry, struct ruby_layout *walker)
{
	take_up_symbol(inquiry, DURING_GC);
	walker->heap_flags = find_operand(inquiry, "\x0f\xb6\x40", 1); /* movzbl N(%rax),%eax */
	if (walker->heap_flags && find_operand(inquiry, "\xc0\xe8", 1) == 5) /* shr $5,%al */
		walker->vm_heap = find_operand(inquiry, "\x48\x8b\x80", 4);  /* mov N(%rax),%rax */
}

static void read_code(BuildInquiry *inquiry, RubyBuild *build)
{
	take_up_symbol(inquiry, THREAD_CURRENT);
	/* lea N(%rip),%rdi, padded, is how a call of __tls_get_addr() starts. */
	build->walker.context_slot = find_variable(inquiry, "\x66\x48\x8d\x3d");
	build->loop = find_loop(inquiry);
	build->walker.ids = find_ids(inquiry);
	find_collector(inquiry, &build->walker);
	take_up_symbol(inquiry, SHAPE_BY_ID);
	build->vm_shapes = find_operand(inquiry, "\x48\x03\x82", 4); /* add N(%rdx),%rax */
	build->vm = inquiry->symbols[VM].address;
}

static Attach refuse(const RuntimeSubject *subject, const char *version, GError **error)
{
	g_autofree char *shown = g_strescape(version, NULL);

	(void)error_failed(error,
			   "%s is Ruby %.16s, so its stacks are native: frames are read in "
			   "optimised builds of 3.1 to 4.0 that have a shared libruby",
			   object_path(subject->object), shown);
	return ATTACH_FAILED;
}

Attach ruby_build_read(const RuntimeSubject *subject, void *result, GError **error)
{
	RubyBuild *build = result;
	g_autofree BuildInquiry *inquiry = g_new0(BuildInquiry, 1);
	struct ruby_layout *walker = &build->walker;
	Memory memory = memory_of(subject->process);
	char version[MEMORY_STRING_SIZE];

	inquiry->subject = subject;
	inquiry->progress =
		runtime_find_symbols(subject->object, symbol_names, SYMBOL_COUNT, inquiry->symbols);
	if (inquiry->progress != ATTACH_DONE)
		return inquiry->progress;
	if (!inquiry->symbols[VERSION].address)
		return refuse(subject, "of no version", error);
	if (!*memory_string(&memory, subject->bias + inquiry->symbols[VERSION].address, version))
		return ATTACH_LATER;
	if (!ruby_build_init(build, version))
		return refuse(subject, version, error);
	read_code(inquiry, build);
	if (inquiry->progress != ATTACH_DONE)
		return inquiry->progress;
	if (!walker->context_slot || !build->loop.size || !walker->ids)
		return refuse(subject, version, error);

	const Mapping *code =
		space_after(subject->process->space, subject->bias + build->loop.start);

	if (!mapping_holds(code, subject->bias + build->loop.start))
		return ATTACH_LATER;
	walker->code = code->start - subject->bias;
	walker->code_size = code->end - code->start;
	return tls_locate(subject, &(TlsSymbol){walker->context_slot, 0, TLS_MODULE_SLOT},
			  &walker->context);
}
