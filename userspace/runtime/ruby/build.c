#include "runtime/ruby/build.h"

#include "base/error.h"
#include "base/machine.h"
#include "runtime/build.h"
#include "runtime/memory.h"
#include "runtime/ruby/machine_code.h"
#include "runtime/tls.h"

#if HOST_MACHINE == EM_AARCH64
#define CPU ruby_arm64
#else
#define CPU ruby_x86_64
#endif

typedef struct {
	const char *prefix;
	guint32 version, frame_size, ractor_owner;
	guint32 body_lines, singleton_flag, class_path, class_attached;
} RubyRelease;

static const RubyRelease releases[] = {
	{"3.1.", 301, 64, 336 + MUTEX_EXCESS, 120, 1 << 12, 0, 0},
	{"3.2.", 302, 64, 336 + MUTEX_EXCESS, 112, 1 << 12, 0, 0},
	{"3.3.", 303, 56, 328 + 2 * MUTEX_EXCESS, 112, 1 << 12, 152, 128},
	{"3.4.", 304, 56, 328 + 2 * MUTEX_EXCESS, 112, 1 << 13, 152, 128},
	{"4.0.", 400, 56, 256 + 2 * MUTEX_EXCESS, 112, 1 << 13, 152, 136},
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
	RubyFunction function; /* the one in hand */
} BuildInquiry;

static void take_up(BuildInquiry *inquiry, guint64 address, guint64 size)
{
	RubyFunction *function = &inquiry->function;

	function->address = address;
	function->size = address ? MIN(size, sizeof(function->code)) : 0;
	if (function->size &&
	    !process_read(inquiry->subject->process, inquiry->subject->bias + address,
			  function->code, function->size)) {
		inquiry->progress = ATTACH_LATER;
		function->size = 0;
	}
}

static void take_up_symbol(BuildInquiry *inquiry, guint index)
{
	take_up(inquiry, inquiry->symbols[index].address, inquiry->symbols[index].size);
}

/* Where the first call or jump out of the function in hand leads, or 0. */
static guint64 find_exit(const BuildInquiry *inquiry, RubyFlow flow)
{
	const RubyFunction *function = &inquiry->function;

	for (gsize at = 0; at < function->size;) {
		RubyInstruction instruction = CPU.decode(function, at);

		if (instruction.flow == flow && instruction.target >= function->size)
			return function->address + instruction.target;
		at = instruction.end;
	}
	return 0;
}

/* The function ends with the first instruction that does not go on, and that no branch passes. */
static gsize measure_function(const RubyFunction *function)
{
	gsize at = 0, reach = 0;

	while (at < function->size) {
		RubyInstruction instruction = CPU.decode(function, at);
		RubyFlow flow = instruction.flow;

		at = instruction.end;
		if ((flow == FLOW_JUMPS || flow == FLOW_BRANCHES) &&
		    instruction.target < function->size)
			reach = MAX(reach, instruction.target);
		if (at <= reach || at >= function->size)
			continue;
		/* Padding or a prologue follows a call that never returns. */
		if (flow >= FLOW_JUMPS || (flow == FLOW_CALLS && reach && at < reach + 16 &&
					   CPU.decode(function, at).flow == FLOW_MAY_START))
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
		take_up(inquiry, find_exit(inquiry, FLOW_JUMPS), RUBY_MAX_FUNCTION_SIZE);
		loop = (Symbol){.address = inquiry->function.address,
				.size = measure_function(&inquiry->function)};
	}
	if (!loop.size)
		loop = find_hidden(inquiry, symbol_names[LOOP]);
	return (AddressRange){loop.address, loop.size};
}

/* rb_id2str() jumps to a function that loads the table. */
static guint64 find_ids(BuildInquiry *inquiry)
{
	take_up_symbol(inquiry, ID_TO_STRING);
	take_up(inquiry, find_exit(inquiry, FLOW_JUMPS), 256);

	guint64 ids = CPU.find_ids(&inquiry->function);
	guint64 symbols = ids ? 0 : find_hidden(inquiry, "ruby_global_symbols").address;

	return symbols ? symbols + RUBY_SYMBOLS_IDS : ids;
}

/* On arm64 from 3.3, a function of its own reads the variable. */
static guint64 find_context_slot(BuildInquiry *inquiry)
{
	take_up_symbol(inquiry, THREAD_CURRENT);
	if (!CPU.find_tls_slot(&inquiry->function))
		take_up(inquiry, find_exit(inquiry, FLOW_CALLS), 64);
	return CPU.find_tls_slot(&inquiry->function);
}

static void read_code(BuildInquiry *inquiry, RubyBuild *build)
{
	build->walker.context_slot = find_context_slot(inquiry);
	build->loop = find_loop(inquiry);
	build->walker.ids = find_ids(inquiry);
	/* A build whose collector can be replaced has other code here, and gets no frame for it. */
	take_up_symbol(inquiry, DURING_GC);
	CPU.find_collector(&inquiry->function, &build->walker);
	take_up_symbol(inquiry, SHAPE_BY_ID);
	build->vm_shapes = CPU.find_shapes(&inquiry->function);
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
	return tls_locate_slot(subject, walker->context_slot, &walker->context);
}
