#include "runtime/v8/maps.h"

struct V8Maps {
	MapLoader *loader;
	const Process *process;
	/* A map outlasts the caches of names, since a new build may have replaced its file. */
	GHashTable *young, *old;
};

static GHashTable *requests_new(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
				     (GDestroyNotify)map_request_unref);
}

V8Maps *v8_maps_new(MapLoader *loader, const Process *process)
{
	return g_memdup2(&(V8Maps){loader, process, requests_new(), requests_new()},
			 sizeof(V8Maps));
}

void v8_maps_free(V8Maps *maps)
{
	if (!maps)
		return;
	g_hash_table_unref(maps->young);
	g_hash_table_unref(maps->old);
	g_free(maps);
}

MapRequest *v8_maps_find(V8Maps *maps, const char *name, guint64 hash, V8UrlReader read_url,
			 const void *context)
{
	if (!maps)
		return NULL;

	g_autofree char *key = g_strdup_printf("%" G_GINT64_MODIFIER "x %s", hash, name);
	MappedScript script = {maps->process->pid, maps->process->root, name, hash};
	MapRequest *request = map_request_ref(g_hash_table_lookup(maps->young, key)
						      ?: g_hash_table_lookup(maps->old, key));

	request = request ?: map_loader_request(maps->loader, &script, read_url(context));
	if (request)
		g_hash_table_replace(maps->young, g_steal_pointer(&key), map_request_ref(request));
	return request;
}

void v8_maps_age(V8Maps *maps)
{
	if (!maps)
		return;
	g_hash_table_unref(maps->old);
	maps->old = maps->young;
	maps->young = requests_new();
}

static char *original_name(const SourceMap *map, const V8Definition *function, const char *name,
			   const SourceOrigin *start)
{
	SourceOrigin identifier;

	if (function->has_name && source_map_find(map, function->name, &identifier) &&
	    identifier.name)
		return g_strdup(identifier.name);
	if (function->keeps_column)
		return g_strdup_printf("%.*s" V8_COLUMN_FORMAT, (int)function->name_length, name,
				       start->point.column + 1);
	return g_strndup(name, function->name_length);
}

static void rename_frame(Place *place, guint index, const V8FramePoint *at, const SourceMap *map)
{
	guint length;
	PlaceFrame frame = place_frames(place, &length)[index];
	SourceOrigin start, here;
	gboolean is_mapped = source_map_find(map, at->point, &here);
	g_autofree char *name = NULL;

	if (!at->function.is_top_level && source_map_find(map, at->function.start, &start)) {
		name = original_name(map, &at->function, frame.name, &start);
		frame.file = start.file;
		frame.start_line = start.point.line + 1;
		/* A minifier may have put another file's function into this one. */
		frame.line =
			is_mapped && g_str_equal(here.file, start.file) ? here.point.line + 1 : 0;
	} else if (is_mapped) {
		/* A bundle's top level, and the functions that a bundler wraps modules in. */
		name = g_strndup(frame.name, at->function.name_length);
		frame.file = here.file;
		frame.start_line = 1;
		frame.line = here.point.line + 1;
	} else {
		return;
	}
	frame.name = name;
	place_revise(place, index, &frame);
}

static PlaceProgress revise(Place *place, void *context)
{
	const GArray *points = context;
	const SourceMap *map;
	PlaceProgress progress = PLACE_FINAL;

	for (guint i = 0; i < points->len; i++) {
		MapRequest *request = g_array_index(points, V8FramePoint, i).function.map;
		MapProgress own = request ? map_request_progress(request, &map) : MAP_SETTLED;

		if (own == MAP_AWAITED)
			return PLACE_AWAITED;
		progress = own == MAP_OVERDUE ? PLACE_OVERDUE : progress;
	}
	for (guint i = 0; progress == PLACE_FINAL && i < points->len; i++) {
		const V8FramePoint *at = &g_array_index(points, V8FramePoint, i);

		if (at->function.map &&
		    map_request_progress(at->function.map, &map) == MAP_SETTLED && map)
			rename_frame(place, i, at, map);
	}
	return progress;
}

static void point_clear(void *point)
{
	map_request_unref(((V8FramePoint *)point)->function.map);
}

void v8_maps_apply(Place *place, const V8FramePoint *points)
{
	guint length;
	gboolean has_map = FALSE;

	place_frames(place, &length);
	for (guint i = 0; i < length; i++)
		has_map |= map_request_ref(points[i].function.map) != NULL;
	if (!has_map)
		return;

	GArray *copy = g_array_sized_new(FALSE, FALSE, sizeof(*points), length);

	g_array_set_clear_func(copy, point_clear);
	place_await(place, &(PlaceReviser){revise, g_array_append_vals(copy, points, length),
					   (GDestroyNotify)g_array_unref});
}
