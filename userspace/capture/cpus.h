/* The host's CPUs. */
#pragma once

#include <glib.h>

/* The numbers, as ints, in one of the kernel's lists: "online", "present" or "possible". */
GArray *cpus_list(const char *which);

/* The numbers in a list such as "0-3,8". */
GArray *cpus_parse(const char *text);

/* A value that changes when a CPU goes off or comes on, even if it is back by now. 0 if unknown. */
guint64 cpus_signature(void);
