/*
 * Has the kernel name one address at a time, by a BPF program that prints it with "%ps". That takes
 * microseconds and no memory, where /proc/kallsyms takes a tenth of a second and megabytes.
 */
#pragma once

#include "kernel/names.h"

typedef struct KernelLookup KernelLookup;

/* NULL before Linux 5.13, which brought bpf_snprintf(), or without the privileges for BPF. */
KernelLookup *kernel_lookup_new(void);
void kernel_lookup_free(KernelLookup *lookup);

/* The strings last until the next call, and `module` is "" for the kernel itself. */
gboolean kernel_lookup_find(KernelLookup *lookup, guint64 address, KernelName *name);
