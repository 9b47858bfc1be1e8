#include "assembly/il_map.h"

/* IL offsets are stored above these. */
enum {
	IL_EPILOGUE,
	IL_PROLOGUE,
	IL_NO_MAPPING,
	IL_BIAS,
};

#define PACKED_FLAG_BITS 2
#define MAX_NIBBLES 11

typedef struct {
	Cursor *bytes;
	guint64 held; /* the bits that have been fetched and not used, lowest first */
	guint count;
} BitStream;

static guint32 take_bits(BitStream *stream, guint count)
{
	for (; stream->count < count; stream->count += 8)
		stream->held |= (guint64)cursor_u8(stream->bytes) << stream->count;

	guint32 value = stream->held & ((1ULL << count) - 1);

	stream->held >>= count;
	stream->count -= count;
	return value;
}

/* Three bits to a nibble, the highest first. The fourth says that more follow. */
static guint32 take_number(BitStream *stream)
{
	guint32 value = 0;

	for (guint i = 0; i < MAX_NIBBLES; i++) {
		guint32 nibble = take_bits(stream, 4);

		value = value << 3 | (nibble & 7);
		if (nibble < 8)
			return value;
	}
	cursor_fail(stream->bytes);
	return 0;
}

guint32 il_map_size(Cursor *header)
{
	BitStream stream = {header, 0, 0};
	guint32 size = take_number(&stream);

	take_number(&stream); /* the size of what is said of variables */
	/* The highest value marks IL that a profiler has rewritten. */
	return header->failed || size == G_MAXUINT32 ? 0 : size;
}

guint32 il_map_find(Cursor map, gboolean is_packed, guint32 offset)
{
	BitStream stream = {&map, 0, 0};
	guint32 count = take_number(&stream), found = IL_UNKNOWN, code_bits = 0, il_bits = 0;
	guint64 code = 0;

	if (is_packed) {
		code_bits = take_number(&stream) + 1;
		il_bits = take_number(&stream) + 1;
		stream.held = stream.count = 0;
	}
	if (code_bits > 32 || il_bits > 32)
		return IL_UNKNOWN;
	for (; count && !map.failed; count--) {
		if (is_packed)
			take_bits(&stream, PACKED_FLAG_BITS);
		code += is_packed ? take_bits(&stream, code_bits) : take_number(&stream);

		guint32 il = is_packed ? take_bits(&stream, il_bits) : take_number(&stream);

		if (!is_packed)
			take_number(&stream);
		if (code > offset)
			break;
		/* Other code counts with what came before it, as in .NET's own stack traces. */
		if (il >= IL_BIAS || il == IL_PROLOGUE)
			found = il - MIN(il, IL_BIAS);
	}
	return map.failed ? IL_UNKNOWN : found;
}
