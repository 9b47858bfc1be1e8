/* A destination's secrets. They are read anew for each request, so a rotation needs no restart. */
#pragma once

#include "push/destination.h"

typedef struct {
	GPtrArray *headers; /* of "Name: value" */
	char *proxy_user, *proxy_password;
	GPtrArray *secrets; /* every spelling in which a server might repeat one */
} Credentials;

/* Also checks that the TLS files can be read. An error never shows what a file holds. */
Credentials *credentials_read(const Destination *destination, GError **error);
void credentials_free(Credentials *credentials);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Credentials, credentials_free)

/* A server's words as one short, printable line without any secret. */
char *credentials_censor(const Credentials *credentials, const char *text);
