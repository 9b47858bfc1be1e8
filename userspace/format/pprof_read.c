#include "format/pprof.h"

#include "base/error.h"
#include "format/pprof_message.h"
#include "format/protobuf.h"
#include "format/read_limits.h"

typedef struct {
	Parts *parts;
	gsize used;
} Decoding;

/* Two bytes of a file can stand for a hundred in memory. */
static void *allocate_within_limit(void *context, size_t size)
{
	Decoding *decoding = context;

	decoding->used += size + 16;
	return decoding->used > MAX_DECODED_BYTES ? NULL
						  : parts_array(decoding->parts, MAX(size, 1), 1);
}

static void keep(G_GNUC_UNUSED void *context, G_GNUC_UNUSED void *memory)
{
}

static Profile *read_side(ProtobufCBinaryData side, GError **error)
{
	g_autoptr(GBytes) bytes = g_bytes_new_static(side.data, side.len);

	return pprof_read(bytes, error);
}

static Profile *read_sides(const Pprof__Diff *diff, SavedDiff *saved, GError **error)
{
	g_autoptr(Profile) profile = read_side(diff->after, error);

	saved->base = profile ? read_side(diff->before, error) : NULL;
	saved->normalize = diff->normalize <= NORMALIZE_TOTAL ? diff->normalize : NORMALIZE_NONE;
	return saved->base ? g_steal_pointer(&profile) : NULL;
}

static Pprof__Profile *decode(Parts *parts, GBytes *bytes, GError **error)
{
	Decoding decoding = {parts, 0};
	ProtobufCAllocator allocator = {allocate_within_limit, keep, &decoding};
	Pprof__Profile *file = pprof__profile__unpack(&allocator, g_bytes_get_size(bytes),
						      g_bytes_get_data(bytes, NULL));

	if (!file && decoding.used > MAX_DECODED_BYTES)
		(void)error_failed(error, "decoding it passes the limit of %zu MiB of memory",
				   MAX_DECODED_BYTES >> 20);
	else if (!file)
		(void)error_failed(error, "it is neither folded text nor a whole pprof profile");
	return file;
}

Profile *pprof_read(GBytes *bytes, GError **error)
{
	g_autoptr(Parts) parts = parts_new();
	const Pprof__Profile *file = decode(parts, bytes, error);

	return file ? pprof_message_read(file, error) : NULL;
}

Profile *pprof_read_saved(GBytes *bytes, SavedDiff *saved, GError **error)
{
	g_autoptr(Parts) parts = parts_new();
	const Pprof__Profile *file = decode(parts, bytes, error);

	if (!file)
		return NULL;
	return saved && file->diff ? read_sides(file->diff, saved, error)
				   : pprof_message_read(file, error);
}
