#include "format/protobuf.h"

#define BLOCK_BYTES (32U << 10)
#define ALIGNMENT 8

struct Parts {
	GPtrArray *blocks;
	guint8 *next;
	gsize left;
};

Parts *parts_new(void)
{
	return g_memdup2(&(Parts){.blocks = g_ptr_array_new_with_free_func(g_free)}, sizeof(Parts));
}

void parts_free(Parts *parts)
{
	if (parts)
		g_ptr_array_unref(parts->blocks);
	g_free(parts);
}

void *parts_keep(Parts *parts, void *memory)
{
	g_ptr_array_add(parts->blocks, memory);
	return memory;
}

void *parts_array(Parts *parts, gsize count, gsize size)
{
	gsize bytes;

	if (__builtin_mul_overflow(MAX(count, 1), size, &bytes) || bytes > BLOCK_BYTES / 8)
		return parts_keep(parts, g_malloc0_n(MAX(count, 1), size));
	bytes = (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
	if (bytes > parts->left) {
		parts->next = parts_keep(parts, g_malloc0(BLOCK_BYTES));
		parts->left = BLOCK_BYTES;
	}
	parts->left -= bytes;
	parts->next += bytes;
	return parts->next - bytes;
}
