/*
 * HotSpot's arm64 frames, left from every instruction. An emulator takes interrupts at few of them.
 * All other words of the stack look like return addresses, so a step that goes astray is believed.
 */
#include "runtime/hotspot/aarch64_entries.h"
#include "runtime/hotspot/step.h"
#include "tests/unit/support/saved_stack.h"

#define CALLER_SP (STACK + 2048)
#define CALLER_FP (STACK + 3072)
#define INTERPRETED_RECORD (CALLER_SP - 48)

/* What holds before an instruction. */
typedef enum {
	BARE,	/* x29 and x30 are as the caller left them */
	SAVED,	/* and they are on the stack too */
	CALLED, /* they are only there */
	FRAMED, /* and x29 points to them */
	/* The interpreter's: x13 has the caller's stack pointer, then the frame, then x9 or x20. */
	ENTERING,
	LINKED,
	INTERPRETING,
	RETURNING,
} Stage;

typedef struct {
	guint32 word;
	guint depth; /* of the stack pointer, below the caller's */
	Stage stage;
} Instruction;

/* With the check of an inline cache, arguments that C1 pushes, and a poll's stub. */
static const Instruction small_frame[] = {
	{0x6b09011f, 0, BARE},	  /* cmp w8, w9 */
	{0x54000040, 0, BARE},	  /* b.eq .+8 */
	{0x17ffc000, 0, BARE},	  /* b .-0x10000 */
	{0xd14053e9, 0, BARE},	  /* sub x9, sp, #0x14000 */
	{0xf900013f, 0, BARE},	  /* str xzr, [x9] */
	{0xd100c3ff, 0, BARE},	  /* sub sp, sp, #48 */
	{0xa9027bfd, 48, BARE},	  /* stp x29, x30, [sp, #32] */
	{0xaa0103fd, 48, SAVED},  /* mov x29, x1 */
	{0xa9bf0fe2, 48, CALLED}, /* stp x2, x3, [sp, #-16]! */
	{0x97ffc000, 64, CALLED}, /* bl .-0x10000 */
	{0xa8c10fe2, 64, CALLED}, /* ldp x2, x3, [sp], #16 */
	{0xa9427bfd, 48, CALLED}, /* ldp x29, x30, [sp, #32] */
	{0x9100c3ff, 48, SAVED},  /* add sp, sp, #48 */
	{0xf941a388, 0, BARE},	  /* ldr x8, [x28, #832] */
	{0xeb2863ff, 0, BARE},	  /* cmp sp, x8 */
	{0x54000048, 0, BARE},	  /* b.hi .+8 */
	{0xd65f03c0, 0, BARE},	  /* ret */
	{0x10ffff88, 0, BARE},	  /* adr x8, .-16 */
	{0x17ffc000, 0, BARE},	  /* b .-0x10000 */
};

static const Instruction large_frame[] = {
	{0xa9bf7bfd, 0, BARE},	    /* stp x29, x30, [sp, #-16]! */
	{0xd10fc3ff, 16, SAVED},    /* sub sp, sp, #1008 */
	{0x97ffc000, 1024, SAVED},  /* bl .-0x10000 */
	{0x910fc3ff, 1024, CALLED}, /* add sp, sp, #1008 */
	{0xa8c17bfd, 16, CALLED},   /* ldp x29, x30, [sp], #16 */
	{0x90000008, 0, BARE},	    /* adrp x8, . */
	{0x91010108, 0, BARE},	    /* add x8, x8, #64 */
	{0xd61f0100, 0, BARE},	    /* br x8 */
};

static const Instruction native_wrapper[] = {
	{0xa9bf7bfd, 0, BARE},	  /* stp x29, x30, [sp, #-16]! */
	{0x910003fd, 16, SAVED},  /* mov x29, sp */
	{0xd10103ff, 16, FRAMED}, /* sub sp, sp, #64 */
	{0xd63f0100, 80, FRAMED}, /* blr x8 */
	{0x910003bf, 80, FRAMED}, /* mov sp, x29 */
	{0xa8c17bfd, 16, FRAMED}, /* ldp x29, x30, [sp], #16 */
	{0xd65f03c0, 0, BARE},	  /* ret */
};

static const Instruction frameless_stub[] = {
	{0x6dbe27e8, 0, BARE},	/* stp d8, d9, [sp, #-32]! */
	{0xf1000442, 32, BARE}, /* subs x2, x2, #1 */
	{0x54ffffe1, 32, BARE}, /* b.ne .-4 */
	{0x14000001, 32, BARE}, /* b .+4 */
	{0x0cdf2fe8, 32, BARE}, /* ld1 {v8.1d-v11.1d}, [sp], #32 */
	{0xd65f03c0, 0, BARE},	/* ret */
};

/* From compiled code to the interpreter. It may first have the VM patch the call. */
static const Instruction adapter[] = {
	{0xb4000108, 0, BARE},	    /* cbz x8, .+32 */
	{0xa9bf7bfd, 0, BARE},	    /* stp x29, x30, [sp, #-16]! */
	{0xb27bebe8, 16, SAVED},    /* orr x8, xzr, #0xffffffffffffffe0 */
	{0x0c882fe0, 16, SAVED},    /* st1 {v0.1d-v3.1d}, [sp], x8 */
	{0xd63f0120, 48, SAVED},    /* blr x9 */
	{0x0cdf2fe0, 48, CALLED},   /* ld1 {v0.1d-v3.1d}, [sp], #32 */
	{0xa8c17bfd, 16, CALLED},   /* ldp x29, x30, [sp], #16 */
	{0xd503201f, 0, BARE},	    /* nop */
	{0x910003ed, 0, BARE},	    /* mov x13, sp */
	{0xd10083ff, 0, ENTERING},  /* sub sp, sp, #32 */
	{0x910003f4, 32, ENTERING}, /* mov x20, sp */
	{0xf9401d88, 32, ENTERING}, /* ldr x8, [x12, #56] */
	{0xd61f0100, 32, ENTERING}, /* br x8 */
};

/* A method's entry, and then a return. */
static const Instruction interpreter[] = {
	{0xd10183f4, 32, ENTERING},	 /* sub x20, sp, #96 */
	{0xa9ba5bf4, 32, ENTERING},	 /* stp x20, x22, [sp, #-96]! */
	{0xa9057bfd, 128, ENTERING},	 /* stp x29, x30, [sp, #80] */
	{0x910143fd, 128, ENTERING},	 /* add x29, sp, #80 */
	{0xa90437ff, 128, LINKED},	 /* stp xzr, x13, [sp, #64] */
	{0xd61f0120, 128, INTERPRETING}, /* br x9 */
	{0xf85f83a9, 128, INTERPRETING}, /* ldur x9, [x29, #-8] */
	{0x910003bf, 128, INTERPRETING}, /* mov sp, x29 */
	{0xa8c17bfd, 48, INTERPRETING},	 /* ldp x29, x30, [sp], #16 */
	{0xaa0903f4, 32, RETURNING},	 /* mov x20, x9 */
	{0x927cee9f, 32, RETURNING},	 /* and sp, x20, #-16 */
	{0xd65f03c0, 0, RETURNING},	 /* ret */
};

/* A code cache of one blob. Its last words stand for the code of others. */
typedef struct {
	guint32 size, header_size, frame_words, stubs;
	const char *name;
	guint32 code[32];
	guint32 caller[2], stale[2];
} Blob;

typedef enum {
	OF_METHOD,
	OF_STUB,
	OF_INTERPRETER
} CodeKind;

typedef struct {
	const char *name;
	CodeKind kind;
	guint frame_size;
	const Instruction *code;
	guint length;
} Shape;

static gboolean read_own(G_GNUC_UNUSED const void *context, guint64 address, void *buffer,
			 gsize size)
{
	memcpy(buffer, GSIZE_TO_POINTER(address), size);
	return TRUE;
}

static void describe(struct walk *walk, const Shape *shape, const Blob *blob)
{
	static const guint8 segment_map[1];
	guint64 start = (guint64)blob, end = (guint64)(blob + 1), code = (guint64)blob->code;
	struct hotspot_layout layout = {
		.heaps = {{start, end, (guint64)segment_map}},
		.segment_shift = 12,
		.nmethod_size = offsetof(Blob, code),
		.blob_header_size = offsetof(Blob, header_size),
		.blob_frame_size = offsetof(Blob, frame_words),
		.blob_name = offsetof(Blob, name),
		.nmethod_stubs = offsetof(Blob, stubs),
		.sender_register = 13,
	};

	if (shape->kind == OF_INTERPRETER) {
		layout.interpreter_start = layout.entries_start = code;
		layout.bytecodes_start = (guint64)&blob->code[6];
		layout.interpreter_end = (guint64)blob->caller;
		layout.sender_register = 0;
		jvm_aarch64_note_entry(&layout, &(Memory){read_own, NULL, NULL}, code,
				       layout.bytecodes_start);
	}
	memcpy(walk->runtime.layout, &layout, sizeof(layout));
	walk->runtime.claims[0].start = start;
	walk->runtime.claims[0].end = end;
}

static void arrange(struct walk *walk, const Blob *blob, Stage stage)
{
	guint64 link = (guint64)&blob->caller[1], *regs = (guint64 *)walk->frame.regs;
	guint64 record = stage >= LINKED ? INTERPRETED_RECORD : CALLER_SP - 16;
	gboolean is_framed = stage == FRAMED || stage == LINKED || stage == INTERPRETING;

	for (guint64 at = STACK; at < STACK + STACK_SIZE; at += 8)
		saved_stack_put(walk, at, (guint64)&blob->stale[1]);
	if (stage != BARE && stage != ENTERING) {
		saved_stack_put(walk, record, CALLER_FP);
		saved_stack_put(walk, record + 8, link);
	}
	if (stage == INTERPRETING)
		saved_stack_put(walk, record - 8, CALLER_SP);
	regs[9] = stage == RETURNING ? CALLER_SP : 0;
	regs[13] = stage == ENTERING || stage == LINKED ? CALLER_SP : 0;
	regs[20] = walk->frame.sp;
	regs[29] = walk->frame.fp = is_framed ? record : stage == CALLED ? 1 : CALLER_FP;
	regs[30] = stage == CALLED || stage == INTERPRETING ? (guint64)blob->code : link;
}

static void test_every_instruction(gconstpointer data)
{
	const Shape *shape = data;
	g_autoptr(GArray) words = g_array_new(FALSE, FALSE, sizeof(__u64));
	static struct {
		Blob blob;
		guint8 read_ahead[512];
	} cache;
	Blob *blob = &cache.blob;

	*blob = (Blob){.size = offsetof(Blob, caller),
		       .header_size = shape->kind == OF_METHOD ? offsetof(Blob, code) : 0,
		       .frame_words = shape->frame_size / 8,
		       .stubs = offsetof(Blob, caller),
		       .name = shape->name};
	for (guint i = 0; i < shape->length; i++)
		blob->code[i] = shape->code[i].word;
	for (guint i = 0; i < shape->length; i++) {
		g_autoptr(SavedStack) walk = saved_stack_new((guint64)&blob->code[i],
							     CALLER_SP - shape->code[i].depth, 0);

		g_test_message("at instruction %u", i);
		((StackCopy *)walk)->words = words;
		describe(walk, shape, blob);
		arrange(walk, blob, shape->code[i].stage);
		if (shape->code[i].stage == RETURNING && shape->code[i - 1].stage == RETURNING)
			walk->frame.regs[20] = CALLER_SP;
		walk->frame.regs[8] = -32;
		g_assert_cmpint(jvm_aarch64_step(walk), ==, WALK_GOING);
		g_assert_cmphex(walk->frame.pc, ==, (guint64)&blob->caller[1]);
		g_assert_cmphex(walk->frame.sp, ==, CALLER_SP);
		g_assert_cmphex(walk->frame.fp, ==, CALLER_FP);
	}
}

#define CODE(table) table, G_N_ELEMENTS(table)

int main(int argc, char **argv)
{
	static const Shape shapes[] = {
		{"small frame", OF_METHOD, 48, CODE(small_frame)},
		{"large frame", OF_METHOD, 1024, CODE(large_frame)},
		{"native wrapper", OF_METHOD, 80, CODE(native_wrapper)},
		{"StubRoutines", OF_STUB, 0, CODE(frameless_stub)},
		{"I2C/C2I adapters", OF_STUB, 0, CODE(adapter)},
		{"Interpreter", OF_INTERPRETER, 0, CODE(interpreter)},
	};

	g_test_init(&argc, &argv, NULL);
	for (guint i = 0; i < G_N_ELEMENTS(shapes); i++) {
		g_autofree char *path = g_strconcat("/hotspot-aarch64/", shapes[i].name, NULL);

		g_test_add_data_func(path, &shapes[i], test_every_instruction);
	}
	return g_test_run();
}
