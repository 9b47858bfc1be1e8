#include "push/client.h"

#include "base/clock.h"
#include "base/error.h"
#include "push/credentials.h"

#define MAX_REPLY_SIZE 65536
#define MAX_RETRY_AFTER_SECONDS 3600
#define CONNECT_TIMEOUT (10 * SECOND)

struct Client {
	const Libcurl *curl;
	const Destination *destination;
	const gint *cancel;
	CURL *handle;
	char detail[CURL_ERROR_SIZE];
};

#define set(client, option, value) \
	(client)->curl->easy_setopt((client)->handle, CURLOPT_##option, value)

typedef struct {
	GString *text;
	gsize limit;
} Download;

static size_t on_body(const char *data, size_t size, size_t count, void *context)
{
	const Download *download = context;
	GString *text = download->text;

	g_string_append_len(text, data, (gssize)MIN(size * count, download->limit - text->len));
	/* Hangs up on an answer that goes on and on. */
	return text->len < download->limit ? size * count : 0;
}

static size_t on_header(const char *data, size_t size, size_t count, void *context)
{
	/* What came before a status line was a proxy's answer, or an interim one. */
	if (size * count > strlen("HTTP/") && !memcmp(data, "HTTP/", strlen("HTTP/")))
		g_string_truncate(((Download *)context)->text, 0);
	return on_body(data, size, count, context);
}

static int on_progress(void *context, G_GNUC_UNUSED curl_off_t to_receive,
		       G_GNUC_UNUSED curl_off_t received, G_GNUC_UNUSED curl_off_t to_send,
		       G_GNUC_UNUSED curl_off_t sent)
{
	const Client *client = context;

	return g_atomic_int_get(client->cancel);
}

static void set_trust(Client *client)
{
	const Destination *destination = client->destination;

	set(client, SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
	set(client, SSLCERT, destination->cert_file);
	set(client, SSLKEY, destination->key_file);
	/* So that OpenSSL does not ask at the terminal for an encrypted key's password. */
	set(client, KEYPASSWD, "");
	if (destination->ca_file) {
		set(client, CAINFO, destination->ca_file);
		set(client, CAPATH, NULL);
	}
#if CURL_AT_LEAST_VERSION(7, 87, 0)
	/* Or a replaced file would go unnoticed for a day. */
	set(client, CA_CACHE_TIMEOUT, 0L);
#endif
}

Client *client_new(const Libcurl *curl, const Destination *destination, const gint *cancel,
		   GError **error)
{
	CURL *handle = curl->easy_init();
	Client *client;

	if (!handle) {
		(void)error_failed(error, "libcurl failed to make a connection's handle");
		return NULL;
	}
	client = g_new0(Client, 1);
	*client = (Client){curl, destination, cancel, handle, ""};
	set(client, URL, destination->url);
	set(client, PROXY, destination->proxy);
	/* A proxy that was asked for by name is used, whatever $no_proxy says. */
	set(client, NOPROXY, destination->proxy ? "" : NULL);
	set(client, USERAGENT, "smolder/" SMOLDER_VERSION);
	set(client, TIMEOUT_MS, (long)(destination->timeout / MILLISECOND));
	set(client, CONNECTTIMEOUT_MS,
	    (long)(MIN(destination->timeout, CONNECT_TIMEOUT) / MILLISECOND));
#if CURL_AT_LEAST_VERSION(7, 87, 0)
	/* New connections follow DNS, renewed certificates and a load balancer's new members. */
	set(client, MAXLIFETIME_CONN, 1800L);
	set(client, QUICK_EXIT, 1L); /* or a silent DNS server would hold up the exit */
#endif
	set(client, NOSIGNAL, 1L);
	set(client, NOPROGRESS, 0L);
	set(client, XFERINFOFUNCTION, on_progress);
	set(client, XFERINFODATA, client);
	set(client, WRITEFUNCTION, on_body);
	set(client, HEADERFUNCTION, on_header);
	set(client, ERRORBUFFER, client->detail);
	set_trust(client);
	return client;
}

void client_free(Client *client)
{
	if (!client)
		return;
	client->curl->easy_cleanup(client->handle);
	g_free(client);
}

static struct curl_slist *list_headers(const Client *client, const Credentials *credentials)
{
	const Destination *destination = client->destination;
	/* An empty value keeps libcurl from waiting for "100 Continue". */
	struct curl_slist *list = client->curl->slist_append(NULL, "Expect:");

	for (const char *const *header = destination->protocol->headers; *header; header++)
		list = client->curl->slist_append(list, *header);
	if (destination->tenant) {
		g_autofree char *header = g_strconcat("X-Scope-OrgID: ", destination->tenant, NULL);

		list = client->curl->slist_append(list, header);
	}
	for (guint i = 0; i < credentials->headers->len; i++)
		list = client->curl->slist_append(list, credentials->headers->pdata[i]);
	return list;
}

static guint failure_of(const Client *client, CURLcode code)
{
	long tunnel_status = 0;

	client->curl->easy_getinfo(client->handle, CURLINFO_HTTP_CONNECTCODE, &tunnel_status);
	if (tunnel_status == 407)
		return PUSH_FAILED_AUTH;
	switch (code) {
	case CURLE_OPERATION_TIMEDOUT:
		return PUSH_FAILED_TIMEOUT;
	case CURLE_SSL_CONNECT_ERROR:
	case CURLE_PEER_FAILED_VERIFICATION:
	case CURLE_SSL_CERTPROBLEM:
	case CURLE_SSL_CACERT_BADFILE:
#if CURL_AT_LEAST_VERSION(7, 77, 0)
	case CURLE_SSL_CLIENTCERT:
#endif
		return PUSH_FAILED_TLS;
	case CURLE_URL_MALFORMAT:
	case CURLE_UNSUPPORTED_PROTOCOL:
	case CURLE_WEIRD_SERVER_REPLY:
		return PUSH_FAILED_ADDRESS;
	default:
		/* With TLS 1.3, a refused client certificate shows only on reading the answer. */
		return strstr(client->detail, " alert ") ? PUSH_FAILED_TLS : PUSH_FAILED_CONNECTION;
	}
}

static Verdict perform(Client *client, gsize max_body, Reply *reply)
{
	Download headers = {reply->headers, MAX_REPLY_SIZE}, body = {reply->body, max_body};
	curl_off_t seconds = 0;
	Verdict verdict;
	CURLcode code;

	set(client, HEADERDATA, &headers);
	set(client, WRITEDATA, &body);
	code = client->curl->easy_perform(client->handle);
	client->curl->easy_getinfo(client->handle, CURLINFO_RESPONSE_CODE, &reply->status);
	/* A server may refuse a request and hang up before the rest of it has been sent. */
	if (code != CURLE_OK && reply->status < 400 && reply->body->len < max_body)
		return (Verdict){
			.failure = failure_of(client, code),
			.reason = g_strdup(*client->detail ? client->detail
							   : client->curl->easy_strerror(code)),
		};
	verdict = client->destination->protocol->judge(reply);
	client->curl->easy_getinfo(client->handle, CURLINFO_RETRY_AFTER, &seconds);
	verdict.retry_after = CLAMP(seconds, 0, MAX_RETRY_AFTER_SECONDS) * SECOND;
	return verdict;
}

static Verdict perform_with_credentials(Client *client, gsize max_body, Reply *reply)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(Credentials) credentials = credentials_read(client->destination, &error);
	g_autofree char *reason = NULL;
	struct curl_slist *headers;
	Verdict verdict;

	if (!credentials)
		return (Verdict){.failure = PUSH_FAILED_AUTH, .reason = g_strdup(error->message)};
	headers = list_headers(client, credentials);
	set(client, HTTPHEADER, headers);
	set(client, PROXYUSERNAME, credentials->proxy_user);
	set(client, PROXYPASSWORD, credentials->proxy_password);
	verdict = perform(client, max_body, reply);
	set(client, HTTPHEADER, NULL);
	client->curl->slist_free_all(headers);
	reason = g_steal_pointer(&verdict.reason);
	if (reason)
		verdict.reason = credentials_censor(credentials, reason);
	return verdict;
}

Verdict client_post(Client *client, GBytes *body)
{
	g_autoptr(GString) headers = g_string_new(NULL);
	g_autoptr(GString) answer = g_string_new(NULL);

	set(client, POSTFIELDSIZE_LARGE, (curl_off_t)g_bytes_get_size(body));
	set(client, POSTFIELDS, g_bytes_get_data(body, NULL));
	return perform_with_credentials(client, MAX_REPLY_SIZE, &(Reply){0, headers, answer});
}

Verdict client_get(Client *client, const char *parameters, gsize max_body, Reply *reply)
{
	const Destination *destination = client->destination;
	g_autofree char *url =
		g_strconcat(destination->url, destination->query ? "&" : "?", parameters, NULL);

	set(client, URL, url);

	Verdict verdict = perform_with_credentials(client, max_body, reply);

	if (reply->body->len < max_body)
		return verdict;
	verdict_clear(&verdict);
	return (Verdict){.failure = PUSH_FAILED_TOO_LARGE,
			 .reason = g_strdup_printf("the answer is over %zu MiB", max_body >> 20)};
}
