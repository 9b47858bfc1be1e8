#include "elf/other_manglings.h"

#include <stdlib.h>
#include <string.h>

gsize ocaml_stem_length(const char *name)
{
	if (!g_str_has_prefix(name, "caml") || !g_ascii_isupper(name[4]) ||
	    !(strpbrk(name, ".$") || strstr(name, "__")))
		return 0;

	const char *number = strrchr(name, '_');

	if (!number || !number[1] || number[1 + strspn(number + 1, "0123456789")] ||
	    (!strncmp(number - 3, "fun", 3) && strchr("._$", number[-4])))
		return strlen(name);
	return number - name;
}

char *ocaml_demangle(const char *name)
{
	const char *end = name + ocaml_stem_length(name);

	if (end == name)
		return NULL;

	GString *text = g_string_new("");

	for (const char *at = name + strlen("caml"); at < end;) {
		gboolean is_escape =
			*at == '$' && g_ascii_isdigit(at[1]) && g_ascii_isxdigit(at[2]);
		gboolean is_separator =
			*at == '_' && at[1] == '_' && !g_str_has_suffix(text->str, ".");

		if (is_escape && at[1] != '0')
			g_string_append_c(text, (char)(g_ascii_xdigit_value(at[1]) << 4 |
						       g_ascii_xdigit_value(at[2])));
		else
			g_string_append_c(text, is_separator || *at == '$' ? '.' : *at);
		at += is_escape ? 3 : is_separator ? 2 : 1;
	}
	return g_string_free(text, FALSE);
}

/*
 * A scope is a length, a name and an underscore. The function's own name may follow a counter,
 * which looks like a length, and in a wrapper's name it always does.
 */
static const char *skip_scope(const char *at, gboolean has_counter, GString *text)
{
	char *scope;
	gsize length = g_ascii_isdigit(*at) ? strtoul(at, &scope, 10) : 0;

	if (!length || strnlen(scope, length) < length || scope[length] != '_' ||
	    !scope[length + 1] || (has_counter && !g_ascii_isdigit(scope[length + 1])) ||
	    strspn(scope, "_") >= length || g_str_has_prefix(scope, "__pyx"))
		return NULL;
	g_string_append_c(g_string_append_len(text, scope, (gssize)length), '.');
	return scope + length + 1;
}

char *cython_demangle(const char *name)
{
	static const char *const prefixes[] = {"__pyx_pw_", "__pyx_pf_", "__pyx_f_", "__pyx_gb_"};
	const char *at = NULL;

	for (gsize i = 0; i < G_N_ELEMENTS(prefixes) && !at; i++)
		if (g_str_has_prefix(name, prefixes[i]))
			at = name + strlen(prefixes[i]);
	if (!at)
		return NULL;

	gboolean is_wrapper = g_str_has_prefix(name, prefixes[0]) && !strstr(name, "_lambda");
	GString *text = g_string_new("");

	for (const char *next; (next = skip_scope(at, is_wrapper, text));)
		at = next;
	if (!text->len)
		return g_string_free(text, TRUE);
	return g_string_free(g_string_append(text, at + strspn(at, "0123456789")), FALSE);
}
