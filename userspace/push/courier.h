/* The thread that carries one destination's windows from the store, in order. */
#pragma once

#include "push/client.h"

typedef struct Courier Courier;

/* Borrows its arguments. */
Courier *courier_start(const PushConfig *config, const Libcurl *curl,
		       const Destination *destination, GError **error);

/* From now on it waits for nothing but answers, and gives up at the first failure. */
void courier_hurry(Courier *courier);
/* Lets it work until `deadline`, on g_get_monotonic_time(), and then breaks off its request. */
void courier_cancel(Courier *courier, gint64 deadline);
/* Call both of the above first. */
void courier_free(Courier *courier);

void courier_wake(Courier *courier);
PushStatus courier_status(Courier *courier);
