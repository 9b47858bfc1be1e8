#include "format/format.h"

#include <string.h>

#include "base/error.h"
#include "format/folded.h"
#include "format/gzip.h"
#include "format/html.h"
#include "format/pprof.h"
#include "format/read_limits.h"
#include "format/writers.h"

static const Format formats[] = {
	{"html", ".html", "text/html; charset=utf-8", .write = html_write},
	{"svg", ".svg", "image/svg+xml", .one_value = TRUE, .write = svg_write},
	{"pprof", ".pb.gz", "application/octet-stream", .labelled = TRUE, .write = pprof_write},
	{"folded", ".folded", "text/plain; charset=utf-8", .one_value = TRUE,
	 .write = folded_write},
	{"text", ".txt", "text/plain; charset=utf-8", .write = text_write},
	{"jsonl", ".jsonl", "application/jsonl", .timed = TRUE, .labelled = TRUE,
	 .write = jsonl_write},
};

const Format *format_by_name(const char *name, GError **error)
{
	for (gsize i = 0; i < G_N_ELEMENTS(formats); i++)
		if (!g_ascii_strcasecmp(name, formats[i].name) ||
		    !g_ascii_strcasecmp(name, formats[i].extension + 1))
			return &formats[i];
	(void)error_usage(error,
			  "there is no format \"%s\"; use html, svg, pprof, folded, text or jsonl",
			  name);
	return NULL;
}

const Format *format_by_path(const char *path, GError **error)
{
	g_autofree char *lower = g_ascii_strdown(path, -1);

	for (gsize i = 0; i < G_N_ELEMENTS(formats); i++)
		if (g_str_has_suffix(lower, formats[i].extension))
			return &formats[i];
	(void)error_usage(
		error,
		"cannot tell the format of %s; end it in .html, .svg, .pb.gz, .folded, .txt or .jsonl, or add --format NAME",
		path);
	return NULL;
}

static gboolean starts_with(GBytes *bytes, const char *prefix)
{
	gsize size;
	const char *data = g_bytes_get_data(bytes, &size);

	return size >= strlen(prefix) && !memcmp(data, prefix, strlen(prefix));
}

/* What people hand over by mistake. */
static gboolean check_not_mistaken(GBytes *bytes, GError **error)
{
	static const struct {
		const char *prefix, *message;
	} mistakes[] = {
		{"PERFILE2", "it is a perf.data file; fold `perf script`'s output first"},
		{"\177ELF", "it is a program, not a profile; try `smolder record -- PROGRAM`"},
		{"<!DOCTYPE",
		 "it is a web page; open it in a browser, or view a .pb.gz or .folded file"},
		{"<?xml",
		 "it is a picture; open it in a browser, or view a .pb.gz or .folded file"},
		{"{\"", "it is JSON; view a .pb.gz or .folded file"},
		{"\xff\xfe", "it is UTF-16 text; save it as UTF-8"},
		{"\xfe\xff", "it is UTF-16 text; save it as UTF-8"},
	};

	for (gsize i = 0; i < G_N_ELEMENTS(mistakes); i++)
		if (starts_with(bytes, mistakes[i].prefix))
			return error_failed(error, "%s", mistakes[i].message);
	return TRUE;
}

Profile *format_read(GBytes *bytes, GError **error)
{
	g_autoptr(GBytes) plain = gzip_has_magic(bytes)
					  ? gzip_expand(bytes, MAX_EXPANDED_BYTES, error)
					  : g_bytes_ref(bytes);

	if (!plain || !check_not_mistaken(plain, error))
		return NULL;

	gsize size;
	const char *data = g_bytes_get_data(plain, &size);

	/* Text has no zero byte, and pprof always has: the length of its first, empty, string. */
	if (size && memchr(data, 0, size))
		return pprof_read(plain, error);
	return folded_read(plain, error);
}
