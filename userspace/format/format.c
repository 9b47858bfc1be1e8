#include "format/format.h"

#include "base/error.h"
#include "format/firefox.h"
#include "format/folded.h"
#include "format/html.h"
#include "format/jsonl.h"
#include "format/pprof.h"
#include "format/writers.h"

static const Format formats[] = {
	{"html", ".html", "text/html; charset=utf-8", .has_tracks = TRUE, .is_picture = TRUE,
	 .write = html_write},
	{"svg", ".svg", "image/svg+xml", .one_value = TRUE, .is_picture = TRUE, .write = svg_write},
	{"pprof", ".pb.gz", "application/octet-stream", .labelled = TRUE, .write = pprof_write},
	{"folded", ".folded", "text/plain; charset=utf-8", .one_value = TRUE,
	 .write = folded_write},
	{"text", ".txt", "text/plain; charset=utf-8", .write = text_write},
	{"jsonl", ".jsonl", "application/jsonl", .timed = TRUE, .labelled = TRUE,
	 .write = jsonl_write},
	{"firefox", ".json.gz", "application/gzip", .timed = TRUE, .labelled = TRUE,
	 .write = firefox_write},
};

/* What others call a pprof file; `go build` looks for default.pgo. */
static const char *const pprof_extensions[] = {".pprof", ".pgo"};

const Format *format_by_name(const char *name, GError **error)
{
	for (gsize i = 0; i < G_N_ELEMENTS(formats); i++)
		if (!g_ascii_strcasecmp(name, formats[i].name) ||
		    !g_ascii_strcasecmp(name, formats[i].extension + 1))
			return &formats[i];
	(void)error_usage(
		error,
		"there is no format \"%s\"; use html, svg, pprof, folded, text, jsonl or firefox",
		name);
	return NULL;
}

const Format *format_by_path(const char *path, GError **error)
{
	g_autofree char *lower = g_ascii_strdown(path, -1);

	for (gsize i = 0; i < G_N_ELEMENTS(formats); i++)
		if (g_str_has_suffix(lower, formats[i].extension))
			return &formats[i];
	for (gsize i = 0; i < G_N_ELEMENTS(pprof_extensions); i++)
		if (g_str_has_suffix(lower, pprof_extensions[i]))
			return format_by_name("pprof", error);
	(void)error_usage(
		error,
		"cannot tell the format of %s; end it in .html, .svg, .pb.gz, .folded, .txt, .jsonl or .json.gz, or add --format NAME",
		path);
	return NULL;
}
