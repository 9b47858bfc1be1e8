#include "jit/index.h"

#include <string.h>

#define REGION_SHIFT 16
#define REGION_SIZE (1U << REGION_SHIFT)
#define REGION_BYTES 160 /* what an empty one takes */
#define FIRST_PRUNING 64
#define MAX_HISTORY 4096 /* in one region; beyond it, older versions are given up */
#define SET_BITS (sizeof(JitRegions) * 8)

typedef enum {
	REGION_WANTED,
	REGION_FILLING,
	REGION_FULL,
} RegionState;

typedef struct {
	guint64 number;
	RegionState state;
	GPtrArray *codes; /* in order of start */
	guint32 longest, prune_at;
	guint64 floor; /* what was replaced at a lower version than this may be missing */
	guint64 used;
	gssize bytes;
	JitBudget *budget;
} Region;

struct JitIndex {
	GHashTable *regions; /* by number */
	JitBudget *budget;
	gboolean complete;
	guint64 horizon;
};

static guint64 first_region(guint64 start)
{
	return start >> REGION_SHIFT;
}

static guint64 last_region(guint64 start, guint64 size)
{
	return (start + size - 1) >> REGION_SHIFT;
}

void jit_regions_add(JitRegions *regions, guint64 start, guint64 size)
{
	guint64 first = first_region(start);
	guint64 count = MIN(last_region(start, size) - first + 1, SET_BITS);

	/* Neighbours get neighbouring bits, so that up to 32 MiB of code has no collisions. */
	for (guint64 number = first; number < first + count; number++) {
		guint64 scatter = number / SET_BITS * G_GUINT64_CONSTANT(0x9e3779b97f4a7c15) >> 40;
		guint bit = (number + scatter) % SET_BITS;

		regions->bits[bit / 64] |= G_GUINT64_CONSTANT(1) << bit % 64;
	}
	if (count == SET_BITS)
		memset(regions, 0xff, sizeof(*regions));
}

void jit_regions_merge(JitRegions *regions, const JitRegions *more)
{
	for (guint i = 0; i < G_N_ELEMENTS(regions->bits); i++)
		regions->bits[i] |= more->bits[i];
}

gboolean jit_regions_meet(const JitRegions *a, const JitRegions *b)
{
	guint64 common = 0;

	for (guint i = 0; i < G_N_ELEMENTS(a->bits); i++)
		common |= a->bits[i] & b->bits[i];
	return common != 0;
}

static void charge(Region *region, gssize bytes)
{
	region->bytes += bytes;
	__atomic_add_fetch(&region->budget->used, bytes, __ATOMIC_RELAXED);
}

static gboolean is_over(const JitBudget *budget, gssize factor)
{
	return __atomic_load_n(&budget->used, __ATOMIC_RELAXED) > factor * budget->limit;
}

static Region *region_new(JitIndex *index, guint64 number, guint64 used)
{
	Region *region = g_new(Region, 1);

	*region = (Region){
		.number = number,
		.state = index->complete ? REGION_FULL : REGION_WANTED,
		.codes = g_ptr_array_new(),
		.prune_at = FIRST_PRUNING,
		.used = used,
		.budget = index->budget,
	};
	charge(region, REGION_BYTES);
	g_hash_table_add(index->regions, region);
	return region;
}

static void region_empty(Region *region)
{
	for (guint i = 0; i < region->codes->len; i++)
		jit_code_unref(region->codes->pdata[i]);
	g_ptr_array_set_size(region->codes, 0);
	charge(region, REGION_BYTES - region->bytes);
}

static void region_free(void *data)
{
	Region *region = data;

	region_empty(region);
	charge(region, -REGION_BYTES);
	g_ptr_array_unref(region->codes);
	g_free(region);
}

JitIndex *jit_index_new(JitBudget *budget, gboolean complete)
{
	JitIndex *index = g_new0(JitIndex, 1);

	index->regions = g_hash_table_new_full(g_int64_hash, g_int64_equal, region_free, NULL);
	index->budget = budget;
	index->complete = complete;
	return index;
}

JitIndex *jit_index_new_like(const JitIndex *model)
{
	JitIndex *index = jit_index_new(model->budget, model->complete);
	GHashTableIter iterator;
	Region *region;

	g_hash_table_iter_init(&iterator, model->regions);
	while (g_hash_table_iter_next(&iterator, (void **)&region, NULL))
		region_new(index, region->number, region->used);
	return index;
}

void jit_index_free(JitIndex *index)
{
	if (!index)
		return;
	g_hash_table_unref(index->regions);
	g_free(index);
}

void jit_index_begin_fill(JitIndex *index, JitRegions *filling, JitRegions *all)
{
	GHashTableIter iterator;
	Region *region;

	*filling = *all = (JitRegions){0};
	g_hash_table_iter_init(&iterator, index->regions);
	while (g_hash_table_iter_next(&iterator, (void **)&region, NULL)) {
		jit_regions_add(all, region->number << REGION_SHIFT, 1);
		if (region->state == REGION_WANTED) {
			region->state = REGION_FILLING;
			jit_regions_add(filling, region->number << REGION_SHIFT, 1);
		}
	}
}

void jit_index_end_fill(JitIndex *index)
{
	GHashTableIter iterator;
	Region *region;

	g_hash_table_iter_init(&iterator, index->regions);
	while (g_hash_table_iter_next(&iterator, (void **)&region, NULL))
		if (region->state == REGION_FILLING)
			region->state = REGION_FULL;
}

/* Marks the code's bytes in a bitmap of the region. TRUE if any was not yet marked. */
static gboolean cover(guint64 *covered, const Region *region, const JitCode *code)
{
	guint64 base = region->number << REGION_SHIFT, fresh = 0;
	guint from = MAX(code->start, base) - base;
	guint to = MIN(code->start + code->size - base, REGION_SIZE);

	while (from < to) {
		guint count = MIN(to - from, 64 - from % 64);
		guint64 mask = G_MAXUINT64 >> (64 - count) << from % 64;

		fresh |= mask & ~covered[from / 64];
		covered[from / 64] |= mask;
		from += count;
	}
	return fresh != 0;
}

static int newest_first(const void *a, const void *b)
{
	guint64 x = (*(JitCode *const *)a)->order, y = (*(JitCode *const *)b)->order;

	return (x < y) - (x > y);
}

static int lowest_first(const void *a, const void *b)
{
	guint64 x = (*(JitCode *const *)a)->start, y = (*(JitCode *const *)b)->start;

	return (x > y) - (x < y);
}

/* Drops the code of which every byte had been replaced by the horizon. */
static void prune(Region *region, guint64 horizon)
{
	guint64 covered[REGION_SIZE / 64] = {0};
	JitCode **codes = (JitCode **)region->codes->pdata;
	guint kept = 0, recent = 0;

	g_ptr_array_sort(region->codes, newest_first);
	for (guint i = 0; i < region->codes->len; i++)
		recent += codes[i]->version > horizon;
	if (recent > (is_over(region->budget, 1) ? FIRST_PRUNING : MAX_HISTORY))
		horizon = MAX(horizon, codes[recent / 2]->version);
	for (guint i = 0; i < region->codes->len; i++) {
		if (codes[i]->version > horizon || cover(covered, region, codes[i])) {
			codes[kept++] = codes[i];
			continue;
		}
		region->floor = MAX(region->floor, horizon);
		charge(region, -(gssize)codes[i]->bytes);
		jit_code_unref(codes[i]);
	}
	g_ptr_array_set_size(region->codes, (int)kept);
	g_ptr_array_sort(region->codes, lowest_first);
	region->prune_at = MAX(2 * kept, FIRST_PRUNING);
}

/* How many of the region's codes start at or below the address. */
static guint count_up_to(const Region *region, guint64 address)
{
	guint low = 0, high = region->codes->len;

	while (low < high) {
		guint middle = low + (high - low) / 2;

		if (((JitCode *)region->codes->pdata[middle])->start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void region_add(Region *region, JitCode *code, guint64 horizon)
{
	/* Leaving out only this code would let its address keep an older name. */
	if (is_over(region->budget, 2)) {
		region_empty(region);
		region->floor = G_MAXUINT64;
		return;
	}
	g_ptr_array_insert(region->codes, (int)count_up_to(region, code->start),
			   jit_code_ref(code));
	region->longest = MAX(region->longest, code->size);
	charge(region, code->bytes);
	if (region->codes->len >= region->prune_at)
		prune(region, horizon);
}

static gboolean offer_to(const JitIndex *index, Region *region, JitCode *code, gboolean again)
{
	if (!region || region->state == REGION_WANTED || (again && region->state == REGION_FULL))
		return FALSE;
	if (code)
		region_add(region, code, index->horizon);
	return TRUE;
}

/* Goes through the range or the index, whichever has fewer regions. `code` may be NULL. */
static gboolean offer(JitIndex *index, guint64 start, guint64 size, JitCode *code, gboolean again)
{
	guint64 first = first_region(start), last = last_region(start, size);
	gboolean taken = FALSE;
	GHashTableIter iterator;
	Region *region;

	if (last - first < g_hash_table_size(index->regions)) {
		for (guint64 number = first; number <= last; number++)
			taken |= offer_to(index, g_hash_table_lookup(index->regions, &number), code,
					  again);
		return taken;
	}
	g_hash_table_iter_init(&iterator, index->regions);
	while (g_hash_table_iter_next(&iterator, (void **)&region, NULL))
		if (region->number >= first && region->number <= last)
			taken |= offer_to(index, region, code, again);
	return taken;
}

gboolean jit_index_takes(JitIndex *index, guint64 start, guint64 size, gboolean again)
{
	return index->complete || offer(index, start, size, NULL, again);
}

void jit_index_add(JitIndex *index, JitCode *code, gboolean again)
{
	for (guint64 number = first_region(code->start);
	     index->complete && number <= last_region(code->start, code->size); number++)
		if (!g_hash_table_contains(index->regions, &number) && !is_over(index->budget, 2))
			region_new(index, number, code->version);
	offer(index, code->start, code->size, code, again);
}

void jit_index_set_horizon(JitIndex *index, guint64 version)
{
	index->horizon = version;
}

static gboolean is_cold(void *key, void *value G_GNUC_UNUSED, void *time)
{
	const Region *region = key;

	return region->state == REGION_FULL && region->used < *(guint64 *)time;
}

void jit_index_evict(JitIndex *index, guint64 time)
{
	g_hash_table_foreach_remove(index->regions, is_cold, &time);
}

static gboolean same_name(const JitCode *a, const JitCode *b)
{
	return g_strcmp0(a->name.function, b->name.function) == 0;
}

static JitMatch region_find(const Region *region, guint64 address, guint64 certain,
			    guint64 possible)
{
	JitMatch match = {.state = JIT_MATCH_KNOWN};
	JitCode *rival = NULL;

	for (guint i = count_up_to(region, address); i-- > 0;) {
		JitCode *code = region->codes->pdata[i];

		if (address - code->start >= region->longest)
			break;
		if (address - code->start >= code->size)
			continue;
		if (code->version <= certain) {
			if (!match.current || code->order > match.current->order)
				match.current = code;
		} else if (code->name.function) {
			if (!match.next || code->order < match.next->order)
				match.next = code;
			if (code->version <= possible) {
				match.disputed |= rival && !same_name(rival, code);
				rival = code;
			}
		}
	}
	if (certain < region->floor && (match.next || !match.current))
		return (JitMatch){.state = JIT_MATCH_DROPPED};
	if (match.current && !match.current->name.function)
		match.current = NULL;
	match.disputed |= rival && match.current && !same_name(rival, match.current);
	return match;
}

JitMatch jit_index_find(JitIndex *index, guint64 address, guint64 certain, guint64 possible,
			guint64 time)
{
	guint64 number = first_region(address);
	Region *region = g_hash_table_lookup(index->regions, &number);

	if (!region && index->complete)
		return (JitMatch){.state = JIT_MATCH_KNOWN};
	if (!region && is_over(index->budget, 2))
		return (JitMatch){.state = JIT_MATCH_DROPPED};
	if (!region)
		region = region_new(index, number, time);
	/* One that has lost code is left to go cold, so that it gets another chance. */
	if (region->floor != G_MAXUINT64 || index->complete)
		region->used = MAX(region->used, time);
	if (region->state != REGION_FULL)
		return (JitMatch){.state = JIT_MATCH_WANTED};
	return region_find(region, address, certain, possible);
}
