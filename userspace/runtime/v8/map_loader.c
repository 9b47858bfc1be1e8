#include "runtime/v8/map_loader.h"

#include <errno.h>
#include <fcntl.h>

#include "base/clock.h"
#include "base/error.h"
#include "jit/origin.h"

#define MAX_QUEUED 4096
#define MAX_NOTICES 8
#define NO_ROOM "the memory for source maps is full"
#define MAX_WAIT (10 * G_TIME_SPAN_SECOND)
/* A map that the script does not name may be left over from an earlier build. */
#define MAX_BUILD_TIME (60 * SECOND)

/* What requests and the thread share. It lasts until the last of them has gone. */
typedef struct {
	GMutex lock;
	GHashTable *maps; /* LoadedMaps by their keys */
	gsize size, limit;
	gint is_closed;
	/* Not the thread's. */
	Notices *notices;
	guint notice_count;
} MapShelf;

/* Processes that run one bundle share its map. */
typedef struct {
	SourceMap *map;
	char *key;
	guint users; /* under the lock */
} LoadedMap;

struct MapLoader {
	MapShelf *shelf;
	GThreadPool *thread; /* or NULL */
};

struct MapRequest {
	MapShelf *shelf;
	gint64 deadline;
	gint is_settled;
	/* The thread's, until it is settled. */
	pid_t pid;
	Root *root;
	char *path, *url; /* either may be NULL */
	guint64 hash;
	LoadedMap *loaded;
	char *refusal;
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

static void shelf_clear(void *data)
{
	MapShelf *shelf = data;

	g_hash_table_unref(shelf->maps);
	g_mutex_clear(&shelf->lock);
}

/* FALSE if there is no room. A negative size gives room back. */
static gboolean shelf_reserve(MapShelf *shelf, gssize size)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&shelf->lock);

	if (size > 0 && shelf->size + size > shelf->limit)
		return FALSE;
	shelf->size += size;
	return TRUE;
}

static char *describe_refusal(const char *script, const char *cause)
{
	return g_strdup_printf("the source map of %s is not used: %s", script ?: "a script", cause);
}

/* A program of many small files would otherwise fill the log. */
static void shelf_say(MapShelf *shelf, char *message)
{
	if (message && shelf->notices && shelf->notice_count++ < MAX_NOTICES)
		notices_say(shelf->notices, message);
	g_free(message);
}

static LoadedMap *shelf_find(MapShelf *shelf, const char *key)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&shelf->lock);
	LoadedMap *loaded = g_hash_table_lookup(shelf->maps, key);

	if (loaded)
		loaded->users++;
	return loaded;
}

static LoadedMap *shelf_read(MapShelf *shelf, const char *key, FILE *file, const char *folder,
			     GError **error)
{
	g_autoptr(SourceMap) map = source_map_read(file, folder, error);

	if (!map)
		return NULL;
	if (!shelf_reserve(shelf, (gssize)source_map_size(map))) {
		(void)error_failed(error, NO_ROOM);
		return NULL;
	}

	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&shelf->lock);
	LoadedMap *loaded =
		g_memdup2(&(LoadedMap){g_steal_pointer(&map), g_strdup(key), 1}, sizeof(*loaded));

	g_hash_table_insert(shelf->maps, loaded->key, loaded);
	return loaded;
}

static void shelf_release(MapShelf *shelf, LoadedMap *loaded)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&shelf->lock);

	if (--loaded->users)
		return;
	shelf->size -= source_map_size(loaded->map);
	g_hash_table_remove(shelf->maps, loaded->key);
	source_map_free(loaded->map);
	g_free(loaded->key);
	g_free(loaded);
}

static gboolean is_inline(const char *url)
{
	return url && g_str_has_prefix(url, "data:");
}

static LoadedMap *load_inline(MapRequest *request, GError **error)
{
	g_autofree char *folder = request->path ? g_path_get_dirname(request->path) : NULL;
	g_autofree char *digest =
		g_compute_checksum_for_string(G_CHECKSUM_SHA256, request->url, -1);
	g_autofree char *key = g_strconcat(digest, " ", folder, NULL);
	LoadedMap *known = shelf_find(request->shelf, key);
	char *comma = strchr(request->url, ',');

	if (known)
		return known;
	if (!comma) {
		(void)error_failed(error, "its data: URL has no data, or is longer than 24 MiB");
		return NULL;
	}
	*comma = '\0';

	gboolean is_base64 = g_str_has_suffix(request->url, ";base64");
	g_autofree char *plain = is_base64 ? NULL : g_uri_unescape_string(comma + 1, NULL);
	char *text = plain ?: comma + 1;
	gsize size = strlen(text);

	if (is_base64 && size > 1)
		g_base64_decode_inplace(text, &size);

	g_autoptr(FILE) file = size ? fmemopen(text, size, "r") : NULL;

	return file ? shelf_read(request->shelf, key, file, folder, error) : NULL;
}

/* NULL, with no error, if there is no such file. */
static FILE *open_file(const MapRequest *request, const char *path, FileIdentity *identity,
		       GError **error)
{
	JitOrigin origin = {.pid = request->pid, .root = request->root, .path = (char *)path};
	gboolean is_refused;
	g_auto(Fd) fd = jit_origin_open_path(&origin, identity, &is_refused);
	FILE *file = fd >= 0 ? fdopen(fd, "r") : NULL;

	if (is_refused)
		(void)error_failed(
			error, "%s is a link, is empty, is no regular file or is on FUSE", path);
	if (file)
		fd = -1;
	return file;
}

static gboolean has_hash(FILE *file, guint64 wanted)
{
	guint64 hash = 0;
	int byte;

	for (guint i = 0; i < SOURCE_MAP_MAX_FILE && (byte = getc_unlocked(file)) != EOF; i++)
		hash = script_hash(hash, byte);
	return hash == wanted;
}

/* NULL unless the script names a file. */
static char *named_path(const MapRequest *request)
{
	if (!request->url || g_uri_peek_scheme(request->url))
		return request->url ? g_filename_from_uri(request->url, NULL, NULL) : NULL;

	g_autofree char *folder = g_path_get_dirname(request->path);
	g_autofree char *relative = g_uri_unescape_segment(
		request->url, request->url + strcspn(request->url, "?#"), NULL);

	return g_canonicalize_filename(relative ?: request->url, folder);
}

/* The script's file vouches for the map: for its build, and that it is the workload's to show. */
static gboolean check_script(const MapRequest *request, const FileIdentity *map, gboolean is_named,
			     GError **error)
{
	FileIdentity identity;
	g_autoptr(FILE) script = open_file(request, request->path, &identity, NULL);

	if (script && identity.owner != map->owner)
		return error_failed(error, "it belongs to another user than the script");
	if (!script || !has_hash(script, request->hash))
		return error_failed(error,
				    "the script's file is no longer the one that was loaded");
	if (!is_named && (gint64)(identity.modified / 2 - map->modified / 2) > MAX_BUILD_TIME / 2)
		return error_failed(error, "it is older than the script, which does not name it");
	return map->size <= SOURCE_MAP_MAX_FILE || error_failed(error, "it is larger than 256 MiB");
}

static LoadedMap *load_file(const MapRequest *request, GError **error)
{
	g_autofree char *named = named_path(request);
	g_autofree char *path = named ? g_strdup(named) : g_strconcat(request->path, ".map", NULL);
	FileIdentity identity;
	g_autoptr(FILE) file = open_file(request, path, &identity, named ? error : NULL);

	if (!file || !check_script(request, &identity, named != NULL, error))
		return NULL;

	g_autofree char *folder = g_path_get_dirname(path);
	g_autofree char *state = g_base64_encode((const guint8 *)&identity, sizeof(identity));
	g_autofree char *key = g_strconcat(state, " ", folder, NULL);

	return shelf_find(request->shelf, key)
		       ?: shelf_read(request->shelf, key, file, folder, error);
}

static void run_request(void *data, G_GNUC_UNUSED void *context)
{
	MapRequest *request = data;
	g_autoptr(GError) error = NULL;
	gsize reserved = request->url ? strlen(request->url) : 0;

	if (!g_atomic_int_get(&request->shelf->is_closed))
		request->loaded = is_inline(request->url) ? load_inline(request, &error)
							  : load_file(request, &error);
	if (error)
		request->refusal = describe_refusal(request->path, error->message);
	g_clear_pointer(&request->url, g_free);
	g_clear_pointer(&request->path, g_free);
	g_clear_pointer(&request->root, root_unref);
	shelf_reserve(request->shelf, -(gssize)reserved);
	g_atomic_int_set(&request->is_settled, TRUE);
	map_request_unref(request);
}

MapLoader *map_loader_new(void)
{
	MapLoader *loader = g_new0(MapLoader, 1);

	loader->shelf = g_atomic_rc_box_new0(MapShelf);
	loader->shelf->maps = g_hash_table_new(g_str_hash, g_str_equal);
	g_mutex_init(&loader->shelf->lock);
	return loader;
}

void map_loader_configure(MapLoader *loader, gsize limit, Notices *notices)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&loader->shelf->lock);

	loader->shelf->limit = limit;
	loader->shelf->notices = notices;
}

void map_loader_free(MapLoader *loader)
{
	loader->shelf->notices = NULL;
	/* The thread may be stuck in a file system, and so is not waited for. */
	g_atomic_int_set(&loader->shelf->is_closed, TRUE);
	if (loader->thread)
		g_thread_pool_free(loader->thread, FALSE, FALSE);
	g_atomic_rc_box_release_full(loader->shelf, shelf_clear);
	g_free(loader);
}

MapRequest *map_loader_request(MapLoader *loader, const MappedScript *script, char *url)
{
	g_autofree char *own_url = url;
	g_autofree char *path = g_path_is_absolute(script->name)
					? g_strdup(script->name)
					: g_filename_from_uri(script->name, NULL, NULL);

	if (!is_inline(url) && (!path || !script->root))
		return NULL;
	loader->thread = loader->thread ?: g_thread_pool_new(run_request, NULL, 1, TRUE, NULL);
	if (!loader->thread || g_thread_pool_unprocessed(loader->thread) >= MAX_QUEUED ||
	    !shelf_reserve(loader->shelf, url ? (gssize)strlen(url) : 0)) {
		if (url)
			shelf_say(loader->shelf, describe_refusal(path, NO_ROOM));
		return NULL;
	}

	MapRequest *request = g_atomic_rc_box_new(MapRequest);

	*request = (MapRequest){.shelf = g_atomic_rc_box_acquire(loader->shelf),
				.deadline = g_get_monotonic_time() + MAX_WAIT,
				.pid = script->pid,
				.root = root_ref(script->root),
				.path = g_steal_pointer(&path),
				.url = g_steal_pointer(&own_url),
				.hash = script->hash};
	g_thread_pool_push(loader->thread, map_request_ref(request), NULL);
	return request;
}

MapRequest *map_request_ref(MapRequest *request)
{
	return request ? g_atomic_rc_box_acquire(request) : NULL;
}

static void request_clear(void *data)
{
	MapRequest *request = data;

	g_free(request->refusal);
	if (request->loaded)
		shelf_release(request->shelf, request->loaded);
	g_atomic_rc_box_release_full(request->shelf, shelf_clear);
}

void map_request_unref(MapRequest *request)
{
	if (request)
		g_atomic_rc_box_release_full(request, request_clear);
}

MapProgress map_request_progress(MapRequest *request, const SourceMap **map)
{
	*map = NULL;
	if (!g_atomic_int_get(&request->is_settled))
		return g_get_monotonic_time() < request->deadline ? MAP_AWAITED : MAP_OVERDUE;
	shelf_say(request->shelf, g_steal_pointer(&request->refusal));
	*map = request->loaded ? request->loaded->map : NULL;
	return MAP_SETTLED;
}
