/* How much more memory this process can take before the kernel ends something. */
#pragma once

#include <glib.h>

/* In bytes: the least of what the host has available and what each cgroup above us has left. */
guint64 headroom_read(void);
