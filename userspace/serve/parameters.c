#include "serve/parameters.h"

#include "base/error.h"

gboolean parameter_number(const Exchange *exchange, const char *name, guint least, guint most,
			  guint *number, GError **error)
{
	const char *text = exchange_parameter(exchange, name);
	guint64 value = *number;

	if (text && !g_ascii_string_to_unsigned(text, 10, least, most, &value, NULL))
		return error_usage(error, "%s must be a whole number from %u to %u, not \"%s\"",
				   name, least, most, text);
	*number = value;
	return TRUE;
}

gboolean parameter_zone(const Exchange *exchange, GTimeZone **zone, GError **error)
{
	const char *name = exchange_parameter(exchange, "zone");

	if (!name)
		return TRUE;
	/* GLib would also take the path of any file, and POSIX's forms, in which UTC+2 is west. */
	if (g_regex_match_simple(
		    "^([-+][\\d:]+|[A-Za-z_-]+|[A-Z]ST\\d[A-Z]DT|[A-Za-z]+(/[\\w+-]+)+)$", name,
		    G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0))
		*zone = g_time_zone_new_identifier(name);
	return *zone || error_usage(error,
				    "this host knows no zone \"%s\"; give a name such as "
				    "Europe/Paris, or an offset such as +01:00",
				    name);
}

Matchers *parameter_matchers(const Exchange *exchange, GError **error)
{
	g_auto(GStrv) texts = exchange_parameters(exchange, "match");
	g_autoptr(Matchers) matchers = matchers_parse(texts, error);
	const char *event = exchange_parameter(exchange, "event");
	g_autofree char *of_event = g_strconcat("event=", event, NULL);

	if (!matchers || (event && !matchers_add(matchers, of_event, error)))
		return NULL;
	return g_steal_pointer(&matchers);
}
