#include "collector/policy.h"

#define DEFAULT_MEMORY (64U << 20)

Policy policy_of(const CollectorConfig *config)
{
	gsize total = config->max_memory ?: DEFAULT_MEMORY;

	if (config->use == COLLECTOR_RECORDING)
		return (Policy){
			.tick = 100 * MILLISECOND,
			.deadlines = {5 * SECOND, 30 * SECOND, 120 * SECOND, 120 * SECOND},
			.jit_deadlines = {10 * SECOND, G_MAXUINT64, 10 * SECOND},
			.memory = {total, total / 2, total / 2, total, total, 2 * total},
		};
	/*
	 * Each wake-up starts on cold caches, and costs as much as naming several samples. A second
	 * is long to wait for an answer, so the rules, the names and their lines each get a turn.
	 */
	return (Policy){
		.tick = SECOND,
		.follow_ups = 3,
		.deadlines = {SECOND, 5 * SECOND, SECOND / 2, 5 * SECOND},
		.jit_deadlines = {0, SECOND / 2, SECOND / 2},
		.memory = {total, total / 16, total / 4, total / 8, total / 8, total / 8},
		.bounds_rates = TRUE,
	};
}
