/* The kernel's symbols from /proc/kallsyms, for kernels that cannot be asked for one at a time. */
#pragma once

#include "object/kernel_names.h"

typedef struct KernelTable KernelTable;

/* The paths are those of /proc/kallsyms and /proc/modules. NULL if the addresses are hidden. */
KernelTable *kernel_table_read(const char *symbols, const char *modules);
void kernel_table_free(KernelTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KernelTable, kernel_table_free)

/* TRUE if modules have been loaded or unloaded since the table was read. */
gboolean kernel_table_is_stale(const KernelTable *table, const char *modules);

/* The strings are the table's, and `module` is "" for the kernel itself. */
gboolean kernel_table_find(const KernelTable *table, guint64 address, KernelName *name);
