/*
 * The sampled ranges that one process holds now, each with a weight in bytes and the sample that it
 * came from. Every source of memory feeds this one model.
 */
#pragma once

#include "bpf/memory_types.h"
#include "collector/sample.h"

/* The sample that ranges came from. It is counted, as a range can be cut in two. */
typedef struct {
	SampleHead head;
	ResolvedStack *stack; /* NULL until it is given, and perhaps then */
	gboolean is_given;
	gsize *account; /* of bytes, to which it adds its own */
} Origin;

/* Copies `head`. */
Origin *origin_new(const SampleHead *head, gsize *account);
Origin *origin_ref(Origin *origin);
void origin_unref(Origin *origin);
/* Takes over the stack. */
void origin_give(Origin *origin, ResolvedStack *stack);

typedef struct {
	guint64 address, size;
	enum range_kind kind;
	gboolean came_with_growth; /* of a page: a file's, or one only read, does not */
	guint64 weight;
	guint64 counted; /* how much of its weight a snapshot shows; a page's is 0 until it is read
			  */
	Origin *origin;
} LiveRange;

typedef struct LiveSet LiveSet;

LiveSet *live_set_new(void);
LiveSet *live_set_copy(const LiveSet *set);
void live_set_free(LiveSet *set);

/* Copies the range, with a reference to its origin. It replaces any of its kind that it overlaps.
 */
void live_set_add(LiveSet *set, const LiveRange *range);
/* Removes the range of this kind that starts there. */
void live_set_remove(LiveSet *set, enum range_kind kind, guint64 address);
/* Takes these addresses out of the mappings, which lose weight in proportion. */
void live_set_unmap(LiveSet *set, guint64 address, guint64 size);

/* What its ranges count for. */
guint64 live_set_total(const LiveSet *set);
/* A new array of its LiveRanges, by kind and then by address. They last until they are removed. */
GPtrArray *live_set_ranges(const LiveSet *set);

/* Whether a range stays when each must weigh `least`. Its weight then makes up for those that go.
 */
gboolean live_range_survives(LiveRange *range, guint64 least);
/* Applies that to all, and returns how many went. */
guint live_set_thin(LiveSet *set, guint64 least);
