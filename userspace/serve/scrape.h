/* /debug/pprof/profile: the next so many seconds, as Go serves them. */
#pragma once

#include "agent/live.h"
#include "serve/http.h"

typedef struct Scrapes Scrapes;

Scrapes *scrapes_new(struct event_base *base, Live *live, GError **error);
/* Their exchanges must be gone already. */
void scrapes_free(Scrapes *scrapes);

void scrapes_serve(Scrapes *scrapes, Exchange *exchange);

/* What those with `hz` hold. They have a limit of their own. */
gsize scrapes_boosted_bytes(const Scrapes *scrapes);
