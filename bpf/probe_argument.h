/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* Reads an argument of a probe. */
#pragma once

#include "bpf/method_probe.h"

static __always_inline __u64 probe_argument_read(const __u64 *registers,
						 const volatile struct probe_argument *argument)
{
	__u32 unused_bits = (64 - 8 * argument->size) % 64;
	__u64 value = 0;

	if (argument->word >= 0)
		bpf_probe_read_kernel(&value, sizeof(value), registers + (argument->word & 63));
	value += argument->addend;
	if (argument->is_address)
		bpf_probe_read_user(&value, sizeof(value), (const void *)value);
	return value << unused_bits >> unused_bits;
}
