/*
 * The agent's page, as one document that holds no data. So it can be the body of a 401 too: its
 * script takes the token from the link's fragment, which no server or proxy ever sees, and keeps it
 * in the origin's storage. A cookie would also be sent to every other port of the host.
 */
#pragma once

#include "serve/http.h"

void page_serve(Exchange *exchange, guint status);
