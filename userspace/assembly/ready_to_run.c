/*
 * The code is a sorted list of functions. A method's first function is named by one of two tables
 * of entry points, and its exception handlers follow it as functions of their own.
 */
#include "assembly/ready_to_run.h"

#include <elf.h>

#include "assembly/il_map.h"
#include "assembly/metadata.h"
#include "base/machine.h"

#define HEADER_MAGIC 0x525452
/* Those of .NET 6 to 10. */
#define OLDEST_VERSION 5
#define NEWEST_VERSION 16
#define PACKED_SINCE 16
#define MAX_SECTIONS 256

#define SECTION_FUNCTIONS 102
#define SECTION_METHODS 103
#define SECTION_DEBUG 105
#define SECTION_INSTANCES 109
#define SECTION_COLD_CODE 120

/* A function has its start, on x86-64 its end, and its unwind information. */
#define FUNCTION_SIZE (HOST_MACHINE == EM_X86_64 ? 12 : 8)
#define ARRAY_BLOCK 16
#define MAX_TYPES 256

/* In place of a row: a method that another assembly defines, or several that share their code. */
#define UNKNOWN_METHOD G_MAXUINT32

struct ReadyToRun {
	const PeFile *pe;
	Cursor functions, debug;
	guint32 function_count, hot_count;
	gboolean is_packed;
	gboolean has_gaps; /* an entry point was not understood, and could pass for a handler */
	guint32 methods[]; /* for each function that is an entry point; else 0 */
};

/* The count of low ones in the first byte gives the length. */
static guint32 take_number(Cursor *bytes, gboolean is_signed)
{
	guint32 first = cursor_u8(bytes), more = __builtin_ctz(~first);

	if (more >= 4)
		return cursor_u32(bytes);

	guint32 value = (first | cursor_uint(bytes, more) << 8) >> (more + 1);
	guint32 sign = is_signed ? 1U << (7 * (more + 1) - 1) : 0;

	return (value ^ sign) - sign;
}

static guint32 array_length(Cursor array)
{
	return take_number(&array, FALSE) >> 2;
}

/* A sparse array is a list of blocks, each a binary tree. Gives a failed cursor for a gap. */
static Cursor array_element(Cursor array, guint32 index)
{
	guint32 header = take_number(&array, FALSE);
	guint64 base = cursor_offset(&array), width = 1U << (header & 3);

	cursor_seek(&array, index < header >> 2 ? base + index / ARRAY_BLOCK * width : G_MAXUINT64);
	cursor_seek(&array, base + cursor_uint(&array, width));
	for (guint bit = ARRAY_BLOCK / 2; bit; bit /= 2) {
		guint64 start = cursor_offset(&array);
		guint32 node = take_number(&array, FALSE);

		if (index & bit && node & 2) {
			cursor_seek(&array, start + (node >> 2));
		} else if (index & bit || !(node & 1)) {
			if (node != index % ARRAY_BLOCK << 2)
				cursor_fail(&array);
			break;
		}
	}
	return array;
}

static void add_entry_point(ReadyToRun *code, Cursor entry, guint32 method)
{
	guint32 number = take_number(&entry, FALSE), function = number >> (number & 1 ? 2 : 1);

	if (entry.failed || function >= code->function_count || !method) {
		code->has_gaps = TRUE;
		return;
	}

	guint32 *known = &code->methods[function];

	*known = *known && *known != method ? UNKNOWN_METHOD : method;
}

/* The element types of signatures that have more after them, or that only this format has. */
enum {
	ELEMENT_POINTER = 0x0f,
	ELEMENT_REFERENCE = 0x10,
	ELEMENT_VALUE_TYPE = 0x11,
	ELEMENT_CLASS = 0x12,
	ELEMENT_TYPE_PARAMETER = 0x13,
	ELEMENT_ARRAY = 0x14,
	ELEMENT_INSTANCE = 0x15,
	ELEMENT_FUNCTION = 0x1b,
	ELEMENT_VECTOR = 0x1d,
	ELEMENT_METHOD_PARAMETER = 0x1e,
	ELEMENT_NATIVE_VALUE_TYPE = 0x3d,
	ELEMENT_CANONICAL = 0x3e,
	ELEMENT_IN_MODULE = 0x3f,
};

static void skip_numbers(Cursor *signature)
{
	for (guint32 count = metadata_unsigned(signature); count && !signature->failed; count--)
		metadata_unsigned(signature);
}

/* NOLINTNEXTLINE(misc-no-recursion): `budget` bounds it */
static void skip_types(Cursor *signature, guint32 count, guint *budget)
{
	for (; count && !signature->failed; count--) {
		guint8 element = cursor_u8(signature);

		if (!*budget) {
			cursor_fail(signature);
			return;
		}
		--*budget;
		switch (element) {
		case ELEMENT_IN_MODULE:
			metadata_unsigned(signature);
			count++;
			break;
		case ELEMENT_POINTER:
		case ELEMENT_REFERENCE:
		case ELEMENT_VECTOR:
		case ELEMENT_NATIVE_VALUE_TYPE:
			count++;
			break;
		case ELEMENT_VALUE_TYPE:
		case ELEMENT_CLASS:
		case ELEMENT_TYPE_PARAMETER:
		case ELEMENT_METHOD_PARAMETER:
			metadata_unsigned(signature);
			break;
		case ELEMENT_ARRAY:
			skip_types(signature, 1, budget);
			metadata_unsigned(signature);
			skip_numbers(signature);
			skip_numbers(signature);
			break;
		case ELEMENT_INSTANCE:
			skip_types(signature, 1, budget);
			skip_types(signature, metadata_unsigned(signature), budget);
			break;
		case ELEMENT_FUNCTION:
			cursor_bytes(signature, 1);
			skip_types(signature, metadata_unsigned(signature) + 1, budget);
			break;
		default:
			if (element > ELEMENT_METHOD_PARAMETER && element != ELEMENT_CANONICAL)
				cursor_fail(signature);
		}
	}
}

/* What a method's signature starts with. */
enum {
	SIGNATURE_STUBS = 0x03,
	SIGNATURE_ARGUMENTS = 0x04,
	SIGNATURE_SLOT = 0x08,
	SIGNATURE_REFERENCE = 0x10,
	SIGNATURE_CONSTRAINED = 0x20,
	SIGNATURE_OWNER = 0x40,
	SIGNATURE_IN_MODULE = 0x80,
};

/* Steps over the signature of an instance of a generic method, or of a generic type's method. */
static guint32 take_signature(Cursor *signature)
{
	guint32 flags = metadata_unsigned(signature);
	guint budget = MAX_TYPES;

	if (flags & SIGNATURE_IN_MODULE)
		metadata_unsigned(signature);

	Cursor owner = *signature;
	gboolean is_foreign =
		flags & (SIGNATURE_SLOT | SIGNATURE_REFERENCE | SIGNATURE_IN_MODULE) ||
		(flags & SIGNATURE_OWNER && cursor_u8(&owner) == ELEMENT_IN_MODULE);

	skip_types(signature, (flags & SIGNATURE_OWNER) != 0, &budget);

	guint32 method = metadata_unsigned(signature);

	if (flags & SIGNATURE_ARGUMENTS)
		skip_types(signature, metadata_unsigned(signature), &budget);
	skip_types(signature, (flags & SIGNATURE_CONSTRAINED) != 0, &budget);
	if (flags > G_MAXUINT8)
		cursor_fail(signature);
	return is_foreign ? UNKNOWN_METHOD : method;
}

/* A hash table, whose buckets follow each other: each has a byte of hash and a distance. */
static void add_instances(ReadyToRun *code, Cursor table)
{
	guint8 header = cursor_u8(&table);
	guint64 width = 1U << (header & 3), buckets = 1ULL << MIN(header >> 2, 32);
	guint64 first = 1 + cursor_uint(&table, width);

	cursor_seek(&table, 1 + buckets * width);

	guint64 end = 1 + cursor_uint(&table, width);

	for (cursor_seek(&table, first); !table.failed && cursor_offset(&table) < end;) {
		cursor_bytes(&table, 1);

		Cursor entry = table;

		cursor_seek(&entry, (guint32)cursor_offset(&entry) + take_number(&table, TRUE));

		guint32 method = take_signature(&entry);

		add_entry_point(code, entry, method);
	}
	code->has_gaps |= table.failed;
}

/* An array's or a table's elements may lie outside the size that the header gives it. */
static Cursor find_section(const PeFile *pe, guint32 type, gboolean is_sized)
{
	Cursor header = pe->native_header;

	cursor_seek(&header, 12);
	for (guint32 count = cursor_u32(&header), i = 0; i < MIN(count, MAX_SECTIONS); i++) {
		if (cursor_u32(&header) == type)
			return is_sized ? pe_directory(pe, &header)
					: pe_at(pe, cursor_u32(&header));
		cursor_bytes(&header, 8);
	}
	return cursor_of(NULL, 0);
}

ReadyToRun *ready_to_run_new(const PeFile *pe)
{
	Cursor header = pe->native_header;
	guint32 magic = cursor_u32(&header), version = cursor_u16(&header);

	if (magic != HEADER_MAGIC || version < OLDEST_VERSION || version > NEWEST_VERSION)
		return NULL;

	Cursor functions = find_section(pe, SECTION_FUNCTIONS, TRUE);
	Cursor methods = find_section(pe, SECTION_METHODS, FALSE);
	Cursor instances = find_section(pe, SECTION_INSTANCES, FALSE);
	Cursor cold = find_section(pe, SECTION_COLD_CODE, TRUE);
	guint32 count = cursor_left(&functions) / FUNCTION_SIZE;
	guint32 method_count = MIN(array_length(methods), cursor_left(&methods) * ARRAY_BLOCK);
	ReadyToRun *code = g_malloc0(sizeof(*code) + count * sizeof(*code->methods));

	code->pe = pe;
	code->functions = functions;
	code->debug = find_section(pe, SECTION_DEBUG, FALSE);
	code->function_count = count;
	code->hot_count = cursor_left(&cold) ? cursor_u32(&cold) : count;
	code->is_packed = version >= PACKED_SINCE;
	for (guint32 index = 0; index < method_count; index++) {
		Cursor entry = array_element(methods, index);

		if (!entry.failed)
			add_entry_point(code, entry, index + 1);
	}
	if (cursor_left(&instances))
		add_instances(code, instances);
	return code;
}

void ready_to_run_free(ReadyToRun *code)
{
	g_free(code);
}

static guint32 function_word(const ReadyToRun *code, guint32 function, guint word)
{
	Cursor functions = code->functions;

	cursor_seek(&functions, (guint64)function * FUNCTION_SIZE + word * sizeof(guint32));
	return cursor_u32(&functions);
}

/* On arm64 it is the count of instructions, in the entry or in the information that it leads to. */
static guint32 function_end(const ReadyToRun *code, guint32 function)
{
	guint32 word = function_word(code, function, 1);
	Cursor information = pe_at(code->pe, word);

	if (HOST_MACHINE == EM_X86_64)
		return word;
	return function_word(code, function, 0) +
	       4 * (word & 3 ? word >> 2 & 0x7ff : cursor_u32(&information) & 0x3ffff);
}

static guint32 il_offset_of(const ReadyToRun *code, guint32 function, guint32 offset)
{
	Cursor bytes = array_element(code->debug, function);
	guint64 start = cursor_offset(&bytes);
	guint32 back = take_number(&bytes, FALSE);

	/* Methods with the same information share it. */
	if (back)
		cursor_seek(&bytes, start - back);
	return il_map_find(cursor_slice(&bytes, il_map_size(&bytes)), code->is_packed, offset);
}

PrecompiledPlace ready_to_run_find(const ReadyToRun *code, guint32 address)
{
	PrecompiledPlace place = {.il_offset = IL_UNKNOWN};
	guint32 after = 0;

	for (guint32 high = code->function_count; after < high;) {
		guint32 middle = after + (high - after) / 2;

		if (function_word(code, middle, 0) <= address)
			after = middle + 1;
		else
			high = middle;
	}
	place.is_stub = !after || address >= function_end(code, after - 1);
	if (place.is_stub || after > code->hot_count)
		return place;

	guint32 first = after - 1;

	while (first && !code->methods[first] && !code->has_gaps)
		first--;
	if (code->methods[first] != UNKNOWN_METHOD) {
		place.method = code->methods[first];
		place.il_offset =
			il_offset_of(code, first, address - function_word(code, first, 0));
	}
	return place;
}
