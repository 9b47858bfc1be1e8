#include "profile/place.h"

struct Place {
	guint references;
	guint length : 31, lacks_name : 1;
	guint64 serial;
	PlaceReviser *reviser; /* or NULL */
	PlaceFrame frames[];   /* followed by their ids */
};

static FrameId *ids_of(Place *place)
{
	return (FrameId *)(place->frames + place->length);
}

static PlaceFrame frame_copy(PlaceFrame frame)
{
	frame.name = g_ref_string_new_intern(frame.name);
	frame.file = g_ref_string_new_intern(frame.file ?: "");
	return frame;
}

static void frame_release(const PlaceFrame *frame)
{
	g_ref_string_release((char *)frame->name);
	g_ref_string_release((char *)frame->file);
}

static void reviser_free(PlaceReviser *reviser)
{
	reviser->free(reviser->context);
	g_free(reviser);
}

Place *place_new(const PlaceFrame *frames, guint length)
{
	Place *place = g_malloc0(sizeof(Place) + length * (sizeof(PlaceFrame) + sizeof(FrameId)));

	place->references = 1;
	place->length = length;
	for (guint i = 0; i < length; i++) {
		place->frames[i] = frame_copy(frames[i]);
		if (i + 1 < length)
			place->frames[i].flags |= FRAME_INLINED;
	}
	return place;
}

Place *place_ref(Place *place)
{
	place->references++;
	return place;
}

void place_unref(Place *place)
{
	if (!place || --place->references)
		return;
	for (guint i = 0; i < place->length; i++)
		frame_release(&place->frames[i]);
	g_clear_pointer(&place->reviser, reviser_free);
	g_free(place);
}

const PlaceFrame *place_frames(const Place *place, guint *length)
{
	*length = place->length;
	return place->frames;
}

void place_await(Place *place, const PlaceReviser *reviser)
{
	place->reviser = g_memdup2(reviser, sizeof(*reviser));
	place_is_awaited(place);
}

void place_await_name(Place *place, const PlaceReviser *reviser)
{
	place->lacks_name = TRUE;
	place_await(place, reviser);
}

gboolean place_lacks_name(const Place *place)
{
	return place->lacks_name;
}

gboolean place_has_no_name(const Place *place)
{
	return place->lacks_name && !place->reviser;
}

void place_revise(Place *place, guint index, const PlaceFrame *frame)
{
	PlaceFrame before = place->frames[index];

	place->frames[index] = frame_copy(*frame);
	frame_release(&before);
	place->serial = 0;
	place->lacks_name = FALSE;
}

gboolean place_is_awaited(Place *place)
{
	PlaceProgress progress = place->reviser
					 ? place->reviser->revise(place, place->reviser->context)
					 : PLACE_FINAL;

	if (progress == PLACE_FINAL)
		g_clear_pointer(&place->reviser, reviser_free);
	return progress == PLACE_AWAITED;
}

const FrameId *place_ids(Place *place, Profile *profile, guint64 serial, guint *length)
{
	place_is_awaited(place);
	for (guint i = 0; place->serial != serial && i < place->length; i++) {
		const PlaceFrame *from = &place->frames[i];
		Frame frame = {
			.name = profile_add_string(profile, from->name),
			.file = profile_add_string(profile, from->file),
			.line = from->line,
			.start_line = from->start_line,
			.kind = from->kind,
			.flags = from->flags,
		};

		ids_of(place)[i] = profile_add_frame(profile, &frame);
	}
	place->serial = serial;
	*length = place->length;
	return ids_of(place);
}
