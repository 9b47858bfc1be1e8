#include "profile/place.h"

struct Place {
	guint references, length;
	guint64 serial;
	PlaceFrame frames[]; /* followed by their ids */
};

static FrameId *ids_of(Place *place)
{
	return (FrameId *)(place->frames + place->length);
}

Place *place_new(const PlaceFrame *frames, guint length)
{
	Place *place = g_malloc0(sizeof(Place) + length * (sizeof(PlaceFrame) + sizeof(FrameId)));

	place->references = 1;
	place->length = length;
	for (guint i = 0; i < length; i++) {
		place->frames[i] = frames[i];
		place->frames[i].name = g_ref_string_new_intern(frames[i].name);
		place->frames[i].file = g_ref_string_new_intern(frames[i].file ?: "");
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
	for (guint i = 0; i < place->length; i++) {
		g_ref_string_release((char *)place->frames[i].name);
		g_ref_string_release((char *)place->frames[i].file);
	}
	g_free(place);
}

const PlaceFrame *place_frames(const Place *place, guint *length)
{
	*length = place->length;
	return place->frames;
}

const FrameId *place_ids(Place *place, Profile *profile, guint64 serial, guint *length)
{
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
