#include "format/read_limits.h"

#include <string.h>

#include "base/error.h"

gboolean read_limits_check_name(const char *name, GError **error)
{
	return strlen(name) <= MAX_NAME_BYTES ||
	       error_failed(error, "a name is longer than the limit of %u bytes", MAX_NAME_BYTES);
}

gboolean read_limits_check_stack(const Profile *profile, gsize depth, GError **error)
{
	if (depth > MAX_DEPTH)
		return error_failed(error, "the stack is deeper than the limit of %u frames",
				    MAX_DEPTH);
	return profile_stack_count(profile) <= MAX_STACK_NODES ||
	       error_failed(error, "the call tree passes the limit of %u nodes", MAX_STACK_NODES);
}

gboolean read_limits_add_event(Profile *profile, const Event *event, guint32 *index, GError **error)
{
	guint types = 0;

	*index = profile_add_event(profile, event);
	for (guint32 i = 0; i < profile_event_count(profile); i++)
		types += 2 + profile_event(profile, i)->counter_count;
	return types <= MAX_SAMPLE_TYPES ||
	       error_failed(error, "its events pass the limit of %u sample types",
			    MAX_SAMPLE_TYPES);
}

gboolean read_limits_add_value(guint64 *sum, gint64 value, GError **error)
{
	return sum_within_limit(sum, value) ||
	       error_failed(error, "its values add up past the limit of %.1e", (double)MAX_SUM);
}

gboolean read_limits_check_samples(const Profile *profile, GError **error)
{
	return profile_sample_count(profile) <= MAX_TIMED_SAMPLES ||
	       error_failed(error, "it passes the limit of %u samples", MAX_TIMED_SAMPLES);
}
