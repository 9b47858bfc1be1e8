/* The agent's settings, from its flags and its configuration file. */
#pragma once

#include "cli/agent_rules.h"
#include "cli/push_options.h"
#include "cli/sampling_options.h"
#include "store/store.h"

typedef struct {
	/* As given, or NULL. */
	SamplingOptions sampling_flags;
	PushOptions push_flags;
	char *config, *cgroup, *data_dir, *retention, *max_disk, *max_memory;
	char *listen, *token_file, *tls_cert, *tls_key;
	gboolean no_auth;
	char **allowed_hosts, **label_flags, **include_flags, **exclude_flags;

	/* What they come to. The collector's and the store's callbacks are left unset. */
	CollectorConfig collector;
	StoreConfig store;
	PushConfig push;
	const char *address; /* NULL for no HTTP */
	const char *host;
	GPtrArray *labels; /* keys and values in turn, and NULL */
	ProcessRules *rules;
} AgentOptions;

/* Start from zeroes, and clear it whether or not this fails. */
gboolean agent_options_parse(AgentOptions *options, char **argv, GError **error);
void agent_options_clear(AgentOptions *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(AgentOptions, agent_options_clear)
