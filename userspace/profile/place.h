/*
 * The names of one place in generated or interpreted code, apart from any profile: a function, or
 * several if some were inlined. It is immutable and counted, so a sample that waits keeps its names
 * whatever becomes of the code.
 */
#pragma once

#include "profile/profile.h"

typedef struct Place Place;

typedef struct {
	const char *name, *file; /* `file` may be NULL */
	guint32 line;
	FrameKind kind;
	FrameFlags flags;
	guint32 start_line; /* the function's first line, or 0 if unknown */
} PlaceFrame;

/* Copies the frames, the innermost first, and marks all but the last as inlined. */
Place *place_new(const PlaceFrame *frames, guint length);
Place *place_ref(Place *place);
void place_unref(Place *place);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Place, place_unref)

const PlaceFrame *place_frames(const Place *place, guint *length);

/* Its frames' ids in a profile. They are remembered by `serial`, which no other profile has. */
const FrameId *place_ids(Place *place, Profile *profile, guint64 serial, guint *length);
