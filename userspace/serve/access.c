#include "serve/access.h"

#include <errno.h>
#include <openssl/crypto.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/user_file.h"

#define MIN_TOKEN_LENGTH 16
#define MAX_TOKEN_LENGTH 1024
#define MAX_FILE_BYTES 4096

char *token_read(const char *path, GError **error)
{
	g_autofree char *token = user_file_read_text(path, MAX_FILE_BYTES, error);
	gsize length = 0;

	if (!token) {
		g_prefix_error(error, "cannot read the token in %s: ", path);
		return NULL;
	}
	g_strstrip(token);
	while (g_ascii_isgraph(token[length]))
		length++;
	if (!token[length] && length >= MIN_TOKEN_LENGTH && length <= MAX_TOKEN_LENGTH)
		return g_steal_pointer(&token);
	(void)error_failed(error,
			   "%s must hold one token of %d to %d ASCII characters, with no space; "
			   "`openssl rand -hex 32` makes one",
			   path, MIN_TOKEN_LENGTH, MAX_TOKEN_LENGTH);
	return NULL;
}

char *token_generate(void)
{
	guint8 random[32];

	if (getentropy(random, sizeof(random)))
		g_error("no random bytes for a token: %s", g_strerror(errno));
	return g_compute_checksum_for_data(G_CHECKSUM_SHA256, random, sizeof(random));
}

/* Digests are compared, so that the time taken tells nothing, not even the length. */
static gboolean is_token(const char *token, const char *given, gsize length)
{
	g_autofree char *wanted = g_compute_checksum_for_string(G_CHECKSUM_SHA256, token, -1);
	g_autofree char *found =
		g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const guchar *)given, length);

	return !CRYPTO_memcmp(wanted, found, strlen(wanted));
}

gboolean access_has_token(const char *token, const char *authorization)
{
	const char *space = authorization ? strchr(authorization, ' ') : NULL;

	if (!space)
		return FALSE;

	const char *value = space + strspn(space, " ");

	if (!g_ascii_strncasecmp(authorization, "Bearer ", strlen("Bearer ")))
		return is_token(token, value, strlen(value));
	if (g_ascii_strncasecmp(authorization, "Basic ", strlen("Basic ")))
		return FALSE;

	gsize length;
	g_autofree char *pair = (char *)g_base64_decode(value, &length);
	const char *colon = memchr(pair, ':', length);

	return colon && is_token(token, colon + 1, pair + length - colon - 1);
}

gboolean access_knows_host(char **allowed, const char *header)
{
	/* Every browser sends one. */
	if (!header)
		return TRUE;

	g_autofree char *name = *header == '[' ? g_strndup(header + 1, strcspn(header + 1, "]"))
					       : g_strndup(header, strcspn(header, ":"));

	for (; allowed && *allowed; allowed++)
		if (!g_ascii_strcasecmp(name, *allowed) || !g_ascii_strcasecmp(header, *allowed))
			return TRUE;
	return g_hostname_is_ip_address(name) || !g_ascii_strcasecmp(name, "localhost") ||
	       !g_ascii_strcasecmp(name, g_get_host_name());
}
