/*
 * The chunks of unwind rules that the kernel holds. Userspace maps the same memory, so there is
 * one copy. The arena is a ring: new chunks push out the oldest, and one that is still hot comes
 * back at its next miss.
 */
#pragma once

#include "object/object.h"

typedef struct RuleCache RuleCache;

/* Takes the sizes and descriptors of the `arena` and `chunks` maps, which must outlive it. */
RuleCache *rule_cache_new(int arena, guint32 blocks, int chunks, guint32 max_chunks,
			  GError **error);
void rule_cache_free(RuleCache *cache);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RuleCache, rule_cache_free)

/* The rule at a file offset, or NULL if its chunk is not here. Valid until the next addition. */
const struct unwind_rule *rule_cache_find(const RuleCache *cache, guint32 object, guint64 offset);

/* A chunk that is NULL, or too large for the arena, has RULE_NONE throughout. */
void rule_cache_add(RuleCache *cache, guint32 object, guint32 number, const RuleChunk *chunk);

guint rule_cache_length(const RuleCache *cache);
guint64 rule_cache_evictions(const RuleCache *cache);
