/* A source map (ECMA-426), which leads from a place in a generated script to one in its sources. */
#pragma once

#include <glib.h>
#include <stdio.h>

#define SOURCE_MAP_MAX_FILE (256U << 20)
#define SOURCE_MAP_MAX_KEPT (16U << 20)

typedef struct SourceMap SourceMap;

/* Both count from 0, and the column in UTF-16 units. */
typedef struct {
	guint32 line, column;
} TextPoint;

typedef struct {
	const char *file;
	const char *name; /* of an identifier that starts right at the point, or NULL */
	TextPoint point;
} SourceOrigin;

/* Its sources' paths are taken from `folder`, if they are relative and it is not NULL. */
SourceMap *source_map_read(FILE *file, const char *folder, GError **error);
void source_map_free(SourceMap *map);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SourceMap, source_map_free)
gsize source_map_size(const SourceMap *map);

/* FALSE if the point comes from no source. The strings are the map's. */
gboolean source_map_find(const SourceMap *map, TextPoint point, SourceOrigin *origin);
