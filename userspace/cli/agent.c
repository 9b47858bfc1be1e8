/* `smolder agent`: puts the collector, the store, the server and push on one event loop. */
#include <malloc.h>
#include <signal.h>
#include <sys/eventfd.h>

#include "base/code_pages.h"
#include "base/error.h"
#include "base/resources.h"
#include "base/units.h"
#include "cli/agent_notify.h"
#include "cli/agent_options.h"
#include "cli/agent_privileges.h"
#include "cli/cli.h"
#include "labels/namespace.h"
#include "serve/access.h"
#include "serve/listener.h"
#include "serve/server.h"
#include "store/folder.h"

#define TOKEN_NAME "token"

typedef struct {
	AgentOptions *options;
	struct event_base *base;
	GPtrArray *events;
	Listener listener;
	Tls *tls;
	char *token, *token_path;
	Live *live;
	Store *store;
	Pusher *pusher;
	Server *server;
	Notifier *notifier;
} Agent;

static void say_notice(void *context G_GNUC_UNUSED, const char *message)
{
	cli_say("%s", message);
}

static gboolean exclude(void *rules, char **labels)
{
	return process_rules_exclude(rules, labels);
}

static gboolean admit(void *rules, char **labels)
{
	return process_rules_admit(rules, labels);
}

static void on_signal(evutil_socket_t number G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *base)
{
	event_base_loopbreak(base);
}

static void on_stored(evutil_socket_t fd, short what G_GNUC_UNUSED, void *pusher)
{
	eventfd_t count;

	eventfd_read(fd, &count);
	pusher_wake(pusher);
}

static void watch(Agent *agent, int source, short kind, event_callback_fn callback, void *context)
{
	struct event *event = event_new(agent->base, source, kind | EV_PERSIST, callback, context);

	event_add(event, NULL);
	g_ptr_array_add(agent->events, event);
}

/*
 * Before 2.76, GLib keeps freed tree and list nodes for itself, and they pin the heap after a burst
 * of mappings. That can only be turned off before GLib's own constructor has run.
 */
static void use_malloc_for_slices(void)
{
	G_GNUC_BEGIN_IGNORE_DEPRECATIONS
	g_slice_set_config(G_SLICE_CONFIG_ALWAYS_MALLOC, TRUE);
	G_GNUC_END_IGNORE_DEPRECATIONS
}
__attribute__((used, section(".preinit_array"))) static void (*const before_libraries)(void) =
	use_malloc_for_slices;

static gboolean prepare_process(Agent *agent, GError **error)
{
	struct sigaction hangup;

	/*
	 * Left alone, glibc raises both thresholds after the first large query, and from then on
	 * keeps what such queries free.
	 */
	mallopt(M_MMAP_THRESHOLD, 256 << 10);
	mallopt(M_TRIM_THRESHOLD, 256 << 10);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);

	agent->base = event_base_new();
	if (!agent->base)
		return error_failed(error, "cannot make an event loop");
	watch(agent, SIGTERM, EV_SIGNAL, on_signal, agent->base);
	watch(agent, SIGINT, EV_SIGNAL, on_signal, agent->base);
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		watch(agent, SIGHUP, EV_SIGNAL, on_signal, agent->base);
	return TRUE;
}

static gboolean prepare_http(Agent *agent, GError **error)
{
	const AgentOptions *options = agent->options;

	if (!options->address)
		return TRUE;
	if (options->token_file) {
		agent->token_path = g_strdup(options->token_file);
		agent->token = token_read(agent->token_path, error);
		if (!agent->token)
			return FALSE;
	}
	if (options->tls_cert) {
		agent->tls = tls_new(options->tls_cert, options->tls_key, error);
		if (!agent->tls)
			return FALSE;
	}
	return listener_open(&agent->listener, options->address, error);
}

static gboolean see_all_cgroups(const ProcessRules *rules, GError **error)
{
	g_autoptr(GError) cause = NULL;

	if (cgroup_namespace_leave(&cause))
		return TRUE;
	if (process_rules_need_cgroups(rules))
		return error_failed(error, "--include and --exclude would miss processes: %s",
				    cause->message);
	cli_say("warning: some labels will be wrong or missing: %s", cause->message);
	return TRUE;
}

static gboolean start_sampling(Agent *agent, GError **error)
{
	AgentOptions *options = agent->options;

	if (!see_all_cgroups(options->rules, error))
		return FALSE;
	options->collector.notice = options->store.notice = say_notice;
	options->collector.context = options->rules;
	if (!process_rules_are_empty(options->rules))
		options->collector.admit = admit;
	options->collector.exclude = exclude;
	options->collector.admit_needs_cgroups = process_rules_need_cgroups(options->rules);
	/* In another user's folder this takes a capability. store_open() reports any failure. */
	g_mkdir_with_parents(options->store.directory, 0700);
	resources_raise_limits();
	resources_raise_priority();
	/* Capabilities belong to a thread, so this comes before any other is started. */
	if (!privileges_drop(&options->collector.sampling, error))
		return FALSE;
	agent->live = live_new(&options->collector, error);
	if (!agent->live)
		return FALSE;
	agent->store = store_open(&options->store, error);
	if (!agent->store)
		return FALSE;
	live_attach(agent->live, agent->base, agent->store);
	return TRUE;
}

static gboolean start_pushing(Agent *agent, GError **error)
{
	if (!pusher_start(&agent->options->push, &agent->pusher, error))
		return FALSE;
	if (!agent->pusher)
		return TRUE;

	int stored = store_watch(agent->store, error);

	if (stored >= 0)
		watch(agent, stored, EV_READ, on_stored, agent->pusher);
	return stored >= 0;
}

static gboolean use_own_token(Agent *agent, GError **error)
{
	g_autoptr(GError) unsaved = NULL;

	agent->token_path = g_build_filename(store_directory(agent->store), TOKEN_NAME, NULL);
	if (g_file_test(agent->token_path, G_FILE_TEST_EXISTS)) {
		agent->token = token_read(agent->token_path, error);
		return agent->token != NULL;
	}
	agent->token = token_generate();
	/* A full disk must neither stop sampling nor open the door. */
	if (!folder_save(store_directory(agent->store), TOKEN_NAME, agent->token, &unsaved))
		cli_say("cannot save the token, so only this run knows it: %s", unsaved->message);
	return TRUE;
}

static gboolean start_serving(Agent *agent, GError **error)
{
	const AgentOptions *options = agent->options;

	if (!options->address)
		return TRUE;
	if (!options->no_auth && !agent->token && !use_own_token(agent, error))
		return FALSE;

	ServerConfig config = {agent->listener.fd,     agent->tls,    agent->token,
			       options->allowed_hosts, options->host, agent->live,
			       agent->pusher};

	agent->server = server_new(agent->base, &config, error);
	return agent->server != NULL;
}

/* A container's terminal is copied into its log. */
static gboolean speaks_to_a_person(void)
{
	return isatty(STDERR_FILENO) && !g_getenv("KUBERNETES_SERVICE_HOST") &&
	       !g_getenv("container") && !g_file_test("/.dockerenv", G_FILE_TEST_EXISTS);
}

static void announce(const Agent *agent)
{
	const AgentOptions *options = agent->options;
	g_autofree char *age = duration_format(options->store.max_age);
	g_autofree char *size = size_format(options->store.max_bytes);

	cli_say("sampling %s; keeping up to %s or %s in %s", options->cgroup ?: "the whole host",
		age, size, options->store.directory);
	if (!agent->server)
		return;

	g_autofree char *url = g_strdup_printf("%s://%s/", agent->tls ? "https" : "http",
					       agent->listener.authority);

	if (!agent->listener.loopback && !agent->token)
		cli_say("warning: with --no-auth, anyone who can reach this host can read its profiles");
	else if (!agent->listener.loopback && !agent->tls)
		cli_say("warning: without --tls-cert, the token crosses the network in the clear");
	if (!agent->token)
		cli_say("serving %s", url);
	else if (speaks_to_a_person())
		cli_say("serving %s#token=%s", url, agent->token);
	else
		cli_say("serving %s#token=TOKEN, with the TOKEN in %s", url, agent->token_path);
}

/* The last window must be on disk before push has its last chance. Returns whether it is. */
static gboolean stop(Agent *agent)
{
	notifier_free(agent->notifier);
	server_free(agent->server);
	listener_clear(&agent->listener);
	live_free(agent->live);

	gboolean saved = !agent->store || store_flush(agent->store);

	pusher_free(agent->pusher);
	g_ptr_array_unref(agent->events);
	store_close(agent->store);
	tls_free(agent->tls);
	g_free(agent->token);
	g_free(agent->token_path);
	g_clear_pointer(&agent->base, event_base_free);
	return saved;
}

int cli_agent(char **argv)
{
	g_auto(AgentOptions) options = {0};
	g_autoptr(GError) error = NULL;

	/* An arena for each thread would keep each one's peak. */
	mallopt(M_ARENA_MAX, 2);
	if (!agent_options_parse(&options, argv, &error))
		return cli_fail(error);

	Agent agent = {.options = &options,
		       .events = g_ptr_array_new_with_free_func((GDestroyNotify)event_free),
		       .listener.fd = -1};

	if (prepare_process(&agent, &error) && prepare_http(&agent, &error) &&
	    start_sampling(&agent, &error) && start_pushing(&agent, &error) &&
	    start_serving(&agent, &error)) {
		/* Loading the BPF program and starting the libraries leave much behind. */
		malloc_trim(0);
		code_pages_release();
		announce(&agent);
		agent.notifier = notifier_new(agent.base);
		if (event_base_dispatch(agent.base))
			(void)error_failed(&error, "the event loop failed");
	}
	if (!stop(&agent) && !error)
		(void)error_failed(&error, "the last samples could not be written to %s",
				   options.store.directory);
	return error ? cli_fail(error) : 0;
}
