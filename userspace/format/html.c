#include "format/html.h"

#include "format/escape.h"
#include "web/assets.h"

GBytes *html_write(const Report *report)
{
	GString *out = g_string_new(
		"<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
		"<meta name=\"viewport\" content=\"width=device-width\">\n"
		"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none';"
		" script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:\">\n"
		"<link rel=\"icon\" href=\"data:,\">\n<title>");

	escape_xml(out, report->title ? report->title : "Flame graph");
	g_string_append_printf(
		out,
		" - smolder</title>\n<style>\n%s</style>\n"
		"<body class=\"sv-page\">\n<main id=\"viewer\"></main>\n"
		"<noscript>This page needs JavaScript; an .svg output does not.</noscript>\n"
		"<script type=\"application/json\" id=\"profile\">",
		web_asset("viewer.css"));
	html_append_data(out, report);
	g_string_append_printf(
		out,
		"</script>\n<script>\n%s"
		"smolderViewer.mount(document.getElementById('viewer'))\n"
		"\t.setData(JSON.parse(document.getElementById('profile').textContent));\n"
		"</script>\n</html>\n",
		web_asset("viewer.js"));
	return g_string_free_to_bytes(out);
}
