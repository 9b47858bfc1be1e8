#include "capture/rule_cache.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/mman.h>

#include "base/error.h"
#include "bpf/shared.h"

/* Chunks are evicted this far ahead, so that no walk is still reading what is overwritten. */
#define LEAD_CELLS (16 * ARENA_BLOCK_CELLS)

typedef struct {
	struct chunk_key key;
	struct chunk_entry entry;
	guint64 position; /* counts on through each lap of the arena */
} Chunk;

struct RuleCache {
	int chunks;
	guint32 max_chunks;
	guint32 *cells;
	guint64 size, head; /* in cells */
	GHashTable *by_key;
	GQueue by_age;
	guint64 evictions;
};

static guint hash_key(const void *data)
{
	const struct chunk_key *key = data;

	return key->object * 40503 + key->chunk;
}

static gboolean equal_keys(const void *a, const void *b)
{
	return !memcmp(a, b, sizeof(struct chunk_key));
}

RuleCache *rule_cache_new(int arena, guint32 blocks, int chunks, guint32 max_chunks, GError **error)
{
	guint32 *cells = mmap(NULL, blocks * sizeof(struct arena_block), PROT_READ | PROT_WRITE,
			      MAP_SHARED, arena, 0);

	if (cells == MAP_FAILED) {
		(void)error_failed(error, "cannot map the unwind rules: %s", g_strerror(errno));
		return NULL;
	}

	RuleCache *cache = g_new0(RuleCache, 1);

	cache->chunks = chunks;
	cache->max_chunks = max_chunks;
	cache->cells = cells;
	cache->size = (guint64)blocks * ARENA_BLOCK_CELLS;
	cache->by_key = g_hash_table_new(hash_key, equal_keys);
	return cache;
}

void rule_cache_free(RuleCache *cache)
{
	if (!cache)
		return;
	munmap(cache->cells, cache->size * sizeof(guint32));
	g_hash_table_unref(cache->by_key);
	g_queue_clear_full(&cache->by_age, g_free);
	g_free(cache);
}

const struct unwind_rule *rule_cache_find(const RuleCache *cache, guint32 object, guint64 offset)
{
	const Chunk *chunk = g_hash_table_lookup(
		cache->by_key, &(struct chunk_key){object, offset >> CHUNK_SHIFT});

	if (!chunk)
		return NULL;

	guint16 within = offset % CHUNK_SIZE;
	const guint32 *index = cache->cells + chunk->entry.index, *rows = index + INDEX_CELLS;
	guint32 row = index[within >> SLICE_SHIFT];

	while (row < index[INDEX_CELLS - 1] && (guint16)rows[row + 1] <= within)
		row++;
	return (const struct unwind_rule *)(cache->cells + chunk->entry.rules) + (rows[row] >> 16);
}

/* The position of `cells` free cells in one piece. */
static guint64 make_room(RuleCache *cache, guint64 cells)
{
	guint64 left = cache->size - cache->head % cache->size;
	guint64 position = cache->head + (cells > left ? left : 0);

	cache->head = position + cells;
	for (Chunk *oldest; (oldest = g_queue_peek_head(&cache->by_age));) {
		if (oldest->position + cache->size >= cache->head + LEAD_CELLS &&
		    cache->by_age.length < cache->max_chunks)
			break;
		bpf_map_delete_elem(cache->chunks, &oldest->key);
		g_hash_table_remove(cache->by_key, &oldest->key);
		g_free(g_queue_pop_head(&cache->by_age));
		cache->evictions++;
	}
	return position;
}

static guint64 cells_for(const RuleChunk *chunk)
{
	guint64 cells = chunk->rule_count * RULE_CELLS + INDEX_CELLS + chunk->row_count;

	/* A rule must not straddle two of the arena's blocks. */
	return (cells + RULE_CELLS - 1) / RULE_CELLS * RULE_CELLS;
}

static void write_chunk(RuleCache *cache, struct chunk_entry entry, const RuleChunk *chunk)
{
	guint32 *index = cache->cells + entry.index, *rows = index + INDEX_CELLS;

	memcpy(cache->cells + entry.rules, chunk->rules, chunk->rule_count * sizeof(*chunk->rules));
	for (guint32 i = 0; i < chunk->row_count; i++)
		rows[i] = chunk->rows[i].start | (guint32)chunk->rows[i].rule << 16;
	for (guint32 slice = 0, row = 0; slice < INDEX_CELLS; slice++) {
		while (row + 1 < chunk->row_count &&
		       chunk->rows[row + 1].start <= slice << SLICE_SHIFT)
			row++;
		index[slice] = row;
	}
}

void rule_cache_add(RuleCache *cache, guint32 object, guint32 number, const RuleChunk *chunk)
{
	const RuleChunk none = {&(RuleRow){0}, &(struct unwind_rule){.kind = RULE_NONE}, 1, 1};
	Chunk *added = g_new(Chunk, 1);

	if (!chunk || !chunk->row_count || cells_for(chunk) > cache->size / 4)
		chunk = &none;
	added->key = (struct chunk_key){object, number};
	added->position = make_room(cache, cells_for(chunk));
	added->entry.rules = added->position % cache->size;
	added->entry.index = added->entry.rules + chunk->rule_count * RULE_CELLS;
	write_chunk(cache, added->entry, chunk);
	bpf_map_update_elem(cache->chunks, &added->key, &added->entry, BPF_ANY);
	g_hash_table_insert(cache->by_key, &added->key, added);
	g_queue_push_tail(&cache->by_age, added);
}

guint rule_cache_length(const RuleCache *cache)
{
	return cache->by_age.length;
}

guint64 rule_cache_evictions(const RuleCache *cache)
{
	return cache->evictions;
}
