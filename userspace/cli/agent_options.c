#include "cli/agent_options.h"

#include <string.h>

#include "base/error.h"
#include "base/units.h"
#include "cli/agent_config.h"
#include "serve/listener.h"

#define DEFAULT_HZ 19
#define DEFAULT_ADDRESS "127.0.0.1:7717"
#define MIN_RETENTION (60 * SECOND)
#define MIN_DISK 1000000
#define MIN_MEMORY 32000000
/* Each CPU has a ring of process events, room to build a sample, and a share of the other maps. */
#define DEFAULT_MEMORY (64 << 20)
#define CPUS_IN_DEFAULT 8
#define MEMORY_PER_CPU (320 << 10)
#define MAX_LABELS 16
#define MAX_LABEL_BYTES 1024

static GOptionEntry *new_entries(AgentOptions *options)
{
	const GOptionEntry entries[] = {
		{"config", 0, 0, G_OPTION_ARG_FILENAME, &options->config,
		 "Read settings from an INI file whose keys are these flags", "FILE"},
		{"cgroup", 0, 0, G_OPTION_ARG_FILENAME, &options->cgroup,
		 "Sample this cgroup, not the whole host", "PATH"},
		{"include", 0, 0, G_OPTION_ARG_STRING_ARRAY, &options->include_flags,
		 "Sample only processes that match one such rule", "K=V"},
		{"exclude", 0, 0, G_OPTION_ARG_STRING_ARRAY, &options->exclude_flags,
		 "Leave out processes that match any such rule", "K=V"},
		{"label", 0, 0, G_OPTION_ARG_STRING_ARRAY, &options->label_flags,
		 "Add a label to every sample", "K=V"},
		{"data-dir", 0, 0, G_OPTION_ARG_FILENAME, &options->data_dir,
		 "Keep history here (" STORE_DEFAULT_DIRECTORY ")", "DIR"},
		{"retention", 0, 0, G_OPTION_ARG_STRING, &options->retention,
		 "Delete history older than this (7d)", "TIME"},
		{"max-disk", 0, 0, G_OPTION_ARG_STRING, &options->max_disk,
		 "Delete the oldest history beyond this size (1GB)", "SIZE"},
		{"max-memory", 0, 0, G_OPTION_ARG_STRING, &options->max_memory,
		 "Drop cold rules and names to stay within this (64MiB, more beyond 8 CPUs)",
		 "SIZE"},
		{"listen", 0, 0, G_OPTION_ARG_STRING, &options->listen,
		 "Serve HTTP here (" DEFAULT_ADDRESS "), or \"none\"", "ADDR"},
		{"token-file", 0, 0, G_OPTION_ARG_FILENAME, &options->token_file,
		 "Take the token from this file, not from DATA_DIR/token", "FILE"},
		{"no-auth", 0, 0, G_OPTION_ARG_NONE, &options->no_auth, "Ask for no token", NULL},
		{"allow-host", 0, 0, G_OPTION_ARG_STRING_ARRAY, &options->allowed_hosts,
		 "With --no-auth, also answer under this host name", "NAME"},
		{"tls-cert", 0, 0, G_OPTION_ARG_FILENAME, &options->tls_cert,
		 "Serve HTTPS with this PEM certificate chain", "FILE"},
		{"tls-key", 0, 0, G_OPTION_ARG_FILENAME, &options->tls_key,
		 "The certificate's PEM key", "FILE"},
		G_OPTION_ENTRY_NULL,
	};

	return g_memdup2(entries, sizeof(entries));
}

static Options new_syntax(AgentOptions *options)
{
	return (Options){
		.summary = "Profile all the time: keep history, serve it over HTTP and push it.",
		.examples =
			"Examples:\n"
			"  sudo smolder agent\n"
			"  sudo smolder agent --label region=eu --exclude namespace=kube-system\n"
			"  sudo smolder agent --push pyroscope=http://pyroscope:4040\n",
		.entries = {sampling_options_entries(&options->sampling_flags),
			    new_entries(options), push_options_entries(&options->push_flags)},
	};
}

static void syntax_clear(Options *syntax)
{
	for (guint i = 0; i < OPTIONS_MAX_LISTS; i++)
		g_free((void *)syntax->entries[i]);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, syntax_clear)

static gboolean check_label(const char *text, const char *key, const char *value, GError **error)
{
	if (!g_regex_match_simple("^(?!__)[A-Za-z_][A-Za-z0-9_]{0,63}$", key,
				  G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0) ||
	    !*value || strlen(value) > MAX_LABEL_BYTES)
		return error_usage(error,
				   "--label \"%s\" is not KEY=VALUE, with a key of letters, digits "
				   "and _ and a value of 1 to %d bytes",
				   text, MAX_LABEL_BYTES);
	if (label_is_reserved(key))
		return error_usage(
			error, "--label cannot set \"%s\", which each sample has its own of", key);
	return TRUE;
}

static void set_label(GPtrArray *labels, const char *key, const char *value)
{
	for (guint i = 0; i < labels->len; i += 2) {
		if (g_str_equal(labels->pdata[i], key)) {
			g_free(labels->pdata[i + 1]);
			labels->pdata[i + 1] = g_strdup(value);
			return;
		}
	}
	g_ptr_array_add(labels, g_strdup(key));
	g_ptr_array_add(labels, g_strdup(value));
}

static gboolean resolve_labels(AgentOptions *options, GError **error)
{
	options->labels = g_ptr_array_new_with_free_func(g_free);
	set_label(options->labels, "host", g_get_host_name());
	for (char **text = options->label_flags; text && *text; text++) {
		g_auto(GStrv) parts = g_strsplit(*text, "=", 2);
		const char *key = parts[0] ? g_strstrip(parts[0]) : "";
		const char *value = parts[0] && parts[1] ? g_strstrip(parts[1]) : "";

		if (!check_label(*text, key, value, error))
			return FALSE;
		set_label(options->labels, key, value);
	}
	g_ptr_array_add(options->labels, NULL);
	options->collector.labels = (char **)options->labels->pdata;
	options->host = options->labels->pdata[1];
	return options->labels->len / 2 <= MAX_LABELS + 1 ||
	       error_usage(error, "--label is given more than %d keys", MAX_LABELS);
}

static gboolean resolve_size(const char *flag, const char *text, guint64 least, guint64 *bytes,
			     GError **error)
{
	if (text && !size_parse(text, bytes, error)) {
		g_prefix_error(error, "%s: ", flag);
		return FALSE;
	}
	return !text || *bytes >= least ||
	       error_usage(error, "%s must be at least %uMB, not \"%s\"; a bare number is bytes",
			   flag, (guint)(least / 1000000), text);
}

static gboolean resolve_store(AgentOptions *options, GError **error)
{
	StoreConfig *store = &options->store;

	store->directory = options->data_dir ?: STORE_DEFAULT_DIRECTORY;
	store->max_age = STORE_DEFAULT_AGE;
	store->max_bytes = STORE_DEFAULT_BYTES;
	if (options->retention && !retention_parse(options->retention, &store->max_age, error)) {
		g_prefix_error(error, "--retention: ");
		return FALSE;
	}
	if (store->max_age < MIN_RETENTION)
		return error_usage(error, "--retention must be at least 1m, not \"%s\"",
				   options->retention);
	return resolve_size("--max-disk", options->max_disk, MIN_DISK, &store->max_bytes, error);
}

static gsize default_memory(void)
{
	return DEFAULT_MEMORY +
	       MAX(sysconf(_SC_NPROCESSORS_CONF) - CPUS_IN_DEFAULT, 0) * MEMORY_PER_CPU;
}

/* With the copy that each destination holds, at two thirds the size: a quarter of the budget. */
static gsize dictionary_bytes(const AgentOptions *options)
{
	gsize wanted = sysconf(_SC_NPROCESSORS_CONF) * STORE_DICTIONARY_BYTES_PER_CPU;
	gsize room =
		options->collector.max_memory / 4 * 3 / (3 + 2 * options->push.destinations->len);

	return MIN(MAX(wanted, STORE_DEFAULT_DICTIONARY_BYTES), room);
}

/* Each value by itself. */
static gboolean resolve(AgentOptions *options, GError **error)
{
	CollectorConfig *collector = &options->collector;
	guint64 memory = 0;

	if (!sampling_options_resolve(&options->sampling_flags, DEFAULT_HZ, &collector->sampling,
				      error) ||
	    !push_options_resolve(&options->push_flags, &options->push, error) ||
	    !resolve_store(options, error) || !resolve_labels(options, error) ||
	    !resolve_size("--max-memory", options->max_memory, MIN_MEMORY, &memory, error))
		return FALSE;
	options->rules = process_rules_new(options->include_flags, options->exclude_flags, error);
	if (!options->rules)
		return FALSE;
	collector->target.kind = options->cgroup ? TARGET_CGROUP : TARGET_HOST;
	collector->target.cgroup = options->cgroup;
	collector->use = COLLECTOR_CONTINUOUS;
	collector->max_memory = memory ?: default_memory();
	options->store.dictionary_bytes = dictionary_bytes(options);
	options->push.data_dir = options->store.directory;
	if (g_strcmp0(options->listen, "none"))
		options->address = options->listen ?: DEFAULT_ADDRESS;
	return !options->address || listener_check_address(options->address, error);
}

static gboolean parse_words(AgentOptions *options, char **words, GError **error)
{
	g_auto(Options) syntax = new_syntax(options);

	return options_parse(&syntax, words, error);
}

static gboolean check_word(char *word, GError **error)
{
	g_auto(AgentOptions) scratch = {0};

	return parse_words(&scratch, (char *[]){"agent", word, NULL}, error) &&
	       resolve(&scratch, error);
}

/* The file's words go first, so that a flag replaces a single value and adds to a list. */
static gboolean parse_with_config(AgentOptions *options, char **argv, GError **error)
{
	g_auto(Options) syntax = new_syntax(options);
	g_auto(GStrv) settings = config_read(&syntax, options->config, check_word, error);
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

	if (!settings)
		return FALSE;
	g_strv_builder_add(builder, argv[0]);
	g_strv_builder_addv(builder, (const char **)settings);
	g_strv_builder_addv(builder, (const char **)argv + 1);

	g_auto(GStrv) words = g_strv_builder_end(builder);

	agent_options_clear(options);
	return parse_words(options, words, error);
}

gboolean agent_options_parse(AgentOptions *options, char **argv, GError **error)
{
	if (!parse_words(options, argv, error) ||
	    (options->config && !parse_with_config(options, argv, error)) ||
	    !resolve(options, error) ||
	    !process_rules_check_keys(options->rules, options->collector.labels, error))
		return FALSE;
	if (!options->tls_cert != !options->tls_key)
		return error_usage(error, "--tls-cert and --tls-key go together");
	if (options->no_auth && options->token_file)
		return error_usage(error, "--no-auth and --token-file contradict each other");
	return TRUE;
}

void agent_options_clear(AgentOptions *options)
{
	char *texts[] = {options->config,    options->cgroup,	  options->data_dir,
			 options->retention, options->max_disk,	  options->max_memory,
			 options->listen,    options->token_file, options->tls_cert,
			 options->tls_key};

	for (gsize i = 0; i < G_N_ELEMENTS(texts); i++)
		g_free(texts[i]);
	sampling_options_clear(&options->sampling_flags);
	push_options_clear(&options->push_flags);
	g_strfreev(options->allowed_hosts);
	g_strfreev(options->label_flags);
	g_strfreev(options->include_flags);
	g_strfreev(options->exclude_flags);
	g_clear_pointer(&options->labels, g_ptr_array_unref);
	process_rules_free(options->rules);
	*options = (AgentOptions){0};
}
