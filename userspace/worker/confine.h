/* Takes from a worker all that its role does not need. */
#pragma once

#include <sys/types.h>

#include "worker/protocol.h"

/*
 * A reader is left with no capability, no user that owns anything, a cap on memory, and no system
 * call that opens, creates or reaches anything. Any worker dies with `parent`. If confinement
 * fails, or memory runs out later, or a mapped file shrinks, the worker says so on its socket and
 * exits. A `cap` other than 0 lowers the role's own. `meter` is /proc/self/statm.
 */
void confine(Role role, gsize cap, int meter, pid_t parent);

/*
 * Anyone can run the worker verb and talk to the opener. So what a file capability or a set-id bit
 * on our binary has given is taken back.
 */
gboolean renounce_file_privileges(void);

/* In bytes. */
typedef struct {
	gsize mapped; /* resident pages of files */
	gsize own;    /* other resident pages */
	gsize data;   /* what the cap applies to */
} MemoryUse;

MemoryUse memory_use(int meter);
