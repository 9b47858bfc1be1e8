#include "runtime/hotspot/descriptor.h"

#include <string.h>

/* Returns what follows the type, or NULL. */
static const char *append_type(GString *out, const char *at)
{
	static const char letters[] = "BCDFIJSZ";
	static const char *const primitives[] = {"byte", "char", "double", "float",
						 "int",	 "long", "short",  "boolean"};
	gsize dimensions = strspn(at, "[");

	at += dimensions;
	if (*at == 'L')
		for (at++; *at && *at != ';'; at++)
			g_string_append_c(out, *at == '/' ? '.' : *at);
	else if (*at && strchr(letters, *at))
		g_string_append(out, primitives[strchr(letters, *at) - letters]);
	else
		return NULL;
	while (dimensions--)
		g_string_append(out, "[]");
	return *at ? at + 1 : NULL;
}

void jvm_append_parameters(GString *out, const char *descriptor)
{
	const char *first = descriptor + (*descriptor == '(');

	g_string_append_c(out, '(');
	for (const char *at = first; at && *at != ')'; at = append_type(out, at))
		g_string_append(out, at == first ? "" : ",");
	g_string_append_c(out, ')');
}
