#define ARCH_HEADER "bpf/arch/aarch64.h"

#include "bpf/arch.h"
#include "runtime/ruby/machine_code.h"

#define TARGET(word) ((word)&31)
#define BASE(word) ((word) >> 5 & 31)
#define NUMBER(word) ((word) >> 10 & 0xfff)

static guint32 word_at(const RubyFunction *function, gsize at)
{
	Cursor cursor = cursor_of(function->code, function->size);

	cursor_seek(&cursor, at);
	return cursor_u32(&cursor);
}

static RubyFlow flow_of(guint32 word)
{
	if (arm64_is_call(word))
		return FLOW_CALLS;
	if (arm64_is_branch(word))
		return FLOW_BRANCHES;
	if (word >> 26 == 5)
		return FLOW_JUMPS;
	if (!word || word >> 25 == 0x6b || word >> 21 == 0x6a1) /* br and ret; brk */
		return FLOW_ENDS;
	if (arm64_starts_prologue(word) || (word & 0xfffff01f) == 0xd503201f) /* nop and bti */
		return FLOW_MAY_START;
	return FLOW_GOES_ON;
}

static RubyInstruction decode(const RubyFunction *function, gsize at)
{
	guint32 word = word_at(function, at);
	gint32 distance = arm64_is_branch(word) ? arm64_branch_distance(word) : 0;

	if ((word >> 26 & 31) == 5) /* b and bl */
		distance = ahead_distance(word, 0, 26);
	return (RubyInstruction){flow_of(word), at + 4, at + distance};
}

/* Of a load at a base and an offset: how many bytes it reads. 0 for any other instruction. */
static guint load_size(guint32 word)
{
	return (word & 0x3fc00000) == 0x39400000 ? 1 << (word >> 30) : 0;
}

/* Keeps `addresses` up to date: the constant address in each register, or 0. */
static void follow(const RubyFunction *function, gsize at, guint64 addresses[32])
{
	guint32 word = word_at(function, at);
	gboolean is_store = (word & 0x0a400000) == 0x08000000, is_control = (word >> 26 & 7) == 5;
	guint64 base = addresses[BASE(word)];

	if ((word & 0x9f000000) == 0x90000000) /* adrp */
		addresses[TARGET(word)] =
			((function->address + at) & ~0xfffULL) +
			((guint64)(gint64)ahead_distance(word, 5, 19) + (word >> 29 & 3)) * 4096;
	else if (word >> 22 == 0x244 && base) /* add of a number */
		addresses[TARGET(word)] = base + NUMBER(word);
	else if (!is_store && !is_control)
		addresses[TARGET(word)] = 0;
}

/* A descriptor's function is called with the descriptor's address in x0. */
static guint64 find_tls_slot(const RubyFunction *function)
{
	guint64 addresses[32] = {0};

	for (gsize at = 0; at < function->size; at += 4) {
		guint32 word = word_at(function, at);

		if (arm64_is_call(word))
			return word >> 26 == 0x25 ? 0 : addresses[0];
		follow(function, at, addresses);
	}
	return 0;
}

/* The first 32-bit variable that it reads is the last ID, with which ruby_global_symbols starts. */
static guint64 find_ids(const RubyFunction *function)
{
	guint64 addresses[32] = {0};

	for (gsize at = 0; at < function->size; at += 4) {
		guint32 word = word_at(function, at);

		if (load_size(word) == 4 && addresses[BASE(word)])
			return addresses[BASE(word)] + 4ULL * NUMBER(word) + RUBY_SYMBOLS_IDS;
		follow(function, at, addresses);
	}
	return 0;
}

/* Two loads, and then ubfx wN, wM, #5, #1. */
static void find_collector(const RubyFunction *function, struct ruby_layout *walker)
{
	for (gsize at = 8; at < function->size; at += 4) {
		guint32 heap = word_at(function, at - 8), flags = word_at(function, at - 4);

		if ((word_at(function, at) & 0x7fbffc00) != 0x53051400 || load_size(heap) != 8 ||
		    !load_size(flags))
			continue;
		walker->vm_heap = 8 * NUMBER(heap);
		walker->heap_flags = load_size(flags) * NUMBER(flags);
	}
}

/* It loads the VM, and then the list. */
static guint32 find_shapes(const RubyFunction *function)
{
	guint32 offset = 0;

	for (gsize at = 0; at < function->size; at += 4)
		if (load_size(word_at(function, at)) == 8)
			offset = 8 * NUMBER(word_at(function, at));
	return offset;
}

const RubyCpu ruby_arm64 = {decode, find_tls_slot, find_ids, find_collector, find_shapes};
