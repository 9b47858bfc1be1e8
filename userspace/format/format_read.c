/* Tells a file's format by its content. */
#include <string.h>

#include "base/error.h"
#include "base/user_file.h"
#include "format/folded.h"
#include "format/format.h"
#include "format/jsonl.h"
#include "format/perf_script.h"
#include "format/pprof.h"

/* perf's header can be long. */
#define SNIFFED_BYTES (1 << 20)
#define BYTES(text) text, sizeof(text) - 1
#define READABLE "view reads pprof, folded, `perf script` text and smolder's .jsonl"

typedef struct {
	const char *mark;
	gsize length;
	const char *message;
} OtherFormat;

/* What people hand over by mistake, by how it starts. */
static const OtherFormat by_start[] = {
	{BYTES("PERFILE2"), "it is a perf.data file; try `perf script -i FILE | smolder view -`"},
	{BYTES("2ELIFREP"), "it is a perf.data file; try `perf script -i FILE | smolder view -`"},
	{BYTES("FLR\0"),
	 "it is a Java Flight Recorder (JFR) file; async-profiler's `jfrconv` turns it into pprof or folded"},
	/* A header of five words: 0, 3, 0, the period and 0. */
	{BYTES("\0\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0"),
	 "it is a gperftools CPU profile; `pprof -proto PROGRAM FILE` turns it into pprof"},
	{BYTES("\0\0\0\0\3\0\0\0\0\0\0\0"),
	 "it is a gperftools CPU profile; `pprof -proto PROGRAM FILE` turns it into pprof"},
	{BYTES("heap profile:"),
	 "it is a heap profile in gperftools' text; `pprof -proto PROGRAM FILE` turns it into pprof"},
	{BYTES("\177ELF"), "it is a program, not a profile; try `smolder record -- PROGRAM`"},
	{BYTES("<!DOCTYPE"),
	 "it is a web page; open it in a browser, or view a .pb.gz or .folded file"},
	{BYTES("<?xml"), "it is a picture; open it in a browser, or view a .pb.gz or .folded file"},
	{BYTES("\xff\xfe"), "it is UTF-16 text; save it as UTF-8"},
	{BYTES("\xfe\xff"), "it is UTF-16 text; save it as UTF-8"},
};

/* JSON, by what stands near its start or its end. */
static const OtherFormat by_key[] = {
	{BYTES("speedscope.app/file-format-schema"),
	 "it is a speedscope file; open it in speedscope. " READABLE},
	{BYTES("\"callFrame\""),
	 "it is a V8 .cpuprofile; open it in Chrome's DevTools, or use `smolder record -- node ...`"},
	{BYTES("\"preprocessedProfileVersion\""),
	 "it is a Firefox Profiler file; open it at profiler.firefox.com. " READABLE},
	{BYTES("\"traceEvents\""), "it is a Chrome trace; open it in Perfetto. " READABLE},
};

static gboolean is_json(const char *data, gsize size)
{
	g_autofree char *start = g_strndup(data, MIN(size, 256));

	return g_regex_match_simple("^(" BYTE_ORDER_MARK ")?\\s*(\\[\\s*)?\\{\\s*\"", start,
				    G_REGEX_RAW, 0);
}

static gboolean check_start(const GString *start, GError **error)
{
	for (gsize i = 0; i < G_N_ELEMENTS(by_start); i++)
		if (start->len >= by_start[i].length &&
		    !memcmp(start->str, by_start[i].mark, by_start[i].length))
			return error_failed(error, "%s", by_start[i].message);
	return TRUE;
}

static const char *name_other_json(const GString *text)
{
	gsize part = MIN(text->len, SNIFFED_BYTES);

	for (gsize i = 0; i < G_N_ELEMENTS(by_key); i++)
		if (memmem(text->str, part, by_key[i].mark, by_key[i].length) ||
		    memmem(text->str + text->len - part, part, by_key[i].mark, by_key[i].length))
			return by_key[i].message;
	return "it is JSON of an unknown kind; " READABLE;
}

/* Text has no zero byte, and pprof always has: the length of its first, empty, string. */
static gboolean is_text(const GString *held)
{
	return !memchr(held->str, 0, held->len);
}

static Profile *read_whole(Input *input, SavedDiff *saved, GError **error)
{
	const GString *held = input_held(input);

	if (!input_fill_all(input, error))
		return NULL;
	if (!is_text(held)) {
		g_autoptr(GBytes) bytes = g_bytes_new_static(held->str, held->len);

		return pprof_read_saved(bytes, saved, error);
	}
	if (!is_json(held->str, held->len))
		return folded_read(input, error);
	(void)error_failed(error, "%s", name_other_json(held));
	return NULL;
}

Profile *format_read_input(Input *input, SavedDiff *saved, GError **error)
{
	const GString *held = input_held(input);

	if (!input_fill(input, SNIFFED_BYTES, error) || !check_start(held, error))
		return NULL;
	/* These two spell out each sample's stack, and soon run to gigabytes. */
	if (is_json(held->str, held->len) && strstr(held->str, "\"wall_ns\""))
		return jsonl_read(input, error);
	if (is_text(held) && !is_json(held->str, held->len) && perf_script_is_likely(held->str))
		return perf_script_read(input, error);
	return read_whole(input, saved, error);
}

Profile *format_read(GBytes *bytes, GError **error)
{
	g_autoptr(Input) input = input_new(bytes);

	return format_read_input(input, NULL, error);
}
