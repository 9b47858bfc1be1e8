/* Query parameters that several routes take. Failures are usage errors that name the parameter. */
#pragma once

#include "profile/matcher.h"
#include "serve/http.h"

/* Each of these leaves its result as it is if the parameter is absent. */
gboolean parameter_number(const Exchange *exchange, const char *name, guint least, guint most,
			  guint *number, GError **error);
gboolean parameter_zone(const Exchange *exchange, GTimeZone **zone, GError **error);

/* Every `match`, and `event`. */
Matchers *parameter_matchers(const Exchange *exchange, GError **error);
