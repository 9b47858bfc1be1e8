#include "serve/server.h"

#include <string.h>

#include "serve/access.h"
#include "serve/api.h"
#include "serve/metrics.h"
#include "serve/page.h"
#include "serve/scrape.h"

struct Server {
	ServerConfig config;
	Http *http;
	Api *api;
	Scrapes *scrapes;
	Metrics metrics;
};

/* Anyone may ask, so the answer gives no detail. A restart cures neither a disk nor a limit. */
static void serve_health(Server *server, Exchange *exchange)
{
	Health health = live_health(server->config.live);

	if (health.sampling)
		exchange_say(exchange, 503, "failing: nothing can be sampled");
	else if (health.out_of_descriptors)
		exchange_say(exchange, 200, "degraded: out of file descriptors");
	else if (*health.store.problem)
		exchange_say(exchange, 200, "degraded: history cannot be written");
	else if (health.over_budget)
		exchange_say(exchange, 200, "degraded: over the memory budget");
	else
		exchange_say(exchange, 200, "ok");
}

static void ask_for_token(Exchange *exchange, gboolean is_page)
{
	exchange_add_header(exchange, "WWW-Authenticate", "Bearer realm=\"smolder\"");
	if (is_page) {
		page_serve(exchange, 401);
		return;
	}
	/* This makes a browser prompt for a password, which the page does better itself. */
	if (!exchange_header(exchange, "X-Requested-With"))
		exchange_add_header(exchange, "WWW-Authenticate", "Basic realm=\"smolder\"");
	exchange_say(exchange, 401,
		     "give the agent's token as a bearer token or as a basic-auth password");
}

/* Answers those whom it refuses. */
static gboolean admit(const Server *server, Exchange *exchange, gboolean is_page)
{
	const ServerConfig *config = &server->config;

	if (config->token &&
	    !access_has_token(config->token, exchange_header(exchange, "Authorization")))
		ask_for_token(exchange, is_page);
	else if (!config->token &&
		 !access_knows_host(config->allowed_hosts, exchange_header(exchange, "Host")))
		exchange_say(exchange, 403,
			     "with --no-auth, the name in the Host header needs --allow-host");
	else if (!is_page && !g_strcmp0(exchange_header(exchange, "Sec-Fetch-Site"), "cross-site"))
		exchange_say(exchange, 403, "other sites' pages may not start queries");
	else
		return TRUE;
	return FALSE;
}

static void serve_metrics(Server *server, Exchange *exchange)
{
	g_autoptr(GBytes) body = metrics_render(&server->metrics);

	exchange_reply(exchange, 200, METRICS_TYPE, body);
}

static void route(void *context, Exchange *exchange)
{
	Server *server = context;
	const char *path = exchange_path(exchange);
	gboolean is_page = g_str_equal(path, "/"), is_health = g_str_equal(path, "/healthz");

	if (!is_health && !admit(server, exchange, is_page))
		return;
	if (!exchange_only_reads(exchange)) {
		exchange_add_header(exchange, "Allow", "GET, HEAD");
		exchange_say(exchange, 405, "only GET and HEAD are served");
	} else if (is_health) {
		serve_health(server, exchange);
	} else if (is_page) {
		page_serve(exchange, 200);
	} else if (g_str_equal(path, "/metrics")) {
		serve_metrics(server, exchange);
	} else if (g_str_equal(path, "/debug/pprof/profile")) {
		scrapes_serve(server->scrapes, exchange);
	} else if (!g_str_has_prefix(path, API_PREFIX) ||
		   !api_serve(server->api, path + strlen(API_PREFIX), exchange)) {
		exchange_say(exchange, 404,
			     "not found; there are /, /metrics, /debug/pprof/profile, /healthz and "
			     "/api/v1/{status,time,labels,oom-kills,timeline,profile}");
	}
}

static gsize held_by_requests(void *context)
{
	const Server *server = context;

	return http_unread_bytes(server->http) + scrapes_boosted_bytes(server->scrapes);
}

Server *server_new(struct event_base *base, const ServerConfig *config, GError **error)
{
	g_autoptr(Server) server = g_new0(Server, 1);

	server->config = *config;
	server->api = api_new(base, config->live, config->host, error);
	server->scrapes = server->api ? scrapes_new(base, config->live, error) : NULL;
	if (!server->scrapes)
		return NULL;
	server->http = http_new(base, config->socket, config->tls, route, server);
	budget_excuse(live_budget(config->live), held_by_requests, server);
	server->metrics =
		(Metrics){config->live, config->pusher, server->http, live_now(config->live), {0}};
	return g_steal_pointer(&server);
}

void server_free(Server *server)
{
	if (!server)
		return;
	budget_excuse(live_budget(server->config.live), NULL, NULL);
	http_free(server->http);
	scrapes_free(server->scrapes);
	api_free(server->api);
	g_free(server);
}
