#include "serve/http.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/http.h>
#include <event2/http_struct.h>
#include <event2/keyvalq_struct.h>
#include <event2/listener.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/error.h"
#include "base/fd.h"

#define MAX_CONNECTIONS 128
#define MAX_HEADER_BYTES 16384
#define MAX_BODY_BYTES 1024
/* Each is a deadline for the whole step, so that a trickle of bytes buys no time. */
static const struct timeval first_request_time = {10, 0}, next_request_time = {90, 0};
static const struct timeval hangup_check_time = {0, 500000}, accept_pause = {0, 250000};

#define HTTP_DROPS(X) \
	X(DROP_SLOW, "slow", "No whole request came in time") \
	X(DROP_CROWDED, "crowded", "Closed to make room for a newer one") \
	X(DROP_UNREAD, "unread", "Its answer was not read, and a newer one needed the memory")

enum {
	HTTP_DROPS(COUNTER_ID) DROP_COUNT
};

struct Http {
	struct evhttp *evhttp;
	struct evconnlistener *listener;
	struct event *knock, *resume;
	Tls *tls;
	HttpHandler handler;
	void *context;
	GQueue connections; /* of Exchange, the longest unused first */
	Fd spare; /* given up when descriptors run out, so that health can still be told */
	guint64 dropped[DROP_COUNT];
	guint64 responses[HTTP_STATUS_LIMIT];
};

/* A connection carries one request at a time, so one structure stands for both. */
struct Exchange {
	Http *http;
	struct bufferevent *stream;
	struct evhttp_connection *connection; /* NULL until adopt() */
	struct event *timer;
	gboolean used;
	gboolean is_in_pieces; /* the answer has begun, and has yet to be ended */
	gsize answer_size;     /* the memory that the last one holds until its end is sent */
	struct evhttp_request *request; /* NULL between requests */
	struct evkeyvalq parameters;
	void (*gone)(void *context);
	void (*sent)(void *context); /* while a piece is on its way */
	void *context;
};

static gboolean awaits_answer(const Exchange *exchange)
{
	return exchange->request && !exchange->is_in_pieces;
}

static void exchange_free(Exchange *exchange)
{
	Http *http = exchange->http;

	if (exchange->gone)
		exchange->gone(exchange->context);
	/* When a write fails, libevent leaves an unfinished answer's request to us. */
	if (exchange->is_in_pieces && !evhttp_request_get_connection(exchange->request))
		evhttp_request_free(exchange->request);
	g_queue_remove(&http->connections, exchange);
	evhttp_clear_headers(&exchange->parameters);
	event_free(exchange->timer);
	bufferevent_decref(exchange->stream);
	g_free(exchange);
	if (http->spare < 0)
		evtimer_add(http->resume, &accept_pause);
}

static void on_close(struct evhttp_connection *connection G_GNUC_UNUSED, void *exchange)
{
	exchange_free(exchange);
}

static void make_room(Http *http)
{
	for (GList *link = http->connections.head; link; link = link->next) {
		Exchange *oldest = link->data;

		if (oldest->connection && !awaits_answer(oldest)) {
			http->dropped[DROP_CROWDED]++;
			evhttp_connection_free(oldest->connection);
			return;
		}
	}
}

/* libevent 2.1 shows a new connection only as the argument that it gives its stream's callbacks. */
static void adopt(Exchange *exchange)
{
	void *connection;

	bufferevent_getcb(exchange->stream, NULL, NULL, NULL, &connection);
	if (!connection) {
		exchange_free(exchange);
		return;
	}
	if (exchange->http->connections.length > MAX_CONNECTIONS)
		make_room(exchange->http);
	exchange->connection = connection;
	evhttp_connection_set_closecb(connection, on_close, exchange);
	evtimer_add(exchange->timer, &first_request_time);
}

static void on_timer(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
	Exchange *exchange = data;
	struct pollfd peer = {bufferevent_getfd(exchange->stream), POLLRDHUP, 0};

	if (!exchange->connection) {
		adopt(exchange);
	} else if (awaits_answer(exchange) && poll(&peer, 1, 0) <= 0) {
		evtimer_add(exchange->timer, &hangup_check_time);
	} else {
		exchange->http->dropped[DROP_SLOW] += !exchange->used;
		evhttp_connection_free(exchange->connection);
	}
}

static struct bufferevent *on_accept(struct event_base *base, void *data)
{
	Http *http = data;
	Exchange *exchange = g_new0(Exchange, 1);

	exchange->stream = http->tls
				   ? bufferevent_openssl_socket_new(base, -1, tls_accept(http->tls),
								    BUFFEREVENT_SSL_ACCEPTING,
								    BEV_OPT_CLOSE_ON_FREE)
				   : bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
	/* Given no stream, libevent would go on without TLS. */
	if (!exchange->stream)
		g_error("out of memory for a connection");
	bufferevent_incref(exchange->stream);
	bufferevent_setwatermark(exchange->stream, EV_READ, 0, (gsize)4 * MAX_HEADER_BYTES);
	exchange->http = http;
	exchange->parameters.tqh_last = &exchange->parameters.tqh_first;
	exchange->timer = evtimer_new(base, on_timer, exchange);
	event_active(exchange->timer, EV_TIMEOUT, 0);
	g_queue_push_tail(&http->connections, exchange);
	return exchange->stream;
}

static void on_resume(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
	Http *http = data;

	if (http->spare < 0)
		http->spare = eventfd(0, EFD_CLOEXEC);
	evconnlistener_enable(http->listener);
	event_add(http->knock, NULL);
}

/* Without this, libevent logs each failure. on_knock() deals with the cause. */
static void on_accept_error(struct evconnlistener *listener G_GNUC_UNUSED,
			    void *evhttp G_GNUC_UNUSED)
{
}

/* Runs beside libevent's accept(), whose error callback has no room for a context of ours. */
static void on_knock(evutil_socket_t fd, short what G_GNUC_UNUSED, void *data)
{
	Http *http = data;
	g_auto(Fd) probe = eventfd(0, EFD_CLOEXEC);
	struct pollfd waiting = {fd, POLLIN, 0};

	if (probe >= 0 || poll(&waiting, 1, 0) <= 0)
		return;
	if (http->spare >= 0) {
		fd_close(&http->spare);
		return;
	}
	make_room(http);
	evconnlistener_disable(http->listener);
	event_del(http->knock);
	evtimer_add(http->resume, &accept_pause);
}

static void on_request(struct evhttp_request *request, void *data)
{
	Http *http = data;
	GList *link = http->connections.tail;

	while (((Exchange *)link->data)->connection != evhttp_request_get_connection(request))
		link = link->prev;
	g_queue_unlink(&http->connections, link);
	g_queue_push_tail_link(&http->connections, link);

	Exchange *exchange = link->data;
	const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request));

	exchange->request = request;
	exchange->used = TRUE;
	if (query && evhttp_parse_query_str(query, &exchange->parameters))
		exchange_say(exchange, 400, "the query is not of the form KEY=VALUE&KEY=VALUE");
	else
		http->handler(http->context, exchange);
}

Http *http_new(struct event_base *base, int socket, Tls *tls, HttpHandler handler, void *context)
{
	Http *http = g_new0(Http, 1);

	http->tls = tls;
	http->handler = handler;
	http->context = context;
	http->spare = eventfd(0, EFD_CLOEXEC);
	http->resume = evtimer_new(base, on_resume, http);
	http->knock = event_new(base, socket, EV_READ | EV_PERSIST, on_knock, http);
	http->listener = evconnlistener_new(base, NULL, NULL, LEV_OPT_CLOSE_ON_EXEC, 0, socket);
	http->evhttp = evhttp_new(base);
	evhttp_set_max_headers_size(http->evhttp, MAX_HEADER_BYTES);
	evhttp_set_max_body_size(http->evhttp, MAX_BODY_BYTES);
	evhttp_set_bevcb(http->evhttp, on_accept, http);
	evhttp_set_gencb(http->evhttp, on_request, http);
	evhttp_bind_listener(http->evhttp, http->listener);
	evconnlistener_set_error_cb(http->listener, on_accept_error);
	event_add(http->knock, NULL);
	return http;
}

void http_free(Http *http)
{
	if (!http)
		return;
	evhttp_free(http->evhttp);
	while (http->connections.head)
		exchange_free(http->connections.head->data);
	event_free(http->knock);
	event_free(http->resume);
	fd_close(&http->spare);
	g_free(http);
}

Counters http_dropped(const Http *http)
{
	static const CounterInfo info[] = {HTTP_DROPS(COUNTER_INFO)};

	return (Counters){info, http->dropped, DROP_COUNT};
}

static gsize unread_bytes(const Exchange *exchange)
{
	gboolean is_unsent = evbuffer_get_length(bufferevent_get_output(exchange->stream)) > 0;

	return exchange->is_in_pieces || (!exchange->request && is_unsent) ? exchange->answer_size
									   : 0;
}

gsize http_unread_bytes(const Http *http)
{
	gsize sum = 0;

	for (const GList *link = http->connections.head; link; link = link->next)
		sum += unread_bytes(link->data);
	return sum;
}

guint64 http_responses(const Http *http, guint status)
{
	return http->responses[status];
}

gboolean exchange_only_reads(const Exchange *exchange)
{
	return (evhttp_request_get_command(exchange->request) &
		(EVHTTP_REQ_GET | EVHTTP_REQ_HEAD)) != 0;
}

const char *exchange_path(const Exchange *exchange)
{
	return evhttp_uri_get_path(evhttp_request_get_evhttp_uri(exchange->request)) ?: "";
}

const char *exchange_header(const Exchange *exchange, const char *name)
{
	return evhttp_find_header(evhttp_request_get_input_headers(exchange->request), name);
}

const char *exchange_parameter(const Exchange *exchange, const char *name)
{
	const char *value = evhttp_find_header(&exchange->parameters, name);

	return value && *value ? value : NULL;
}

GStrv exchange_parameters(const Exchange *exchange, const char *name)
{
	g_autoptr(GStrvBuilder) values = g_strv_builder_new();

	for (const struct evkeyval *at = exchange->parameters.tqh_first; at; at = at->next.tqe_next)
		if (!g_ascii_strcasecmp(at->key, name) && *at->value)
			g_strv_builder_add(values, at->value);
	return g_strv_builder_end(values);
}

void exchange_add_header(Exchange *exchange, const char *name, const char *value)
{
	evhttp_add_header(evhttp_request_get_output_headers(exchange->request), name, value);
}

void exchange_make_room(const Exchange *exchange, gsize room)
{
	Http *http = exchange->http;
	gsize held = http_unread_bytes(http);

	for (GList *link = http->connections.head, *next; link && held > room; link = next) {
		Exchange *oldest = link->data;

		next = link->next;
		if (unread_bytes(oldest)) {
			held -= oldest->answer_size;
			http->dropped[DROP_UNREAD]++;
			evhttp_connection_free(oldest->connection);
		}
	}
}

static void release_body(const void *data G_GNUC_UNUSED, size_t size G_GNUC_UNUSED, void *body)
{
	g_bytes_unref(body);
}

static void add_bytes(struct evbuffer *buffer, GBytes *bytes)
{
	gsize size;
	const void *data = g_bytes_get_data(bytes, &size);

	if (size)
		evbuffer_add_reference(buffer, data, size, release_body, g_bytes_ref(bytes));
}

static void describe_answer(Exchange *exchange, guint status, const char *type)
{
	exchange_add_header(exchange, "Content-Type", type);
	exchange_add_header(exchange, "X-Content-Type-Options", "nosniff");
	exchange_add_header(exchange, "Cache-Control", "no-store");
	if (exchange->http->spare < 0)
		exchange_add_header(exchange, "Connection", "close");
	exchange->http->responses[status]++;
}

/* Returns the request, to be answered. `unsent` bytes are then all that the answer holds. */
static struct evhttp_request *take_request(Exchange *exchange, gsize unsent)
{
	exchange->answer_size = unsent;
	exchange->is_in_pieces = FALSE;
	exchange->gone = exchange->sent = NULL;
	evhttp_clear_headers(&exchange->parameters);
	evtimer_add(exchange->timer, &next_request_time);
	return g_steal_pointer(&exchange->request);
}

void exchange_reply(Exchange *exchange, guint status, const char *type, GBytes *body)
{
	describe_answer(exchange, status, type);
	if (evhttp_request_get_command(exchange->request) != EVHTTP_REQ_HEAD)
		add_bytes(evhttp_request_get_output_buffer(exchange->request), body);
	evhttp_send_reply(take_request(exchange, g_bytes_get_size(body)), (int)status, NULL, NULL);
}

gboolean exchange_takes_pieces(const Exchange *exchange)
{
	return evhttp_request_get_command(exchange->request) == EVHTTP_REQ_GET &&
	       exchange->request->major == 1 && exchange->request->minor >= 1;
}

void exchange_begin(Exchange *exchange, const char *type, gsize held)
{
	describe_answer(exchange, 200, type);
	exchange->is_in_pieces = TRUE;
	exchange->answer_size = held;
	evhttp_send_reply_start(exchange->request, 200, NULL);
}

static void on_sent(struct evhttp_connection *connection G_GNUC_UNUSED, void *data)
{
	Exchange *exchange = data;
	void (*sent)(void *context) = exchange->sent;

	exchange->sent = NULL;
	if (sent)
		sent(exchange->context);
}

void exchange_send(Exchange *exchange, GBytes *piece, void (*sent)(void *context))
{
	struct evbuffer *buffer = evbuffer_new();

	add_bytes(buffer, piece);
	exchange->sent = sent;
	evtimer_add(exchange->timer, &next_request_time);
	evhttp_send_reply_chunk_with_cb(exchange->request, buffer, on_sent, exchange);
	evbuffer_free(buffer);
}

gboolean exchange_is_sending(const Exchange *exchange)
{
	return exchange->sent != NULL;
}

void exchange_end(Exchange *exchange, GBytes *last)
{
	if (!last) {
		exchange->gone = NULL;
		evhttp_connection_free(exchange->connection);
		return;
	}
	exchange_send(exchange, last, NULL);
	evhttp_send_reply_end(take_request(exchange, g_bytes_get_size(last)));
}

void exchange_say(Exchange *exchange, guint status, const char *format, ...)
{
	GString *line = g_string_new(NULL);
	va_list arguments;

	va_start(arguments, format);
	g_string_vprintf(line, format, arguments);
	va_end(arguments);

	g_autoptr(GBytes) body = g_string_free_to_bytes(g_string_append_c(line, '\n'));

	/* pprof shows an error's text only if it has this header. */
	if (status >= 400)
		exchange_add_header(exchange, "X-Go-Pprof", "1");
	exchange_reply(exchange, status, HTTP_TEXT, body);
}

void exchange_fail(Exchange *exchange, const GError *error)
{
	exchange_say(exchange, g_error_matches(error, SMOLDER_ERROR, ERROR_USAGE) ? 400 : 500, "%s",
		     error->message);
}

void exchange_defer(Exchange *exchange, void (*gone)(void *context), void *context)
{
	exchange->gone = gone;
	exchange->context = context;
	evtimer_add(exchange->timer, &hangup_check_time);
}
