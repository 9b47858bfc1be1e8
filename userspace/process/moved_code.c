#include "process/moved_code.h"

#include <libdeflate.h>

#include "base/clock.h"

#define PIECE (1U << 20)
#define COPYING_MAX (3 * SECOND)
#define COMPARING_INTERVAL (200 * MILLISECOND)

static gboolean has_checksum(const Process *process, const Mapping *mapping, guint64 expected)
{
	g_autofree guint8 *piece = g_malloc(PIECE);
	guint32 checksum = 0;

	for (guint64 at = mapping->start; at < mapping->end; at += PIECE) {
		gsize size = MIN(mapping->end - at, PIECE);

		if (!process_read(process, at, piece, size))
			return FALSE;
		checksum = libdeflate_crc32(checksum, piece, size);
	}
	return checksum == expected;
}

static Answer settle(const Process *process, const Mapping *mapping, gboolean has_run, guint64 now)
{
	guint64 checksum;
	Answer answer = object_checksum(mapping->original, mapping->offset,
					mapping->end - mapping->start, &checksum);
	/* The code that does the copying may have a caller in what it copies. */
	gboolean may_change = answer == ANSWER_READY && !has_run && !process->ended &&
			      !mapping->died && now < mapping->born + COPYING_MAX;

	if (answer == ANSWER_PENDING ||
	    (may_change && now < mapping->compared + COMPARING_INTERVAL))
		return ANSWER_PENDING;

	/* The memory says nothing of a mapping that has gone. */
	gboolean is_copy = answer == ANSWER_READY && !mapping->died &&
			   has_checksum(process, mapping, checksum);

	if (answer == ANSWER_FAILED || process_is_stalled(process))
		return ANSWER_READY;
	if (!is_copy && may_change) {
		mapping_note_difference(mapping, now);
		return ANSWER_PENDING;
	}
	mapping_settle(mapping, is_copy);
	return mapping_is_generated(mapping);
}

Answer moved_code_settle(const Process *process, const Mapping *mapping, gboolean has_run,
			 guint64 now, Urgency urgency)
{
	if (!mapping->original)
		return mapping_is_generated(mapping);

	Answer answer = settle(process, mapping, has_run, now);

	return answer == ANSWER_PENDING && urgency == URGENCY_NOW ? ANSWER_READY : answer;
}
