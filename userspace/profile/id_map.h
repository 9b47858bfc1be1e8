/* Remembers which id of one profile stands for which of another. A zeroed map is empty. */
#pragma once

#include <glib.h>
#include <string.h>

typedef struct {
	guint32 *ids; /* each plus 1, or 0 */
	gsize length;
} IdMap;

static inline void id_map_clear(IdMap *map)
{
	g_free(map->ids);
	*map = (IdMap){0};
}

static inline gboolean id_map_has(const IdMap *map, guint32 from)
{
	return from < map->length && map->ids[from];
}

static inline guint32 id_map_get(const IdMap *map, guint32 from)
{
	return map->ids[from] - 1;
}

/* Returns `to`. */
static inline guint32 id_map_set(IdMap *map, guint32 from, guint32 to)
{
	if (from >= map->length) {
		gsize length = (gsize)from + from / 2 + 16;

		map->ids = g_renew(guint32, map->ids, length);
		memset(map->ids + map->length, 0, (length - map->length) * sizeof(guint32));
		map->length = length;
	}
	map->ids[from] = to + 1;
	return to;
}
