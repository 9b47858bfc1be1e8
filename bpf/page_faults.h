/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* Samples page faults by their addresses, for `rss`. */
#pragma once

#include "bpf/memory.h"

MAP(own_regions, BPF_MAP_TYPE_LRU_HASH, struct process_address, struct region_faults, 0);

/* Well under a second, whatever the kernel's tick. */
#define RECENT_JIFFIES 20

static __always_inline __u64 region_of(__u64 page)
{
	return page >> (huge_page_shift(settings.page_shift) - settings.page_shift);
}

static __always_inline struct recent_region *recent_region(struct source_state *state, __u64 page)
{
	return &state->recent[region_of(page) % RECENT_REGIONS];
}

/*
 * A huge page comes with one fault, so each fault that may be the first in its region is a sample:
 * one after a pause, or at the page where the faults began last time.
 */
WALK_FUNCTION int may_begin_region(__u32 pid, __u64 page)
{
	struct source_state *state = only_value(&own_state);
	struct process_address key = {pid, region_of(page)};
	struct region_faults *last = bpf_map_lookup_elem(&own_regions, &key);
	struct region_faults now = {page, bpf_ktime_get_ns()};
	int goes_on =
		last && last->first_page != page && now.last_time < last->last_time + NANOSECONDS;

	if (goes_on)
		last->last_time = now.last_time;
	else
		bpf_map_update_elem(&own_regions, &key, &now, BPF_ANY);
	if (state)
		*recent_region(state, page) =
			(struct recent_region){goes_on ? last->first_page : page, bpf_jiffies64(),
					       bpf_get_current_pid_tgid() >> 32, pid};
	return !goes_on;
}

/* The kernel's running count, which lags by a few pages for each CPU or thread. */
static __always_inline __u64 anonymous_bytes(void)
{
	const struct mm_struct *mm = current_memory();
	const struct mm_struct___counted *counted = (const void *)mm;
	__s64 pages = 0;

	if (bpf_core_field_exists(mm->rss_stat[MM_ANONPAGES].count))
		pages = BPF_CORE_READ(mm, rss_stat[MM_ANONPAGES].count);
	else if (bpf_core_field_exists(counted->rss_stat.count[MM_ANONPAGES].counter))
		pages = BPF_CORE_READ(counted, rss_stat.count[MM_ANONPAGES].counter);
	return pages > 0 ? pages << settings.page_shift : 0;
}

/* As the stub of SAMPLER(), but it ends most faults itself, since they cost the target. */
SEC("perf_event")
int on_page_fault(struct perf_context *context)
{
	struct source_state *state = only_value(&own_state);
	__u64 address = context->address, page = address >> settings.page_shift;
	const struct recent_region *recent = state ? recent_region(state, page) : NULL;

	if (recent && recent->first_page != page &&
	    region_of(recent->first_page) == region_of(page) &&
	    bpf_jiffies64() - recent->jiffies < RECENT_JIFFIES &&
	    !is_sampled_page(recent->pid, address, settings.page_shift) &&
	    recent->host_pid == bpf_get_current_pid_tgid() >> 32)
		state->hits++;
	else
		bpf_tail_call(context, &own_sampler, 0);
	return 0;
}

SEC("perf_event")
int on_page_fault_sampler(struct perf_context *context)
{
	__u32 slot = bpf_get_smp_processor_id(), pid = current_ids() >> 32;
	struct sampled_range range = {context->address, .kind = RANGE_PAGE};

	if (!pid || !is_followed(bpf_get_current_task()))
		return 0;
	count_hit();
	if (may_begin_region(pid, range.address >> settings.page_shift))
		range.kind = RANGE_REGION;
	else if (!is_sampled_page(pid, range.address, settings.page_shift))
		return 0;
	range.size = anonymous_bytes();

	struct scratch *scratch = begin_range(context, slot, MEMORY_INTERVAL, &range);

	if (scratch) {
		mend_kernel_chain(slot, context->registers[KERNEL_CHAIN_REGISTER]);
		sample_send(scratch, slot);
	}
	return 0;
}
