/* What the readers refuse, so that no file costs much more than its size suggests. */
#pragma once

#include <glib.h>

#define MAX_EXPANDED_BYTES ((gsize)512 << 20)
#define MAX_DECODED_BYTES ((gsize)2 << 30)
#define MAX_NAME_BYTES (1U << 20)
#define MAX_DEPTH 65536U
#define MAX_STACK_NODES 16000000U
#define MAX_FRAMES_READ 250000000U /* over all samples */
#define MAX_SAMPLE_TYPES 128U	   /* a recording has up to 72 */
#define MAX_LABELS 1024U	   /* on one sample */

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
