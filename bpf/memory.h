/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* Samples ranges of memory by their bytes, at allocators, and reports their end. */
#pragma once

#include "bpf/counters.h"
#include "bpf/memory_types.h"
#include "bpf/probe_argument.h"
#include "bpf/probes.h"

/* Places in struct pt_regs. */
#if REGISTER_LR < 0 /* x86-64 */
#define PC_WORD 16
#define RESULT_WORD 10
#else
#define PC_WORD 32
#define RESULT_WORD (PERF_CONTEXT_SP == 1 ? 3 : 0) /* PowerPC, or arm64 */
#endif

#define PROT_WRITE 2
#define MAP_ANONYMOUS 0x20

MAP(own_sites, BPF_MAP_TYPE_HASH, struct process_address, struct memory_site, 0);
MAP(own_calls, BPF_MAP_TYPE_LRU_HASH, __u64, struct allocator_call, 0);
MAP(own_blocks, BPF_MAP_TYPE_LRU_HASH, struct process_address, __u32, 0);

static __always_inline __u64 current_ids(void)
{
	return task_own_ids((struct task_struct *)bpf_get_current_task());
}

WALK_FUNCTION int report_change(__u32 change, __u64 ids, __u64 address, __u64 size)
{
	struct memory_change_record record = {.type = RECORD_MEMORY_CHANGE,
					      .source = source_id,
					      .change = change,
					      .pid = ids >> 32,
					      .tid = ids,
					      .time = bpf_ktime_get_ns(),
					      .address = address,
					      .size = size};
	struct tally *tally = own_tally();
	int wakes = change == CHANGE_OOM_KILLED ||
		    bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > ring_size / 8;

	if (settings.keeps_ranges && tally &&
	    bpf_ringbuf_output(&ring, &record, sizeof(record),
			       wakes ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP)) {
		TALLY(tally->taken);
		TALLY(tally->ring_full);
	}
	return 0;
}

static __always_inline struct scratch *begin_range(void *context, __u32 slot, __u64 weight,
						   const struct sampled_range *range)
{
	int thinning = sample_admit(1);
	struct scratch *scratch =
		thinning < 0 ? NULL : sample_begin(context, slot, weight, thinning);

	if (scratch) {
		scratch->record.counters[0] = range->address;
		scratch->record.counters[1] = range->size;
		scratch->record.counters[2] = range->kind;
	}
	return scratch;
}

/* Picks a range with a chance in proportion to its size. Returns its weight, or 0. */
static __always_inline __u64 pick_by_size(__u64 size)
{
	if (size >= MEMORY_INTERVAL)
		return size;
	return bpf_get_prandom_u32() % MEMORY_INTERVAL < size ? MEMORY_INTERVAL : 0;
}

WALK_FUNCTION int report_if_sampled(__u64 address)
{
	__u64 ids = current_ids();
	struct process_address key = {ids >> 32, address};

	if (bpf_map_lookup_elem(&own_blocks, &key) && !bpf_map_delete_elem(&own_blocks, &key))
		report_change(CHANGE_FREED, ids, address, 0);
	return 0;
}

static __always_inline struct allocator_call *current_call(void)
{
	__u64 key = bpf_get_current_pid_tgid();
	struct allocator_call *call = bpf_map_lookup_elem(&own_calls, &key);

	if (call)
		return call;
	bpf_map_update_elem(&own_calls, &key, &(struct allocator_call){0}, BPF_ANY);
	return bpf_map_lookup_elem(&own_calls, &key);
}

/* No allocator grants more, and a request for it is a mistake of the program's. */
#define LARGEST_BLOCK (1ULL << 40)

/* An exception leaves new without a return. The stack then shows that the call is over. */
static __always_inline int is_within_new(const struct allocator_call *call, __u64 sp, __u64 pc)
{
	__u64 caller = 0;

	if (sp > call->new_sp || (sp == call->new_sp && pc == call->new_pc))
		return 0;
	bpf_probe_read_user(&caller, sizeof(caller), (void *)call->new_sp);
	return caller == call->new_caller;
}

/* Whether it is the program that calls, and not an allocator. */
WALK_FUNCTION int enter_call(__u32 role, __u64 sp, __u64 pc)
{
	struct allocator_call *call = current_call();

	if (!call)
		return 0;

	int is_nested = call->depth || is_within_new(call, sp, pc);

	call->depth += role != SITE_NEW;
	if (is_nested)
		return 0;
	call->new_sp = role == SITE_NEW ? sp : 0;
	call->new_pc = pc;
	if (role == SITE_NEW)
		bpf_probe_read_user(&call->new_caller, sizeof(call->new_caller), (void *)sp);
	return 1;
}

/* Returns the bytes that the program's call asks for. */
WALK_FUNCTION __u64 note_request(__u32 role, __u64 size, __u64 second, __u64 flags)
{
	struct allocator_call *call = current_call();

	if (!call)
		return 0;
	call->is_sampled = 0;
	call->result_at = role == SITE_POSIX_MEMALIGN ? second : 0;
	if (role == SITE_REALLOC)
		report_if_sampled(second);
	if (role == SITE_MMAP && !(second & PROT_WRITE && flags == MAP_ANONYMOUS))
		return 0;
	if (role == SITE_CALLOC)
		size *= second;
	return size < LARGEST_BLOCK ? size : 0;
}

/* Says where the block went that a sampled call has made. */
static __always_inline int place_block(struct allocator_call *call, __u64 result)
{
	struct process_address block = {0, result};

	if (!call->is_sampled || !settings.keeps_ranges)
		return 0;
	call->is_sampled = 0;
	if (call->result_at && (__u32)block.address)
		block.address = 0;
	else if (call->result_at)
		bpf_probe_read_user(&block.address, sizeof(block.address), (void *)call->result_at);
	if (block.address == ~0ULL) /* MAP_FAILED */
		block.address = 0;

	__u64 ids = current_ids();

	block.pid = ids >> 32;
	if (block.address)
		bpf_map_update_elem(&own_blocks, &block, &(__u32){0}, BPF_ANY);
	return report_change(CHANGE_PLACED, ids, block.address, 0);
}

WALK_FUNCTION int leave_new(__u64 sp, __u64 result)
{
	struct allocator_call *call = current_call();

	if (!call || call->new_sp != sp)
		return 0;
	call->new_sp = 0;
	return place_block(call, result);
}

static __always_inline const struct memory_site *find_site(const __u64 *registers)
{
	struct process_address key = {current_ids() >> 32, registers[PC_WORD]};
	const struct memory_site *site = bpf_map_lookup_elem(&own_sites, &key);

	key = (struct process_address){0, key.address & SITE_PAGE_MASK};
	return site ?: bpf_map_lookup_elem(&own_sites, &key);
}

/* Does what a site means, but for taking a sample. Returns the weight of one, or 0. */
static __always_inline __u64 visit_site(const struct memory_site *site, const __u64 *registers,
					struct sampled_range *range)
{
	__u64 first = probe_argument_read(registers, &site->arguments[0]);
	__u64 second = probe_argument_read(registers, &site->arguments[1]);
	__u64 third = probe_argument_read(registers, &site->arguments[2]);

	*range = (struct sampled_range){first, second, RANGE_BLOCK};
	switch (site->role) {
	case SITE_SAMPLED:
		return third < LARGEST_BLOCK ? third : 0;
	case SITE_NEW_OBJECT:
		range->kind = RANGE_OBJECT;
		return pick_by_size(second);
	case SITE_MAPPED:
		range->kind = RANGE_MAPPING;
		return pick_by_size(second);
	case SITE_FREED:
		report_change(CHANGE_FREED, current_ids(), first, 0);
		return 0;
	case SITE_UNMAPPED:
		report_change(CHANGE_UNMAPPED, current_ids(), first, second);
		return 0;
	case SITE_FREE_CALL:
		report_if_sampled(first);
		return 0;
	case SITE_NEW_RETURN:
		leave_new(registers[PERF_CONTEXT_SP], registers[RESULT_WORD]);
		return 0;
	default:
		if (!enter_call(site->role, registers[PERF_CONTEXT_SP], registers[PC_WORD]))
			return 0;
		if (site->role == SITE_REALLOC && site->arguments[2].word >= 0)
			first *= third;
		range->kind = site->role == SITE_MMAP ? RANGE_UNPLACED_MAPPING : RANGE_UNPLACED;
		range->size = note_request(site->role, first, second,
					   third & (MAP_ANONYMOUS | site->reserves_flag));
		return pick_by_size(range->size);
	}
}

static __always_inline void count_hit(void)
{
	struct source_state *state = only_value(&own_state);

	if (state)
		state->hits++;
}

SAMPLER("uprobe", on_allocator, __u64 *registers)
{
	const struct memory_site *site = is_in_scope() ? find_site(registers) : NULL;
	struct sampled_range range;

	if (!site)
		return 0;
	count_hit();

	__u64 weight = visit_site(site, registers, &range);
	__u32 slot = weight ? claim_slot() : 0;

	if (!slot)
		return 0;

	struct scratch *scratch = begin_range(registers, slot, weight, &range);

	if (scratch) {
		scratch->record.kernel_words = 0;

		struct allocator_call *call = sample_send(scratch, slot) && site->role >= SITE_NEW
						      ? current_call()
						      : NULL;

		if (call)
			call->is_sampled = 1;
	}
	return release_slot(slot);
}

SEC("uretprobe")
int on_allocated(const __u64 *registers)
{
	struct allocator_call *call = is_in_scope() ? current_call() : NULL;

	if (!call || !call->depth)
		return 0;
	count_hit();
	return --call->depth || call->new_sp ? 0 : place_block(call, registers[RESULT_WORD]);
}

/* Its argument is a task, or in older kernels a thread's id. */
SEC("raw_tp/mark_victim")
int on_oom_kill(const __u64 *arguments)
{
	__u64 victim = arguments[0];

	if (victim >> 32)
		victim = process_id((struct task_struct *)victim);
	else if (own_pid_namespace)
		return 0;
	return report_change(CHANGE_OOM_KILLED, victim << 32, 0, 0);
}
