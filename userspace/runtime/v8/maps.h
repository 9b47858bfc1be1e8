/* One process's source maps, and the renaming of its frames by them. */
#pragma once

#include "process/process.h"
#include "profile/place.h"
#include "runtime/v8/map_loader.h"

/* Follows the name of a function that its line does not tell from others. */
#define V8_COLUMN_FORMAT ":col%u"

typedef struct V8Maps V8Maps;

/* Both must outlive it. */
V8Maps *v8_maps_new(MapLoader *loader, const Process *process);
void v8_maps_free(V8Maps *maps);

/* Reads a script's sourceMappingURL, or gives NULL. */
typedef char *(*V8UrlReader)(const void *context);

/* A new reference to the map of the script with this name and hash; or NULL. `maps` may be NULL. */
MapRequest *v8_maps_find(V8Maps *maps, const char *name, guint64 hash, V8UrlReader read_url,
			 const void *context);
/* Forgets the maps that have not been asked for since the last time. */
void v8_maps_age(V8Maps *maps);

/* Where a function is in its script, which is what its map knows it by. */
typedef struct {
	MapRequest *map; /* or NULL */
	TextPoint start;
	TextPoint name; /* the identifier that names it, if `has_name` */
	gboolean has_name, is_top_level;
	gsize name_length;     /* without the column that was added to it */
	gboolean keeps_column; /* it has one, and no written name to tell it by */
} V8Definition;

typedef struct {
	V8Definition function;
	TextPoint point;
} V8FramePoint;

/* Has each of the place's frames renamed by its map, now or once that has been read. */
void v8_maps_apply(Place *place, const V8FramePoint *points);
