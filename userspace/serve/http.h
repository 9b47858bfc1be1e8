/*
 * An HTTP server on libevent's, with the limits that it lacks: how many connections there are and
 * how long each may take. It also notices a client that leaves while its answer is being made.
 */
#pragma once

#include <event2/event.h>
#include <glib.h>

#include "base/counter.h"
#include "serve/tls.h"

#define HTTP_TEXT "text/plain; charset=utf-8"
#define HTTP_JSON "application/json"
#define HTTP_STATUS_LIMIT 600

typedef struct Http Http;
/* One request. It is valid until it has been answered, or reported gone. */
typedef struct Exchange Exchange;

typedef void (*HttpHandler)(void *context, Exchange *exchange);

/* Borrows the socket and `tls`, which may be NULL. */
Http *http_new(struct event_base *base, int socket, Tls *tls, HttpHandler handler, void *context);
void http_free(Http *http);

Counters http_dropped(const Http *http);
/* The memory of the answers that clients have not yet read to the end. */
gsize http_unread_bytes(const Http *http);
guint64 http_responses(const Http *http, guint status);

gboolean exchange_only_reads(const Exchange *exchange); /* GET or HEAD */
const char *exchange_path(const Exchange *exchange);
/* NULL if absent. A query parameter that is empty counts as absent. */
const char *exchange_header(const Exchange *exchange, const char *name);
const char *exchange_parameter(const Exchange *exchange, const char *name);
/* A new list of every value of a query parameter. */
GStrv exchange_parameters(const Exchange *exchange, const char *name);

void exchange_add_header(Exchange *exchange, const char *name, const char *value);
/* Closes the connections that have left an answer unread longest, until such answers fit `room`. */
void exchange_make_room(const Exchange *exchange, gsize room);
void exchange_reply(Exchange *exchange, guint status, const char *type, GBytes *body);
/* Answers with a line of text. */
void exchange_say(Exchange *exchange, guint status, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* 400 for a usage error, and 500 for any other. */
void exchange_fail(Exchange *exchange, const GError *error);

/* The answer will come later. If the client leaves first, `gone` is called. */
void exchange_defer(Exchange *exchange, void (*gone)(void *context), void *context);

/* Whether a deferred answer may come in pieces: only then can the client tell a cut one. */
gboolean exchange_takes_pieces(const Exchange *exchange);
/* Starts such an answer, with status 200. Until it ends, it counts as `held` unread bytes. */
void exchange_begin(Exchange *exchange, const char *type, gsize held);
/* Once the socket has all of the piece, `sent` is called with the context of exchange_defer(). */
void exchange_send(Exchange *exchange, GBytes *piece, void (*sent)(void *context));
gboolean exchange_is_sending(const Exchange *exchange);
/* With NULL for the last piece, the answer is cut off. */
void exchange_end(Exchange *exchange, GBytes *last);
