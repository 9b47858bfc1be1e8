#include "serve/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/stat.h>

#include "base/error.h"

struct Tls {
	char *certificate, *key;
	SSL_CTX *context;
	guint64 stamp; /* of the files when they were last tried */
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(SSL_CTX, SSL_CTX_free)

static guint64 stamp_of(const char *path)
{
	struct stat status;

	if (stat(path, &status))
		return 0;
	return (guint64)status.st_ctim.tv_sec * 1000000000 + status.st_ctim.tv_nsec + status.st_ino;
}

static gboolean refuse(GError **error, const char *what, const char *path)
{
	unsigned long code = ERR_peek_error();
	const char *reason = ERR_SYSTEM_ERROR(code) ? g_strerror(ERR_GET_REASON(code))
						    : ERR_reason_error_string(code);

	ERR_clear_error();
	return error_failed(error, "cannot use %s as %s: %s", path, what, reason ?: "unreadable");
}

static gboolean load(Tls *tls, GError **error)
{
	g_autoptr(SSL_CTX) context = SSL_CTX_new(TLS_server_method());

	if (!context)
		return refuse(error, "a certificate", tls->certificate);
	SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
	SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
	SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
	SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
	/* An encrypted key must fail, and not wait for a password at the terminal. */
	SSL_CTX_set_default_passwd_cb_userdata(context, "");
	if (!SSL_CTX_use_certificate_chain_file(context, tls->certificate))
		return refuse(error, "a PEM certificate", tls->certificate);
	if (!SSL_CTX_use_PrivateKey_file(context, tls->key, SSL_FILETYPE_PEM) ||
	    !SSL_CTX_check_private_key(context))
		return refuse(error, "the certificate's unencrypted PEM key", tls->key);
	SSL_CTX_free(tls->context);
	tls->context = g_steal_pointer(&context);
	return TRUE;
}

Tls *tls_new(const char *certificate, const char *key, GError **error)
{
	Tls *tls = g_new(Tls, 1);

	*tls = (Tls){g_strdup(certificate), g_strdup(key), NULL,
		     stamp_of(certificate) + stamp_of(key)};
	if (!load(tls, error))
		g_clear_pointer(&tls, tls_free);
	return tls;
}

void tls_free(Tls *tls)
{
	if (!tls)
		return;
	SSL_CTX_free(tls->context);
	g_free(tls->certificate);
	g_free(tls->key);
	g_free(tls);
}

SSL *tls_accept(Tls *tls)
{
	guint64 stamp = stamp_of(tls->certificate) + stamp_of(tls->key);

	if (stamp != tls->stamp) {
		tls->stamp = stamp;
		load(tls, NULL);
	}
	return SSL_new(tls->context);
}
