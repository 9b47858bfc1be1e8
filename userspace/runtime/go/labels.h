/* A goroutine's pprof labels, as a sample's attributes. */
#pragma once

#include "process/process.h"
#include "runtime/stack.h"

/* The lengths are the true ones, and the bytes what a `go_label` holds. FALSE unless all is added.
 */
gboolean go_add_label(RuntimeStack *stack, const char *key, gsize key_length, const char *bytes,
		      gsize length);

/* Reads the set at `address`, within the same limits as the kernel's walker. */
void go_read_labels(const Process *process, guint minor, guint64 address, RuntimeStack *stack);
