#include "runtime/dotnet/code.h"

#include <elf.h>

#include "assembly/il_map.h"
#include "base/machine.h"

/* The range map is a tree of five levels, each indexed by a byte of the address. */
#define RANGE_TOP_SHIFT 49
#define RANGE_LEAF_SHIFT 17
#define MAX_FRAGMENTS 64
#define SECTION_COLLECTIBLE 1
#define SECTION_CODE_HEAP 2
#define SECTION_STUBS 4

/* A heap's map has a word for each 256 bytes, and in it a nibble for each 32. */
#define WORD_BYTES 256
#define NIBBLE_BYTES 32
#define NIBBLE_POINTER 9
#define MAX_METHOD_BYTES (1U << 20)
#define LAST_STUB_KIND 15

#define TOKEN_BITS 12
#define METHOD_KIND_MASK 7
#define METHOD_KIND_DYNAMIC 7

#define MAX_FUNCTIONS 4096
#define MAX_IL_MAP (256U << 10)
#define HAS_PATCHPOINTS 1
#define HAS_RICH_INFORMATION 2
#define NEWEST_IL_MAP 10

/* The low bit of each pointer marks what can be unloaded. */
static guint64 link_at(const Memory *memory, guint64 address)
{
	return memory_peek(memory, address, 8) & ~1ULL;
}

static guint64 find_section(const DotnetLayout *layout, const Memory *memory, guint64 address)
{
	guint64 node = layout->range_map;

	for (guint shift = RANGE_TOP_SHIFT; node && shift >= RANGE_LEAF_SHIFT; shift -= 8)
		node = link_at(memory, node + 8 * (address >> shift & 0xff));
	for (guint i = 0; node && i < MAX_FRAGMENTS; i++) {
		if (address >= memory_peek(memory, node + layout->fragment_start, 8) &&
		    address < memory_peek(memory, node + layout->fragment_end, 8))
			return memory_peek(memory, node + layout->fragment_section, 8);
		node = link_at(memory, node + layout->fragment_next);
	}
	return 0;
}

/* The last start at or before `address`, or 0. From .NET 10 on, a word may point straight to it. */
static guint64 find_start(const DotnetLayout *layout, const Memory *memory, guint64 heap,
			  guint64 address)
{
	guint64 base = memory_peek(memory, heap + layout->heap_base, 8), offset = address - base;
	guint64 map = memory_peek(memory, heap + layout->heap_map, 8);
	guint32 word;

	for (guint64 at = offset - offset % WORD_BYTES;
	     at <= offset && offset - at < MAX_METHOD_BYTES &&
	     memory_read(memory, map + at / WORD_BYTES * sizeof(word), &word, sizeof(word));
	     at -= WORD_BYTES) {
		if ((word & 15) >= NIBBLE_POINTER)
			return base + (word & ~15U) + 4ULL * ((word & 15) - NIBBLE_POINTER);
		for (guint64 bucket = at + WORD_BYTES - NIBBLE_BYTES; word;
		     word >>= 4, bucket -= NIBBLE_BYTES)
			if (word & 15 && bucket + 4ULL * ((word & 15) - 1) <= offset)
				return base + bucket + 4ULL * ((word & 15) - 1);
	}
	return 0;
}

/*
 * At `offset` in a function, from Windows' UNWIND_INFO: a header, and then a slot or more for each
 * instruction of the prologue. A slot's low byte is where its instruction ends.
 */
static guint32 read_frame_size(const Memory *memory, guint64 address, guint64 offset)
{
	static const guint8 operands[16] = {[1] = 1, [4] = 1, [5] = 2, [8] = 1, [9] = 2};
	guint8 header[4];
	guint16 slots[G_MAXUINT8 + 2] = {0};
	guint32 size = 8;

	/* With a frame register, the stack pointer can move. */
	if (!memory_read(memory, address, header, sizeof(header)) || header[3] ||
	    !memory_read(memory, address + sizeof(header), slots, header[2] * sizeof(*slots)))
		return 0;
	for (guint i = 0, count; i < header[2]; i += count) {
		guint operation = slots[i] >> 8 & 15, detail = slots[i] >> 12;

		count = 1 + operands[operation] + (operation == 1 && detail);
		if ((slots[i] & 0xff) > offset)
			continue;
		if (operation == 0) /* push */
			size += 8;
		else if (operation == 2) /* a small allocation */
			size += 8 * (detail + 1);
		else if (operation == 1)
			size += detail ? slots[i + 1] | (guint32)slots[i + 2] << 16
				       : 8U * slots[i + 1];
	}
	return size;
}

/* A method's body is its first function, and each exception handler another. */
static gboolean read_function(const DotnetLayout *layout, const Memory *memory, guint64 header,
			      guint64 start, guint64 address, JittedCode *code)
{
	guint64 count = memory_peek(memory, header + layout->header_function_count, 4), base = 0;
	struct {
		guint32 start, end, information;
	} function;

	for (guint i = 0; i < MIN(count, MAX_FUNCTIONS); i++) {
		if (!memory_read(memory, header + layout->header_functions + i * sizeof(function),
				 &function, sizeof(function)))
			return FALSE;
		base = i ? base : start - function.start;
		if (address - base < function.start || address - base >= function.end)
			continue;
		code->is_handler = i > 0;
		code->frame_size =
			i ? 0
			  : read_frame_size(memory, base + function.information, address - start);
		return TRUE;
	}
	return FALSE;
}

static guint32 read_il_offset(const DotnetLayout *layout, const Memory *memory, guint64 header,
			      guint32 offset)
{
	guint64 at = memory_peek(memory, header, 8);
	guint8 flags, bytes[IL_MAP_HEADER_MAX];
	gboolean is_packed = layout->version == NEWEST_IL_MAP;

	if (layout->version > NEWEST_IL_MAP || !memory_read(memory, at++, &flags, 1) ||
	    flags & ~(HAS_PATCHPOINTS | HAS_RICH_INFORMATION))
		return IL_UNKNOWN;
	/* A header with the count of the locals, and an offset for each. */
	if (flags & HAS_PATCHPOINTS)
		at += (is_packed ? 40 : 32) + 4 * memory_peek(memory, at + (is_packed ? 16 : 8), 4);
	if (flags & HAS_RICH_INFORMATION)
		at += 4 + memory_peek(memory, at, 4);

	Cursor sizes = cursor_of(bytes, memory_read_some(memory, at, bytes, sizeof(bytes)));
	guint32 size = il_map_size(&sizes);
	g_autofree guint8 *map = size <= MAX_IL_MAP ? g_malloc(size) : NULL;

	return map && memory_read(memory, at + cursor_offset(&sizes), map, size)
		       ? il_map_find(cursor_of(map, size), is_packed, offset)
		       : IL_UNKNOWN;
}

/*
 * In .NET 8, an instance of a generic type names the module that it was loaded for. If another
 * defines it, that is in the last of five optional slots: two in the table, the rest after its own.
 */
static guint64 module_in_8(const DotnetLayout *layout, const Memory *memory, guint64 type)
{
	guint64 canonical = memory_peek(memory, type + layout->type_canonical, 8);

	type = canonical & 3 ? canonical & ~3ULL : type;

	guint64 flags = memory_peek(memory, type + layout->type_flags, 2);
	guint64 slot = __builtin_popcount(flags & 0xf);

	if (!(flags & 0x10))
		return memory_peek(memory, type + layout->type_module, 8);
	if (slot >= 2)
		slot += (memory_peek(memory, type + layout->type_virtuals, 2) + 7) / 8;
	return memory_peek(memory, type + 48 + 8 * slot, 8);
}

/* Methods come in chunks, which hold their type and the high bits of their rows. */
static void read_method(const DotnetLayout *layout, const Memory *memory, JittedCode *code)
{
	guint64 method = code->identity, mask = (1U << TOKEN_BITS) - 1;
	guint64 chunk = method - layout->chunk_size -
			8 * memory_peek(memory, method + layout->method_index, 1);
	guint64 type = memory_peek(memory, chunk + layout->chunk_type, 8);
	guint32 flags = memory_peek(memory, type + layout->type_flags, 4);
	guint64 module = layout->version == 8 ? module_in_8(layout, memory, type)
					      : memory_peek(memory, type + layout->type_module, 8);

	code->method = (memory_peek(memory, chunk + layout->chunk_token, 2) & mask) << TOKEN_BITS |
		       (memory_peek(memory, method + layout->method_token, 2) & mask);
	/* .NET 8 has 16 bits for the type's row, and keeps a higher one elsewhere. */
	code->type = layout->version > 8 ? flags >> 8 : (flags >> 16) % G_MAXUINT16;
	code->anchor = memory_peek(memory, module + layout->module_anchor, 8);
	code->kind = code->method && code->anchor ? JITTED_METHOD : JITTED_UNKNOWN;
}

static void read_dynamic(const DotnetLayout *layout, const Memory *memory, JittedCode *code)
{
	memory_string(memory, memory_peek(memory, code->identity + layout->dynamic_name, 8),
		      code->name);
	code->kind = *code->name ? JITTED_DYNAMIC : JITTED_UNKNOWN;
	code->may_be_freed = TRUE;
}

JittedCode dotnet_code_find(const DotnetLayout *layout, const Memory *memory, guint64 address)
{
	guint64 section = find_section(layout, memory, address), header;
	guint32 flags = section ? memory_peek(memory, section + layout->section_flags, 4) : 0;
	JittedCode code = {flags & SECTION_STUBS ? JITTED_STUB : JITTED_UNKNOWN,
			   .is_outside = layout->range_map && !section,
			   .may_be_freed = (flags & SECTION_COLLECTIBLE) != 0};

	if (!(flags & SECTION_CODE_HEAP))
		return code;

	guint64 start = find_start(layout, memory,
				   memory_peek(memory, section + layout->section_heap, 8), address);

	if (!start || !memory_read(memory, start - sizeof(header), &header, sizeof(header)))
		return code;
	if (header <= LAST_STUB_KIND) {
		code.kind = JITTED_STUB;
		return code;
	}
	if (HOST_MACHINE == EM_X86_64 &&
	    !read_function(layout, memory, header, start, address, &code))
		return code;
	code.identity = memory_peek(memory, header + layout->header_method, 8);
	if ((memory_peek(memory, code.identity + layout->method_flags, 2) & METHOD_KIND_MASK) ==
	    METHOD_KIND_DYNAMIC) {
		read_dynamic(layout, memory, &code);
		return code;
	}
	read_method(layout, memory, &code);
	code.il_offset = read_il_offset(layout, memory, header, address - start);
	return code;
}
