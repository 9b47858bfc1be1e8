/* Where profiles go, and how: the text of one --push flag, checked. */
#pragma once

#include "push/protocol.h"

typedef struct {
	const Protocol *protocol;
	char *url;   /* with the protocol's path. Its query may be a secret, so it is never shown */
	char *query; /* or NULL */
	char *name;  /* for logs and metrics */
	char *cursor; /* what makes two destinations the same one */

	/* Each may be NULL. */
	char *tenant;
	char *token_file, *user, *password_file, *header_file;
	char *ca_file, *cert_file, *key_file;
	char *proxy, *proxy_auth_file;

	GPtrArray *keep, *drop; /* of label names */
	guint64 max_size;	/* of a request, before compression */
	gint64 timeout, backfill;
} Destination;

/*
 * A new array of Destination from a NULL-terminated list of KIND=URL[,KEY=VALUE]... Errors are of
 * usage, and repeat nothing that might be a credential.
 */
GPtrArray *destinations_parse(char *const *specs, GError **error);

/* One URL[,KEY=VALUE]... for a protocol that no --push names. */
Destination *destination_parse(const Protocol *protocol, const char *spec, GError **error);
void destination_free(Destination *destination);
