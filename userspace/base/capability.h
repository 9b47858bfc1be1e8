/* Asking libcap about one capability. */
#pragma once

#include <glib.h>
#include <sys/capability.h>

/* `set` is CAP_EFFECTIVE or CAP_PERMITTED. */
static inline gboolean capability_is_in(cap_t held, cap_flag_t set, cap_value_t capability)
{
	cap_flag_value_t value;

	return !cap_get_flag(held, capability, set, &value) && value == CAP_SET;
}
