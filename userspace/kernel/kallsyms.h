/* The kernel's symbols from /proc/kallsyms, for kernels that cannot be asked for one at a time. */
#pragma once

#include "kernel/names.h"

typedef struct Kallsyms Kallsyms;

/* The paths are those of /proc/kallsyms and /proc/modules. NULL if the addresses are hidden. */
Kallsyms *kallsyms_read(const char *symbols, const char *modules);
void kallsyms_free(Kallsyms *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Kallsyms, kallsyms_free)

/* TRUE if modules have been loaded or unloaded since the table was read. */
gboolean kallsyms_is_stale(const Kallsyms *table, const char *modules);

/* The strings are the table's, and `module` is "" for the kernel itself. */
gboolean kallsyms_find(const Kallsyms *table, guint64 address, KernelName *name);
