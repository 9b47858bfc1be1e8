// SPDX-License-Identifier: (MIT OR GPL-2.0-only)
/* The programs. Userspace loads this object once for each source, with that source's program. */
#include "bpf/sample.h"

char licence[] SEC("license") = "Dual MIT/GPL";

/* struct bpf_perf_event_data, whose first member is the CPU's own set of registers. */
struct perf_context {
	__u64 registers[PERF_CONTEXT_REGISTERS];
	__u64 period;
};

/* The kernel runs at most one such program on a CPU at a time, so they can share its slot. */
SEC("perf_event")
int on_perf_event(struct perf_context *context)
{
	__u32 slot = bpf_get_smp_processor_id();

	if (!bpf_get_current_pid_tgid()) /* the idle task */
		return 0;

	struct scratch *scratch = sample_begin(context, slot);

	if (scratch) {
		scratch->record.weight = context->period;
		sample_send(scratch, slot);
	}
	return 0;
}
