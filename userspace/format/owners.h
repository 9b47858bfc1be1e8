/*
 * Whose self time a sample is. Every table follows this one rule, so that it names the user's code.
 *
 * - Time in a runtime's own binary (FRAME_RUNTIME) belongs to the script function, or the
 * extension, that it was working for. With no script on the stack, as in a collector's thread, it
 * stays.
 * - A wait belongs to the program's frame that blocked: the innermost that is not in the kernel, a
 *   runtime or a standard library. So does any other event that always happens in the same place,
 *   such as a tracepoint or an allocation.
 * - All else belongs to its leaf.
 */
#pragma once

#include "format/call_tree.h"

/* A new array: for each node, the node (itself or an ancestor) that owns the samples ending there.
 */
guint32 *call_tree_owners(const CallTree *tree, const Event *event);
