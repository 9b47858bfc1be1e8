/* Tells a file's format by its content. */
#include <string.h>

#include "base/error.h"
#include "base/user_file.h"
#include "format/folded.h"
#include "format/format.h"
#include "format/gzip.h"
#include "format/jsonl.h"
#include "format/perf_script.h"
#include "format/pprof.h"
#include "format/read_limits.h"

#define SNIFFED_BYTES 65536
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

static Profile *read_json(GBytes *bytes, GError **error)
{
	gsize size;
	const char *data = g_bytes_get_data(bytes, &size);
	gsize part = MIN(size, SNIFFED_BYTES);
	gboolean is_ours = memmem(data, part, BYTES("\"wall_ns\"")) != NULL;

	for (gsize i = 0; !is_ours && i < G_N_ELEMENTS(by_key); i++) {
		if (memmem(data, part, by_key[i].mark, by_key[i].length) ||
		    memmem(data + size - part, part, by_key[i].mark, by_key[i].length)) {
			(void)error_failed(error, "%s", by_key[i].message);
			return NULL;
		}
	}
	if (is_ours)
		return jsonl_read(bytes, error);
	(void)error_failed(error, "it is JSON of an unknown kind; " READABLE);
	return NULL;
}

Profile *format_read_saved(GBytes *bytes, SavedDiff *saved, GError **error)
{
	g_autoptr(GBytes) plain = gzip_has_magic(bytes)
					  ? gzip_expand(bytes, MAX_EXPANDED_BYTES, error)
					  : g_bytes_ref(bytes);

	if (!plain)
		return NULL;

	gsize size;
	const char *data = g_bytes_get_data(plain, &size);

	if (!size)
		return folded_read(plain, error);
	for (gsize i = 0; i < G_N_ELEMENTS(by_start); i++) {
		if (size >= by_start[i].length &&
		    !memcmp(data, by_start[i].mark, by_start[i].length)) {
			(void)error_failed(error, "%s", by_start[i].message);
			return NULL;
		}
	}
	/* Text has no zero byte, and pprof always has: the length of its first, empty, string. */
	if (memchr(data, 0, size))
		return pprof_read_saved(plain, saved, error);
	if (is_json(data, size))
		return read_json(plain, error);
	return perf_script_is_likely(plain) ? perf_script_read(plain, error)
					    : folded_read(plain, error);
}

Profile *format_read(GBytes *bytes, GError **error)
{
	return format_read_saved(bytes, NULL, error);
}
