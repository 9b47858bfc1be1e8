#include "runtime/hotspot/reuse.h"

/* A change puts the samples in doubt that were taken since the reading before. */
#define CHECK_PERIOD (100 * MILLISECOND)
#define FIRST_CODE_EPOCH 2

const char *const jvm_reuse_symbols[REUSE_SYMBOLS] = {
	"_ZN9metaspace13InternalStats17_num_arena_deathsE",
	"_ZN14NMethodSweeper28_total_nof_methods_reclaimedE",
	"_ZN9CodeCache9_gc_epochE",
};

JvmReuse jvm_reuse_new(const JvmLayout *layout, const Memory *memory,
		       const guint64 symbols[REUSE_SYMBOLS])
{
	/* Where a counter is missing, any collection is taken to have freed something. */
	guint64 collections = memory_peek(memory, layout->heap, 8) + layout->heap_collections;

	return (JvmReuse){
		.methods = {symbols[REUSE_ARENA_DEATHS] ?: collections},
		.code = {symbols[REUSE_SWEPT_CODE] ?: symbols[REUSE_CODE_EPOCH] ?: collections,
			 symbols[REUSE_CODE_EPOCH] ? FIRST_CODE_EPOCH : 0},
	};
}

static void check_count(JvmFreeCount *count, const Memory *memory, const Clocks *clocks)
{
	guint32 value = count->value;

	if (memory_read(memory, count->address, &value, sizeof(value)) && value == count->value)
		return;
	count->value = value;
	count->since = clocks_now(clocks);
}

void jvm_reuse_check(JvmReuse *reuse, const Memory *memory, const Clocks *clocks, gboolean must)
{
	guint64 now = clocks_now(clocks);

	if (!must && now < reuse->checked + CHECK_PERIOD)
		return;
	reuse->checked = now;
	check_count(&reuse->methods, memory, clocks);
	check_count(&reuse->code, memory, clocks);
}
