#include "format/spelling.h"

static void append_source(GString *out, const char *file, guint32 line)
{
	g_string_append(out, file);
	if (line)
		g_string_append_printf(out, ":%u", line);
}

/* The rest of a path differs from one installation to the next. */
static const char *short_source(const char *file)
{
	return g_str_has_prefix(file, "node:") ? file : path_with_folder(file);
}

/* Such a name, "libz.so.1+0x4970", says where it is. */
static gboolean is_named_by_offset(const TreeFunction *function)
{
	const char *binary = path_name(function->place);

	return g_str_has_prefix(function->name, binary) &&
	       g_str_has_prefix(function->name + strlen(binary), "+0x");
}

char *spelling_of_place(const TreeFunction *function)
{
	GString *out = g_string_new(NULL);
	guint32 line = function->line ?: function->start_line;
	gboolean is_in_binary = !g_str_equal(function->place, function->file);

	if (function->kind == FRAME_KERNEL)
		g_string_append(out, "kernel");
	else if (is_in_binary && !is_named_by_offset(function))
		g_string_append(out, path_name(function->place));
	if (*function->file)
		append_source(g_string_append(out, out->len ? ", " : ""),
			      is_in_binary ? path_name(function->file)
					   : short_source(function->file),
			      line);
	return g_string_free(out, FALSE);
}

char *spelling_in_folded(const TreeFunction *function)
{
	GString *out = g_string_new(function->name);

	/* A Java name holds its package and class. */
	if (frame_kind_is_language(function->kind) && function->kind != FRAME_JAVA &&
	    *function->file) {
		append_source(g_string_append(out, " ("), short_source(function->file),
			      function->start_line);
		g_string_append_c(out, ')');
	}
	return g_string_free(out, FALSE);
}

void spelling_parse_folded(FunctionKey *key, GStringChunk *texts)
{
	const char *open = g_strrstr(key->name, " ("), *colon = open ? strrchr(open, ':') : NULL;
	gsize digits = colon ? strspn(colon + 1, G_CSET_DIGITS) : 0;

	if (!digits || !g_str_equal(colon + 1 + digits, ")"))
		return;
	key->place = g_string_chunk_insert_len(texts, open + 2, colon - open - 2);
	key->start_line = MIN(g_ascii_strtoull(colon + 1, NULL, 10), G_MAXUINT32);
	key->name = g_string_chunk_insert_len(texts, key->name, open - key->name);
}
