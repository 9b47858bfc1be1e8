/* Names for kernel addresses: the kernel itself, its modules and BPF programs. */
#pragma once

#include <glib.h>

typedef struct KernelNames KernelNames;

/* Call it while BPF programs may still be loaded. It reads nothing until the first lookup. */
KernelNames *kernel_names_new(void);
void kernel_names_free(KernelNames *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KernelNames, kernel_names_free)

typedef struct {
	const char *name;   /* "[kernel]" if it is unknown: never an address, nor a neighbour */
	const char *module; /* "[kernel.kallsyms]", "[ext4]", "[bpf]" */
} KernelName;

/* The name at a monotonic time. Its strings are valid until the next call. */
KernelName kernel_names_find(KernelNames *names, guint64 address, guint64 time);

/* Says that code was loaded or unloaded, as PERF_RECORD_KSYMBOL does. */
void kernel_names_note(KernelNames *names, guint64 address, guint32 size, const char *name,
		       gboolean loaded, guint64 time);

/* NULL, or why there are no names and what would bring them. Known after the first lookup. */
const char *kernel_names_problem(const KernelNames *names);
