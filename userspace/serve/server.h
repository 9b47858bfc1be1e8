/* The agent's HTTP interface: who may ask, and which part answers. */
#pragma once

#include "agent/live.h"
#include "push/push.h"
#include "serve/tls.h"

typedef struct Server Server;

/* All of it is borrowed. */
typedef struct {
	int socket;
	Tls *tls;	      /* or NULL */
	const char *token;    /* NULL to ask for none */
	char **allowed_hosts; /* without a token: names besides the host's own; may be NULL */
	const char *host;
	Live *live;
	Pusher *pusher;
} ServerConfig;

Server *server_new(struct event_base *base, const ServerConfig *config, GError **error);
void server_free(Server *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Server, server_free)
