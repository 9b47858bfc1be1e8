// SPDX-License-Identifier: (MIT OR GPL-2.0-only)
/* The programs. Userspace loads this object once for each source, with that source's programs. */
#include "bpf/counters.h"
#include "bpf/memory.h"
#include "bpf/page_faults.h"
#include "bpf/probes.h"
#include "bpf/waits.h"

char licence[] SEC("license") = "Dual MIT/GPL";
