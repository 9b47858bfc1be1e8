/* The host's CPUs. */
#pragma once

#include <glib.h>

/* The numbers, as ints, in one of the kernel's lists: "online", "present" or "possible". */
GArray *cpus_list(const char *which);

/* The numbers in a list such as "0-3,8". */
GArray *cpus_parse(const char *text);

typedef struct {
	int counter;	       /* the descriptor of the kernel's count of device events */
	guint64 device_events; /* how many the kernel had sent at the last look */
	guint64 signature;
} CpuWatch;

/* The caller closes its `counter`. */
CpuWatch cpus_watch(void);

/* Whether a CPU has gone off or come on since the last call, even if it is back by now. */
gboolean cpus_have_changed(CpuWatch *watch);
