#include "push/credentials.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/user_file.h"

#define MAX_FILE_SIZE 65536
#define MAX_REASON_CHARACTERS 600

void credentials_free(Credentials *credentials)
{
	if (!credentials)
		return;
	g_ptr_array_unref(credentials->headers);
	g_ptr_array_unref(credentials->secrets);
	g_free(credentials->proxy_user);
	g_free(credentials->proxy_password);
	g_free(credentials);
}

/* The setting is named and the path is not, in case the secret itself was given as the path. */
static gboolean check_readable(const char *setting, const char *path, GError **error)
{
	if (!path)
		return TRUE;

	g_auto(Fd) fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return error_failed(error, "cannot read the %s: %s", setting, g_strerror(errno));
	return S_ISREG(status.st_mode) ||
	       error_failed(error, "the %s is not a regular file", setting);
}

/* The lines that are not blank, trimmed. There is at least one. */
static GStrv read_lines(const char *setting, const char *path, GError **error)
{
	if (!check_readable(setting, path, error))
		return NULL;

	g_autofree char *text = user_file_read_text(path, MAX_FILE_SIZE, error);

	if (!text) {
		g_prefix_error(error, "cannot read the %s: ", setting);
		return NULL;
	}

	g_auto(GStrv) all = g_strsplit_set(text, "\r\n", -1);
	g_autoptr(GStrvBuilder) kept = g_strv_builder_new();
	g_auto(GStrv) lines = NULL;

	for (char **line = all; *line; line++)
		if (*g_strstrip(*line))
			g_strv_builder_add(kept, *line);
	lines = g_strv_builder_end(kept);
	if (!lines[0]) {
		(void)error_failed(error, "the %s is empty", setting);
		return NULL;
	}
	return g_steal_pointer(&lines);
}

static char *read_line(const char *setting, const char *path, GError **error)
{
	g_auto(GStrv) lines = read_lines(setting, path, error);

	if (lines && lines[1]) {
		(void)error_failed(error, "the %s has more than one line", setting);
		return NULL;
	}
	return lines ? g_strdup(lines[0]) : NULL;
}

static void add_secret(Credentials *credentials, const char *secret)
{
	if (!*secret)
		return;
	g_ptr_array_add(credentials->secrets, g_strdup(secret));
	g_ptr_array_add(credentials->secrets, g_uri_escape_string(secret, NULL, FALSE));
}

/* Returns the pair as Basic authentication spells it. */
static char *add_password(Credentials *credentials, const char *user, const char *password)
{
	g_autofree char *pair = g_strconcat(user, ":", password, NULL);
	char *encoded = g_base64_encode((const guchar *)pair, strlen(pair));

	add_secret(credentials, encoded);
	add_secret(credentials, password);
	return encoded;
}

static gboolean add_token(Credentials *credentials, const char *path, GError **error)
{
	g_autofree char *line = read_line("token-file", path, error);
	const char *token = line;

	if (!line)
		return FALSE;
	if (!g_ascii_strncasecmp(line, "Bearer ", strlen("Bearer ")))
		token = g_strchug(line + strlen("Bearer "));
	add_secret(credentials, token);
	g_ptr_array_add(credentials->headers, g_strconcat("Authorization: Bearer ", token, NULL));
	return TRUE;
}

static gboolean add_basic(Credentials *credentials, const Destination *destination, GError **error)
{
	g_autofree char *password = read_line("password-file", destination->password_file, error);
	g_autofree char *encoded = NULL;

	if (!password)
		return FALSE;
	encoded = add_password(credentials, destination->user, password);
	g_ptr_array_add(credentials->headers, g_strconcat("Authorization: Basic ", encoded, NULL));
	return TRUE;
}

static gboolean add_headers(Credentials *credentials, const char *path, GError **error)
{
	g_auto(GStrv) lines = read_lines("header-file", path, error);

	for (char **line = lines; line && *line; line++) {
		char *value = *line + strspn(*line, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_.");

		if (value == *line || *value != ':' || !value[1])
			return error_failed(error,
					    "each line of the header-file must be 'Name: value'");
		g_ptr_array_add(credentials->headers, g_strdup(*line));
		add_secret(credentials, g_strchug(++value));
		if (strchr(value, ' '))
			add_secret(credentials, strrchr(value, ' ') + 1);
	}
	return lines != NULL;
}

static gboolean add_proxy(Credentials *credentials, const char *path, GError **error)
{
	g_autofree char *line = read_line("proxy-auth-file", path, error);
	const char *colon = line ? strchr(line, ':') : NULL;

	if (!colon)
		return line && error_failed(error, "the proxy-auth-file must hold USER:PASSWORD");
	credentials->proxy_user = g_strndup(line, colon - line);
	credentials->proxy_password = g_strdup(colon + 1);
	g_free(add_password(credentials, credentials->proxy_user, credentials->proxy_password));
	return TRUE;
}

static void add_query(Credentials *credentials, const char *query)
{
	g_auto(GStrv) parameters = g_strsplit(query, "&", -1);

	for (char **parameter = parameters; *parameter; parameter++) {
		const char *equals = strchr(*parameter, '=');

		add_secret(credentials, equals ? equals + 1 : *parameter);
	}
}

Credentials *credentials_read(const Destination *destination, GError **error)
{
	g_autoptr(Credentials) credentials = g_new0(Credentials, 1);

	credentials->headers = g_ptr_array_new_with_free_func(g_free);
	credentials->secrets = g_ptr_array_new_with_free_func(g_free);
	if (destination->query)
		add_query(credentials, destination->query);
	if ((destination->token_file && !add_token(credentials, destination->token_file, error)) ||
	    (destination->user && !add_basic(credentials, destination, error)) ||
	    (destination->header_file &&
	     !add_headers(credentials, destination->header_file, error)) ||
	    (destination->proxy_auth_file &&
	     !add_proxy(credentials, destination->proxy_auth_file, error)) ||
	    !check_readable("ca-file", destination->ca_file, error) ||
	    !check_readable("cert-file", destination->cert_file, error) ||
	    !check_readable("key-file", destination->key_file, error))
		return NULL;
	return g_steal_pointer(&credentials);
}

/* The length of the longest secret that `text` starts with, or 0. */
static gsize secret_length(const Credentials *credentials, const char *text)
{
	gsize longest = 0;

	for (guint i = 0; i < credentials->secrets->len; i++)
		if (g_str_has_prefix(text, credentials->secrets->pdata[i]))
			longest = MAX(longest, strlen(credentials->secrets->pdata[i]));
	return longest;
}

char *credentials_censor(const Credentials *credentials, const char *text)
{
	GString *line = g_string_new(NULL);

	for (guint count = 0; *text && count < MAX_REASON_CHARACTERS; count++) {
		gsize hidden = secret_length(credentials, text);
		gunichar character = g_utf8_get_char_validated(text, -1);

		if (hidden) {
			g_string_append(line, "[hidden]");
			text += hidden;
		} else if (!g_unichar_validate(character)) {
			g_string_append_c(line, '?');
			text++;
		} else {
			g_string_append_unichar(line,
						g_unichar_isprint(character) ? character : ' ');
			text = g_utf8_next_char(text);
		}
	}
	if (*text)
		g_string_append(line, "...");
	return g_string_free(line, FALSE);
}
