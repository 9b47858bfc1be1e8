/* /api/v1/, which docs/api.md describes. */
#pragma once

#include "agent/live.h"
#include "serve/http.h"

#define API_PREFIX "/api/v1/"

typedef struct Api Api;

/* `host` is borrowed. */
Api *api_new(struct event_base *base, Live *live, const char *host, GError **error);
/* Its exchanges must be gone already. */
void api_free(Api *api);

/* `route` follows the prefix. FALSE, with nothing answered, if there is no such route. */
gboolean api_serve(Api *api, const char *route, Exchange *exchange);
