#include "format/escape.h"

#include <string.h>

static gboolean is_unsafe(gunichar c)
{
	return c < 0x20 || (c >= 0x7f && c < 0xa0) || /* controls */
	       (c >= 0x2028 && c <= 0x202e) ||	      /* line ends, direction overrides */
	       (c >= 0x2066 && c <= 0x2069) ||	      /* direction isolates */
	       c == 0xfffe || c == 0xffff;	      /* not allowed in XML */
}

static void escape(GString *out, const char *text, const char *special,
		   void (*replace)(GString *, gunichar))
{
	const char *at = text;

	while (*at) {
		gunichar c = (guchar)*at < 0x80 ? (guchar)*at : g_utf8_get_char(at);
		const char *next = g_utf8_next_char(at);

		if (is_unsafe(c) || (c < 0x80 && !g_ascii_isalnum(c) && strchr(special, (int)c))) {
			g_string_append_len(out, text, at - text);
			replace(out, c);
			text = next;
		}
		at = next;
	}
	g_string_append_len(out, text, at - text);
}

static void replace_with_entity(GString *out, gunichar c)
{
	if (is_unsafe(c))
		g_string_append_c(out, '?');
	else
		g_string_append_printf(out, "&#%u;", c);
}

static void replace_with_code(GString *out, gunichar c)
{
	g_string_append_printf(out, "\\u%04x", c);
}

void escape_plain(GString *out, const char *text)
{
	escape(out, text, "", replace_with_entity);
}

void escape_xml(GString *out, const char *text)
{
	escape(out, text, "<>&\"'", replace_with_entity);
}

void escape_json(GString *out, const char *text)
{
	g_string_append_c(out, '"');
	escape(out, text, "<\"\\", replace_with_code);
	g_string_append_c(out, '"');
}
