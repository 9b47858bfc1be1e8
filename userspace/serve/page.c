#include "serve/page.h"

#include "web/assets.h"

/* Each module follows those that it imports. */
static const char *const modules[] = {
	"agent/parts.js",    "agent/client.js",	 "agent/watch.js",    "agent/state.js",
	"agent/clock.js",    "agent/logline.js", "agent/chart.js",    "agent/kills.js",
	"agent/timeline.js", "agent/heatmap.js", "agent/controls.js", "agent/app.js",
};

/* An inline script cannot import, so the modules are joined as the viewer's are. */
static char *join_scripts(void)
{
	g_autoptr(GString) joined = g_string_new(web_asset("viewer.js"));
	g_autoptr(GRegex) linkage =
		g_regex_new("^import .*;$|^export ", G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);

	g_string_append(joined, "(() => {\"use strict\";\n");
	for (gsize i = 0; i < G_N_ELEMENTS(modules); i++)
		g_string_append(joined, web_asset(modules[i]));
	g_string_append(joined, "})();\n");
	return g_regex_replace_literal(linkage, joined->str, -1, 0, "", 0, NULL);
}

static char *digest_of(const char *text)
{
	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
	guint8 digest[32];
	gsize size = sizeof(digest);

	g_checksum_update(checksum, (const guchar *)text, -1);
	g_checksum_get_digest(checksum, digest, &size);
	return g_base64_encode(digest, size);
}

void page_serve(Exchange *exchange, guint status)
{
	g_autofree char *style =
		g_strconcat(web_asset("viewer.css"), web_asset("agent/style.css"), NULL);
	g_autofree char *script = join_scripts();
	GString *page = g_string_new(web_asset("agent/index.html"));

	g_string_replace(page, "/* script */", script, 1);
	g_string_replace(page, "/* style */", style, 1);

	g_autoptr(GBytes) body = g_string_free_to_bytes(page);
	g_autofree char *script_digest = digest_of(script);
	g_autofree char *style_digest = digest_of(style);
	g_autofree char *policy = g_strdup_printf(
		"default-src 'none'; script-src 'sha256-%s'; style-src 'sha256-%s'; "
		"connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
		"frame-ancestors 'none'",
		script_digest, style_digest);

	exchange_add_header(exchange, "Content-Security-Policy", policy);
	exchange_add_header(exchange, "Referrer-Policy", "no-referrer");
	exchange_reply(exchange, status, "text/html; charset=utf-8", body);
}
