/*
 * Takes walkers out of the BPF object. The verifier skips code that a constant switches off, but
 * its other passes cost time for every instruction, and the walkers are most of them.
 */
#pragma once

#include <glib.h>

/*
 * A new copy of our own object, in which a call of a walker that is not among `walkers` leads to
 * absent_walker(). libbpf loads only the functions that calls lead to.
 */
void *pruning_copy(const void *object, gsize size, guint32 walkers);
