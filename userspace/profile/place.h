/*
 * The names of one place in generated or interpreted code, apart from any profile: a function, or
 * several if some were inlined. It is counted, so a sample that waits keeps its names whatever
 * becomes of the code.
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

typedef enum {
	PLACE_AWAITED, /* its samples should wait */
	PLACE_OVERDUE, /* they should go on with the names that it has */
	PLACE_FINAL,
} PlaceProgress;

/* For a place whose true names are in a file that is still being read, such as a source map. */
typedef struct {
	/* Asked until it gives PLACE_FINAL, at which it may have called place_revise(). */
	PlaceProgress (*revise)(Place *place, void *context);
	void *context;
	GDestroyNotify free;
} PlaceReviser;

void place_await(Place *place, const PlaceReviser *reviser);
/* The same for one whose name is only a stand-in until it has been revised. */
void place_await_name(Place *place, const PlaceReviser *reviser);
void place_revise(Place *place, guint index, const PlaceFrame *frame);
/* Takes the true names if they have come. TRUE if they are still worth waiting for. */
gboolean place_is_awaited(Place *place);
/* Whether it has that stand-in now; and whether it will keep it. */
gboolean place_lacks_name(const Place *place);
gboolean place_has_no_name(const Place *place);

/* Its frames' ids in a profile. They are remembered by `serial`, which no other profile has. */
const FrameId *place_ids(Place *place, Profile *profile, guint64 serial, guint *length);
