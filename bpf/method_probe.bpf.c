// SPDX-License-Identifier: (MIT OR GPL-2.0-only)
/* Reports the methods that one JVM compiles. It is loaded for each probe of each JVM. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "bpf/probe_argument.h"
#include "bpf/shared.h"

char licence[] SEC("license") = "Dual MIT/GPL";

/* Set by userspace before the load. */
const volatile __u32 pid;
const volatile __u64 ring_size;
const volatile struct probe_argument arguments[METHOD_ARGUMENTS];

/* Records that found the ring full. */
__u64 lost;

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

static __always_inline __u64 read_argument(const __u64 *registers, __u32 number)
{
	return probe_argument_read(registers, &arguments[number]);
}

/* Returns its length, which is 0 if it could not be read. */
static __always_inline __u16 read_text(char *text, __u64 limit, const __u64 *registers,
				       __u32 number)
{
	const void *address = (const void *)read_argument(registers, number);
	__u64 length = read_argument(registers, number + 1);

	if (length > limit)
		length = limit;
	return bpf_probe_read_user(text, length, address) ? 0 : length;
}

SEC("uprobe")
int on_method(const __u64 *registers)
{
	/* A burst of compiling must not crowd out samples. */
	__u64 wake = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > ring_size / 8;
	struct method_record *record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);

	if (!record) {
		__sync_fetch_and_add(&lost, 1);
		return 0;
	}
	record->type = RECORD_JIT;
	record->pid = pid;
	record->time = bpf_ktime_get_ns();
	record->start = read_argument(registers, METHOD_CODE);
	record->size = read_argument(registers, METHOD_CODE_SIZE);
	record->class_length =
		read_text(record->class_name, METHOD_CLASS_MAX, registers, METHOD_CLASS);
	record->name_length = read_text(record->name, METHOD_NAME_MAX, registers, METHOD_NAME);
	bpf_ringbuf_submit(record, wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
	return 0;
}
