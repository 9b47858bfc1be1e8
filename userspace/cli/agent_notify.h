/* Telling systemd that the agent is ready, alive and stopping, as sd_notify(3) describes. */
#pragma once

#include <event2/event.h>

typedef struct Notifier Notifier;

/* Says READY, and feeds the watchdog for as long as the loop turns. NULL if nobody listens. */
Notifier *notifier_new(struct event_base *base);
/* Says STOPPING. */
void notifier_free(Notifier *notifier);
