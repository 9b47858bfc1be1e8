/* The thread that carries one destination's windows from the store, in order. */
#pragma once

#include "push/client.h"

typedef struct Sender Sender;

/* Borrows its arguments. */
Sender *sender_start(const PushConfig *config, const Libcurl *curl, const Destination *destination,
		     GError **error);

/* From now on it waits for nothing but answers, and gives up at the first failure. */
void sender_hurry(Sender *sender);
/* Lets it work until `deadline`, on g_get_monotonic_time(), and then breaks off its request. */
void sender_cancel(Sender *sender, gint64 deadline);
/* Call both of the above first. */
void sender_free(Sender *sender);

void sender_wake(Sender *sender);
PushStatus sender_status(Sender *sender);
