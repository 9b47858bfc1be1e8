#include "serve/access.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/crypto.h>
#include <string.h>

#include "base/error.h"
#include "base/fd.h"

#define MIN_TOKEN_LENGTH 16
#define MAX_TOKEN_LENGTH 1024
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

char *token_read(const char *path, GError **error)
{
	g_auto(Fd) fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	char text[2 * MAX_TOKEN_LENGTH] = "";

	if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0) {
		(void)error_failed(error, "cannot read the token in %s: %s", path,
				   g_strerror(errno));
		return NULL;
	}

	char *token =
		text + (g_str_has_prefix(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
	gsize length = 0;

	g_strstrip(token);
	while (g_ascii_isgraph(token[length]))
		length++;
	if (!token[length] && length >= MIN_TOKEN_LENGTH && length <= MAX_TOKEN_LENGTH)
		return g_strdup(token);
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

gboolean token_write(const char *path, const char *token, GError **error)
{
	g_autofree char *line = g_strconcat(token, "\n", NULL);

	return g_file_set_contents_full(
		path, line, -1, G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0600,
		error);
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
