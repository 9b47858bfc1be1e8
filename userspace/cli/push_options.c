#include "cli/push_options.h"

#include "cli/cli.h"
#include "push/credentials.h"

GOptionEntry *push_options_entries(PushOptions *options)
{
	const GOptionEntry entries[] = {
		{"push", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->specs,
		 "Send profiles to pyroscope, parca or otlp. Settings follow the URL, as "
		 "in ,tenant=NAME,token-file=FILE",
		 "KIND=URL"},
		G_OPTION_ENTRY_NULL,
	};

	return g_memdup2(entries, sizeof(entries));
}

void push_options_clear(PushOptions *options)
{
	g_clear_pointer(&options->specs, g_strfreev);
	g_clear_pointer(&options->destinations, g_ptr_array_unref);
}

gboolean push_options_resolve(PushOptions *options, PushConfig *config, GError **error)
{
	g_clear_pointer(&options->destinations, g_ptr_array_unref);
	options->destinations = destinations_parse(options->specs, error);
	if (!options->destinations)
		return FALSE;
	/* A wrong path should stop the agent now, while someone is watching. */
	for (guint i = 0; i < options->destinations->len; i++) {
		const Destination *destination = options->destinations->pdata[i];
		g_autoptr(Credentials) credentials = credentials_read(destination, error);

		if (!credentials) {
			g_prefix_error(error, "push to %s: ", destination->name);
			return FALSE;
		}
	}
	config->destinations = options->destinations;
	config->say = cli_say;
	return TRUE;
}
