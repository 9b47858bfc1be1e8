/* What the readers refuse, so that no file costs much more than its size suggests. */
#pragma once

#include "profile/profile.h"

/* Of a file that is read a line at a time; of one that is held whole, and of that if gzipped. */
#define MAX_STREAMED_BYTES ((guint64)256 << 30)
#define MAX_WHOLE_BYTES ((gsize)1 << 30)
#define MAX_EXPANDED_BYTES ((gsize)512 << 20)
#define MAX_LINE_BYTES (128U << 20)
#define MAX_TIMED_SAMPLES 32000000U
#define MAX_DECODED_BYTES ((gsize)2 << 30)
#define MAX_NAME_BYTES (1U << 20)
#define MAX_DEPTH 65536U
#define MAX_STACK_NODES 16000000U
#define MAX_FRAMES_READ 250000000U /* over all samples */
#define MAX_SAMPLE_TYPES 128U	   /* a recording has up to 72 */
#define MAX_LABELS 1024U	   /* on one sample */
/* Of nanoseconds, in 2116: the sum of two cannot overflow. */
#define MAX_TIME (G_MAXINT64 / 2 - 511)

/* Of the magnitudes of one sample type. With it, no sum or difference can overflow. */
#define MAX_SUM ((guint64)1 << 61)

/* Adds a value's magnitude to `sum`, unless that would pass MAX_SUM. */
static inline gboolean sum_within_limit(guint64 *sum, gint64 value)
{
	guint64 magnitude = value < 0 ? -(guint64)value : (guint64)value;

	if (magnitude > MAX_SUM - *sum)
		return FALSE;
	*sum += magnitude;
	return TRUE;
}

/* Each of these fails with a message that names the limit. */
gboolean read_limits_check_name(const char *name, GError **error);
/* Of a stack that has just been added, and of the profile's call tree. */
gboolean read_limits_check_stack(const Profile *profile, gsize depth, GError **error);
/* profile_add_event(), for an event whose samples are counted. */
gboolean read_limits_add_event(Profile *profile, const Event *event, guint32 *index,
			       GError **error);
gboolean read_limits_add_value(guint64 *sum, gint64 value, GError **error);
gboolean read_limits_check_samples(const Profile *profile, GError **error);
