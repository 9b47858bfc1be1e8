/*
 * The part of the kernel's BTF that our programs need. libbpf would copy all 6 MB twice and search
 * it once for each type, which is a third of what a short recording costs.
 */
#pragma once

#include <bpf/btf.h>

/*
 * A memory file of BTF with the running kernel's structs that `wanted` names, each with the members
 * that it names; or -1, with errno set.
 */
int kernel_types_open(const struct btf *wanted);
