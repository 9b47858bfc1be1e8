/* Finds and reads scripts' source maps, on a thread of its own. All calls come from one other. */
#pragma once

#include "base/notices.h"
#include "base/root.h"
#include "runtime/v8/source_map.h"

/* As a data: URL. */
#define MAP_MAX_INLINE (24U << 20)

typedef struct MapLoader MapLoader;
/* One script's map, which may be on its way. It is counted, and may outlive the loader. */
typedef struct MapRequest MapRequest;

MapLoader *map_loader_new(void);
void map_loader_free(MapLoader *loader);
/* `limit` is the bytes for all maps, and the inline ones that are queued. */
void map_loader_configure(MapLoader *loader, gsize limit, Notices *notices);

typedef struct {
	pid_t pid;
	Root *root;	  /* or NULL */
	const char *name; /* the script's: a path, a URL or anything else */
	guint64 hash;	  /* of its text, by script_hash() */
} MappedScript;

/* Only ASCII counts, which is the same in a file and in V8's memory. Start from 0. */
static inline guint64 script_hash(guint64 hash, guint32 unit)
{
	return unit < 0x80 ? hash * 0x100000001b3ULL + unit : hash;
}

/* Takes `url`, the script's sourceMappingURL or NULL. NULL if the script cannot have a map. */
MapRequest *map_loader_request(MapLoader *loader, const MappedScript *script, char *url);

MapRequest *map_request_ref(MapRequest *request);
void map_request_unref(MapRequest *request);

typedef enum {
	MAP_AWAITED,
	MAP_OVERDUE, /* it may yet come, but is not worth waiting for */
	MAP_SETTLED,
} MapProgress;

/* `map` gets the map, which the request keeps, or NULL. If it was refused, the user hears why. */
MapProgress map_request_progress(MapRequest *request, const SourceMap **map);
