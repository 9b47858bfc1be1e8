/* What sampling needs of the scheduler and of the process's limits. Each is had only if allowed. */
#pragma once

/* Call it before giving up capabilities. */
void resources_raise_limits(void);

/*
 * For a thread that needs little CPU, but on a saturated host must get it before the ring fills or
 * a process exits. What it starts does not inherit this, and a user's own `nice` stands.
 */
void resources_raise_priority(void);
