/* The server's certificate and key. OpenSSL is not initialized unless there is one. */
#pragma once

#include <glib.h>
#include <openssl/types.h>

typedef struct Tls Tls;

/* Both files are PEM. The certificate may be followed by its chain. */
Tls *tls_new(const char *certificate, const char *key, GError **error);
void tls_free(Tls *tls);

/* The state for one new connection. Renewed files take effect here, once they are usable. */
SSL *tls_accept(Tls *tls);
