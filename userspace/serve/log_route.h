/* /api/v1/log: what a pasted line of a log means. */
#pragma once

#include "serve/http.h"

void log_route_serve(Exchange *exchange, gint64 now);
