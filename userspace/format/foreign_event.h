/* An event that a file gives only by name. */
#pragma once

#include <glib.h>

/* Its pprof sample type, in a new string: "cpu" for "cpu-clock:u", "off_cpu" for "off-cpu". */
static inline char *foreign_event_type(const char *name)
{
	if (g_str_has_prefix(name, "cpu-clock"))
		return g_strdup("cpu");
	return g_strcanon(g_strdup(name), G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '_');
}
