/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* Finds the rule for an address: in this CPU's cache, or by mapping, chunk, slice and row. */
#pragma once

#include "bpf/claims.h"
#include "bpf/scratch.h"
#include "bpf/step.h"

/* Kinds that only this CPU's cache holds. */
#define RULE_RUNTIME 0xff
#define RULE_GENERATED 0xfe

static __always_inline int mapping_holds(const struct mapping_entry *mapping, __u64 address)
{
	return address - mapping->start < (__u64)mapping->pages << 12;
}

/* The searches keep their bounds in the map, where the verifier does not follow each path. */
#define SEARCH(scratch) ((volatile __typeof__((scratch)->search) *)&(scratch)->search)

WALK_FUNCTION int find_mapping(__u32 slot, __u64 address)
{
	struct scratch *scratch = scratch_of(slot);

	if (!scratch)
		return WALK_BAD_FRAME;

	const struct process_entry *entry = bpf_map_lookup_elem(&processes, &scratch->record.pid);

	if (!entry)
		return WALK_NO_PROCESS;
	SEARCH(scratch)->low = 0;
	for (__u32 stride = MAX_MAPPINGS / 2; stride; stride /= 2) {
		__u32 probe = (SEARCH(scratch)->low + stride) % MAX_MAPPINGS;

		/* Userspace starts the unused entries at the highest address. */
		if (entry->mappings[probe].start <= address)
			SEARCH(scratch)->low = probe;
	}
	scratch->mapping = entry->mappings[SEARCH(scratch)->low % MAX_MAPPINGS];
	/* A replaced entry's memory can be reused while it is read. */
	if (*(const volatile __u64 *)&entry->generation != scratch->record.generation)
		return WALK_NO_PROCESS;
	return mapping_holds(&scratch->mapping, address) ? WALK_GOING : WALK_NO_MAPPING;
}

static __always_inline const __u32 *arena_cells(__u32 position, __u32 count)
{
	__u32 number = position / ARENA_BLOCK_CELLS;
	const struct arena_block *block = bpf_map_lookup_elem(&arena, &number);

	return block ? &block->cells[position & (ARENA_BLOCK_CELLS - count)] : NULL;
}

WALK_FUNCTION __u32 arena_cell(__u32 position)
{
	const __u32 *cell = arena_cells(position, 1);

	return cell ? *cell : 0;
}

/* The number of the rule at `offset` in the current chunk. */
WALK_FUNCTION __u32 find_row(__u32 slot, __u32 offset)
{
	struct scratch *scratch = scratch_of(slot);

	if (!scratch)
		return 0;

	__u32 slice = scratch->chunk.index + (offset >> SLICE_SHIFT);
	__u32 rows = scratch->chunk.index + INDEX_CELLS;

	SEARCH(scratch)->low = rows + arena_cell(slice);
	SEARCH(scratch)->high = rows + arena_cell(slice + 1);
	for (__u32 i = 0; i <= SLICE_SHIFT && SEARCH(scratch)->low < SEARCH(scratch)->high; i++) {
		__u32 middle = (SEARCH(scratch)->low + SEARCH(scratch)->high + 1) / 2;

		if ((__u16)arena_cell(middle) <= offset)
			SEARCH(scratch)->low = middle;
		else
			SEARCH(scratch)->high = middle - 1;
	}
	return arena_cell(SEARCH(scratch)->low) >> 16;
}

static __always_inline int find_in_file(__u32 slot, struct scratch *scratch, __u64 address,
					struct unwind_rule *rule)
{
	__u64 offset = address - scratch->mapping.start + scratch->mapping.offset;
	struct chunk_key key = {scratch->mapping.object, offset >> CHUNK_SHIFT};

	if (key.object != scratch->chunk_key.object || key.chunk != scratch->chunk_key.chunk) {
		const struct chunk_entry *chunk = bpf_map_lookup_elem(&chunks, &key);

		if (!chunk)
			return WALK_NO_RULES;
		scratch->chunk = *chunk;
		scratch->chunk_key = key;
	}

	__u32 number = find_row(slot, offset % CHUNK_SIZE);
	const __u32 *cells = arena_cells(scratch->chunk.rules + number * RULE_CELLS, RULE_CELLS);

	if (!cells)
		return WALK_NO_RULES;
	*rule = *(const struct unwind_rule *)cells;
	return WALK_GOING;
}

static __always_inline struct cached_rule *cached_rule(struct scratch *scratch, __u64 address)
{
	return &scratch->rules[scratch_hash(address) % CACHED_RULES];
}

WALK_FUNCTION __u32 find_claimant(__u32 slot, __u64 address)
{
	const struct walk *walk = walk_of(slot);

	return walk ? claimant_of_address(walk, address) : 0;
}

/* Fills the cache's entry for `address`, or says why it cannot. */
WALK_FUNCTION int find_rule(__u32 slot, __u64 address)
{
	struct scratch *scratch = scratch_of(slot);
	struct unwind_rule rule = {.kind = RULE_GENERATED};
	__u32 claimant = find_claimant(slot, address);
	__s16 bare = BARE_NO;
	int stop = WALK_GOING;

	if (!scratch)
		return WALK_BAD_FRAME;
	if (!claimant) {
		if (!mapping_holds(&scratch->mapping, address))
			stop = find_mapping(slot, address);
		if (stop == WALK_GOING && scratch->mapping.object != OBJECT_FRAME_POINTER)
			stop = find_in_file(slot, scratch, address, &rule);
		if (stop != WALK_GOING)
			return stop;
		if (scratch->mapping.object == OBJECT_FRAME_POINTER)
			claimant = claimant_of_generated(&scratch->walk);
		else if ((claimant =
				  claimant_of_bare(&scratch->walk, scratch->mapping.object, &rule)))
			bare = claim_bareness(&rule);
	}
	if (claimant)
		rule = (struct unwind_rule){
			.kind = RULE_RUNTIME, .claimant = claimant, .bare = bare};
	*cached_rule(scratch, address) =
		(struct cached_rule){scratch->record.generation, address, rule};
	return WALK_GOING;
}
