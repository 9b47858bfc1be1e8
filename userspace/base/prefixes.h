/* Tells a name's family by how it starts. */
#pragma once

#include <glib.h>

/* `prefixes` ends with NULL. */
static inline gboolean has_any_prefix(const char *text, const char *const *prefixes)
{
	for (; *prefixes; prefixes++)
		if (g_str_has_prefix(text, *prefixes))
			return TRUE;
	return FALSE;
}
