// SPDX-License-Identifier: (MIT OR GPL-2.0-only)
/* The floor for bench_walk.py: the kernel's own frame-pointer walk, sent through a ring. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

char licence[] SEC("license") = "Dual MIT/GPL";

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 20);
} ring SEC(".maps");

/* The workload has one thread, so nothing here is contended. */
__u64 samples, frames, nanoseconds;
__u64 stack[127];

SEC("perf_event")
int on_sample(void *context)
{
	__u64 began = bpf_ktime_get_ns();
	long bytes = bpf_get_stack(context, stack, sizeof(stack), BPF_F_USER_STACK);

	if (bytes <= 0 || bytes > (long)sizeof(stack) ||
	    bpf_ringbuf_output(&ring, stack, bytes, BPF_RB_NO_WAKEUP))
		return 0;
	nanoseconds += bpf_ktime_get_ns() - began;
	frames += bytes / sizeof(stack[0]);
	samples++;
	return 0;
}
