/*
 * The kernel's table of processes, which is a cache: it holds those that were sampled lately and,
 * of a process with many mappings, the ones that its stacks pass through.
 */
#pragma once

#include "collector/jit_frames.h"
#include "process/process.h"

typedef struct KernelTable KernelTable;

KernelTable *kernel_table_new(Capture *capture);
/* Forgets the processes, which may then outlive it. */
void kernel_table_free(KernelTable *table);

/* Says that a walk has passed through this mapping. */
void kernel_table_note(Process *process, const Mapping *mapping);

/*
 * Gives the kernel what is known of a running process, whose events have been applied up to
 * `synced`, if that differs from what it has. Of an excluded one, it then drops the samples.
 */
void kernel_table_publish(KernelTable *table, Process *process, guint64 synced);
void kernel_table_withdraw(KernelTable *table, Process *process);

/* Keeps a process from being the next to make room. FALSE if the kernel does not have it. */
gboolean kernel_table_touch(KernelTable *table, Process *process);

guint kernel_table_length(const KernelTable *table);
guint64 kernel_table_evictions(const KernelTable *table);
