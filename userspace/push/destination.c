#include "push/destination.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/units.h"

#define MAX_DESTINATIONS 64
#define MIN_REQUEST_SIZE 1000
/* Half of Pyroscope's default burst, and under nginx's default body size once compressed. */
#define DEFAULT_REQUEST_SIZE (1 << 20)
#define MAX_REQUEST_SIZE (64 << 20)

typedef enum {
	SETTING_TEXT,
	SETTING_FILE,
	SETTING_LIST,
	SETTING_SIZE,
	SETTING_DURATION,
} SettingType;

typedef struct {
	const char *key;
	SettingType type;
	gsize offset;
} Setting;

static const Setting settings[] = {
	{"name", SETTING_TEXT, offsetof(Destination, name)},
	{"tenant", SETTING_TEXT, offsetof(Destination, tenant)},
	{"token-file", SETTING_FILE, offsetof(Destination, token_file)},
	{"user", SETTING_TEXT, offsetof(Destination, user)},
	{"password-file", SETTING_FILE, offsetof(Destination, password_file)},
	{"header-file", SETTING_FILE, offsetof(Destination, header_file)},
	{"ca-file", SETTING_FILE, offsetof(Destination, ca_file)},
	{"cert-file", SETTING_FILE, offsetof(Destination, cert_file)},
	{"key-file", SETTING_FILE, offsetof(Destination, key_file)},
	{"proxy", SETTING_TEXT, offsetof(Destination, proxy)},
	{"proxy-auth-file", SETTING_FILE, offsetof(Destination, proxy_auth_file)},
	{"keep", SETTING_LIST, offsetof(Destination, keep)},
	{"drop", SETTING_LIST, offsetof(Destination, drop)},
	{"max-size", SETTING_SIZE, offsetof(Destination, max_size)},
	{"timeout", SETTING_DURATION, offsetof(Destination, timeout)},
	{"backfill", SETTING_DURATION, offsetof(Destination, backfill)},
};

void destination_free(Destination *destination)
{
	for (guint i = 0; i < G_N_ELEMENTS(settings); i++)
		if (settings[i].type == SETTING_TEXT || settings[i].type == SETTING_FILE)
			g_free(G_STRUCT_MEMBER(char *, destination, settings[i].offset));
	g_ptr_array_unref(destination->keep);
	g_ptr_array_unref(destination->drop);
	g_free(destination->url);
	g_free(destination->query);
	g_free(destination->cursor);
	g_free(destination);
}

static gboolean apply_setting(Destination *destination, const Setting *setting, const char *value,
			      GError **error)
{
	void *member = G_STRUCT_MEMBER_P(destination, setting->offset);

	if (!*value)
		return error_usage(error, "it has no value");
	if (setting->type == SETTING_SIZE)
		return size_parse(value, member, error);
	if (setting->type == SETTING_DURATION)
		return duration_parse(value, member, error);
	if (setting->type == SETTING_LIST) {
		g_ptr_array_add(*(GPtrArray **)member, g_strdup(value));
		return TRUE;
	}
	if (*(char **)member)
		return error_usage(error, "it is given twice");
	if (setting->type == SETTING_TEXT &&
	    !g_regex_match_simple("^[ -~]+\\z", value, G_REGEX_RAW, 0))
		return error_usage(error, "it must be printable ASCII");
	*(char **)member = g_strdup(value);
	return TRUE;
}

/* Cuts `field` at its first '=', and returns the value, or NULL. */
static char *split_field(char *field)
{
	char *value = strchr(field, '=');

	if (value)
		*value++ = '\0';
	g_strstrip(field);
	return value ? g_strstrip(value) : NULL;
}

static gboolean parse_setting(Destination *destination, char *field, guint place, GError **error)
{
	const char *value = split_field(field);
	g_autoptr(GString) keys = g_string_new(NULL);
	g_autofree char *shown = NULL;

	for (guint i = 0; i < G_N_ELEMENTS(settings); i++) {
		g_string_append_printf(keys, "%s%s", i ? ", " : "", settings[i].key);
		if (g_ascii_strcasecmp(field, settings[i].key))
			continue;
		if (apply_setting(destination, &settings[i], value ? value : "", error))
			return TRUE;
		g_prefix_error(error, "%s: ", settings[i].key);
		return FALSE;
	}
	/* What does not look like a key may be the rest of a password with a comma in it. */
	shown = value && g_regex_match_simple("^[a-z_-]{1,20}\\z", field, G_REGEX_RAW, 0)
			? g_strdup_printf("'%s'", field)
			: g_strdup_printf("number %u", place);
	return error_usage(error,
			   "setting %s is unknown; there are %s. In a URL, write a comma as %%2C",
			   shown, keys->str);
}

static GUri *parse_url(const char *text, const char *schemes, GError **error)
{
	g_autoptr(GUri) uri = g_uri_parse(text, G_URI_FLAGS_ENCODED, NULL);

	if (!uri || !g_regex_match_simple(schemes, g_uri_get_scheme(uri), 0, 0) ||
	    !g_uri_get_host(uri) || !*g_uri_get_host(uri) || !g_uri_get_port(uri) ||
	    !g_regex_match_simple("^[!-~]+\\z", text, G_REGEX_RAW, 0)) {
		(void)error_usage(error,
				  "the URL must look like http://HOST:PORT or https://HOST/PATH");
		return NULL;
	}
	if (g_uri_get_userinfo(uri)) {
		(void)error_usage(error,
				  "the URL holds credentials, which every user of the host could "
				  "read; put them in a file, and name it with token-file, "
				  "password-file or proxy-auth-file");
		return NULL;
	}
	return g_steal_pointer(&uri);
}

static void set_address(Destination *destination, GUri *uri)
{
	const Protocol *protocol = destination->protocol;
	g_autoptr(GString) path = g_string_new(g_uri_get_path(uri));
	g_autofree char *host = g_ascii_strdown(g_uri_get_host(uri), -1);
	int port = g_uri_get_port(uri);

	while (g_str_has_suffix(path->str, "/"))
		g_string_truncate(path, path->len - 1);
	if (!g_str_has_suffix(path->str, protocol->path))
		g_string_append(path, protocol->path);
	destination->query = g_strdup(g_uri_get_query(uri));
	destination->url = g_uri_join(G_URI_FLAGS_ENCODED, g_uri_get_scheme(uri), NULL, host, port,
				      path->str, destination->query, NULL);
	if (destination->name) {
		destination->cursor = g_strconcat("push ", destination->name, NULL);
		return;
	}
	destination->cursor = g_strjoin(" ", "push", destination->url,
					destination->tenant ? destination->tenant : "",
					destination->user ? destination->user : "", NULL);
	destination->name = port < 0 ? g_strdup_printf("%s@%s", protocol->kind, host)
				     : g_strdup_printf("%s@%s:%d", protocol->kind, host, port);
}

static gboolean check_settings(const Destination *destination, GError **error)
{
	g_autoptr(GUri) proxy = NULL;

	if (!destination->user != !destination->password_file)
		return error_usage(error, "user and password-file go together");
	if (destination->user && strchr(destination->user, ':'))
		return error_usage(error,
				   "user cannot hold a ':'; the password goes in password-file");
	if (destination->user && destination->token_file)
		return error_usage(error, "give token-file or user, not both");
	if (destination->key_file && !destination->cert_file)
		return error_usage(error, "key-file needs cert-file");
	if ((destination->ca_file || destination->cert_file) &&
	    !g_str_has_prefix(destination->url, "https:"))
		return error_usage(error, "ca-file and cert-file need an https:// URL");
	if (destination->max_size < MIN_REQUEST_SIZE || destination->max_size > MAX_REQUEST_SIZE)
		return error_usage(error, "max-size must be from 1kB to 64MiB");
	if (destination->timeout < 100 * MILLISECOND || destination->timeout > 3600 * SECOND)
		return error_usage(error, "timeout must be from 100ms to 1h");
	if (!destination->proxy)
		return TRUE;
	proxy = parse_url(destination->proxy, "^(https?|socks5h?)$", error);
	if (!proxy)
		g_prefix_error(error, "proxy: ");
	return proxy != NULL;
}

/* The first of `fields` has been read, and gave `url`. */
static gboolean parse_fields(Destination *destination, const char *url, char **fields,
			     GError **error)
{
	g_autoptr(GUri) uri = parse_url(url, "^https?$", error);

	if (!uri)
		return FALSE;
	for (guint i = 1; fields[i]; i++)
		if (*g_strstrip(fields[i]) && !parse_setting(destination, fields[i], i, error))
			return FALSE;
	set_address(destination, uri);
	return check_settings(destination, error);
}

static Destination *destination_new(void)
{
	Destination *destination = g_new0(Destination, 1);

	destination->keep = g_ptr_array_new_with_free_func(g_free);
	destination->drop = g_ptr_array_new_with_free_func(g_free);
	destination->max_size = DEFAULT_REQUEST_SIZE;
	destination->timeout = 30 * SECOND;
	destination->backfill = 3600 * SECOND;
	return destination;
}

Destination *destination_parse(const Protocol *protocol, const char *spec, GError **error)
{
	g_auto(GStrv) fields = g_strsplit(spec, ",", -1);
	Destination *destination = destination_new();

	destination->protocol = protocol;
	if (parse_fields(destination, fields[0] ? g_strstrip(fields[0]) : "", fields, error))
		return destination;
	destination_free(destination);
	return NULL;
}

static gboolean parse_spec(Destination *destination, const char *spec, GError **error)
{
	g_auto(GStrv) fields = g_strsplit(spec, ",", -1);
	const char *url = fields[0] ? split_field(fields[0]) : NULL;

	destination->protocol = url ? protocol_by_kind(fields[0]) : NULL;
	if (!destination->protocol)
		return error_usage(error,
				   "it must start with pyroscope=URL, parca=URL or otlp=URL");
	return parse_fields(destination, url, fields, error);
}

/* Compares the last destination with those before it. */
static gboolean make_distinct(GPtrArray *destinations, GError **error)
{
	Destination *last = destinations->pdata[destinations->len - 1];

	for (guint i = 0; i + 1 < destinations->len; i++) {
		const Destination *other = destinations->pdata[i];

		if (g_str_equal(other->cursor, last->cursor))
			return error_usage(error,
					   "it repeats number %u; give each its own name=", i + 1);
		if (g_str_equal(other->name, last->name)) {
			g_autofree char *name = last->name;

			last->name = g_strdup_printf("%s#%u", name, destinations->len);
		}
	}
	return TRUE;
}

GPtrArray *destinations_parse(char *const *specs, GError **error)
{
	g_autoptr(GPtrArray) destinations =
		g_ptr_array_new_with_free_func((GDestroyNotify)destination_free);

	for (guint i = 0; specs && specs[i]; i++) {
		Destination *destination = destination_new();

		g_ptr_array_add(destinations, destination);
		if (i == MAX_DESTINATIONS)
			(void)error_usage(error, "the limit is %d destinations", MAX_DESTINATIONS);
		else if (parse_spec(destination, specs[i], error) &&
			 make_distinct(destinations, error))
			continue;
		if (specs[1])
			g_prefix_error(error, "--push number %u: ", i + 1);
		else
			g_prefix_error(error, "--push: ");
		return NULL;
	}
	return g_steal_pointer(&destinations);
}
