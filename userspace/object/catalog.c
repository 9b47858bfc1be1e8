#include "object/catalog.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#define MAX_HANDLES 8192
#define MAX_IDLE_OBJECTS 1024
#define IDLE_SECONDS 600
/*
 * A descriptor or a worker's mapping keeps a mount busy. But a program that is run in a loop should
 * stay loaded, and its next run may be over before we hear of it.
 */
#define LINGER_SECONDS 2
#define MAX_FORGOTTEN_AT_ONCE 8192
/* An object's share of hash tables and of malloc's overhead. */
#define OBJECT_BYTES (sizeof(Object) + 512)

static guint record_hash(const void *facts)
{
	return ((const FileFacts *)facts)->inode * 31 + ((const FileFacts *)facts)->device;
}

static gboolean record_equal(const void *a, const void *b)
{
	const FileFacts *left = a, *right = b;

	return left->device == right->device && left->inode == right->inode;
}

static guint identity_hash(const void *key)
{
	const FileIdentity *identity = key;

	return identity->inode * 31 + identity->device + identity->modified;
}

void catalog_init(Objects *objects)
{
	struct rlimit files = {.rlim_cur = 1024};

	getrlimit(RLIMIT_NOFILE, &files);
	objects->max_handles = MIN(files.rlim_cur / 4, MAX_HANDLES);
	objects->by_record = g_hash_table_new(record_hash, record_equal);
	objects->by_identity = g_hash_table_new(identity_hash, (GEqualFunc)identity_equal);
	objects->forgotten = g_array_new(FALSE, FALSE, sizeof(guint32));
	objects->home = open("/", O_PATH | O_CLOEXEC);
}

static Object *object_new(Objects *objects, const char *path)
{
	Object *object = g_new0(Object, 1);

	object->objects = objects;
	object->id = ++objects->last_id;
	object->link.data = object;
	object->path = g_strdup(path);
	object->handle = -1;
	object->entries = g_hash_table_new(entry_hash, entry_equal);
	objects->heap.bytes += OBJECT_BYTES + strlen(path);
	g_queue_push_tail_link(&objects->idle, &object->link);
	return object;
}

/* Past the limit the opener finds the file again each time, which works unless it is deleted. */
static void set_handle(Object *object, Fd handle)
{
	Objects *objects = object->objects;

	objects->handles -= object->handle >= 0;
	fd_close(&object->handle);
	if (objects->handles >= objects->max_handles)
		fd_close(&handle);
	object->handle = handle;
	objects->handles += handle >= 0;
}

static void unlist(GHashTable *table, const void *key, const Object *object)
{
	if (g_hash_table_lookup(table, key) == object)
		g_hash_table_remove(table, key);
}

static void let_go(Object *object)
{
	unlist(object->objects->by_record, &object->facts, object);
	set_handle(object, -1);
	g_clear_pointer(&object->root, root_unref);
	object->is_at_home = FALSE;
}

static void forget_in_workers(Object *object)
{
	if (object->readings[ROLE_QUICK].worker)
		g_array_append_val(object->objects->forgotten, object->id);
	object->readings[ROLE_QUICK].worker = 0;
}

static void put_to_rest(Object *object)
{
	let_go(object);
	forget_in_workers(object);
}

static void object_free(Object *object)
{
	Objects *objects = object->objects;
	GHashTableIter entries;
	void *entry;

	put_to_rest(object);
	unlist(objects->by_identity, &object->facts.identity, object);
	g_queue_unlink(object->references ? &objects->held : &objects->idle, &object->link);
	g_hash_table_iter_init(&entries, object->entries);
	while (g_hash_table_iter_next(&entries, &entry, NULL))
		entry_free(&objects->heap, entry);
	g_hash_table_unref(object->entries);
	objects->heap.bytes -= OBJECT_BYTES + strlen(object->path);
	g_free(object->path);
	g_free(object->build_id);
	g_free(object);
}

void catalog_clear(Objects *objects)
{
	while (objects->held.head)
		object_free(objects->held.head->data);
	while (objects->idle.head)
		object_free(objects->idle.head->data);
	g_hash_table_unref(objects->by_record);
	g_hash_table_unref(objects->by_identity);
	g_array_unref(objects->forgotten);
	fd_close(&objects->home);
}

Object *object_ref(Object *object)
{
	if (object && !object->references++) {
		g_queue_unlink(&object->objects->idle, &object->link);
		g_queue_push_tail_link(&object->objects->held, &object->link);
	}
	return object;
}

void object_unref(Object *object)
{
	if (!object || --object->references)
		return;
	/* Descriptors are for the files that are in use first. */
	if (object->handle < 0 || object->objects->handles > object->objects->max_handles / 2)
		let_go(object);
	object->released = object->objects->now;
	g_queue_unlink(&object->objects->held, &object->link);
	g_queue_push_tail_link(&object->objects->idle, &object->link);
}

guint32 object_id(const Object *object)
{
	return object->id;
}

Objects *object_owner(const Object *object)
{
	return object->objects;
}

const char *object_path(const Object *object)
{
	return object->path;
}

const char *object_build_id(const Object *object)
{
	return object->build_id ? object->build_id : "";
}

gboolean object_is_packed(const Object *object)
{
	return object->counted >> CAUSE_PACKED & 1;
}

Object *objects_open_vdso(Objects *objects)
{
	if (!objects->vdso) {
		objects->vdso = object_ref(object_new(objects, "[vdso]"));
		objects->vdso->is_vdso = TRUE;
	}
	return object_ref(objects->vdso);
}

static gboolean is_home(const Objects *objects, const Root *root)
{
	const int flags = AT_EMPTY_PATH | AT_STATX_DONT_SYNC;
	struct statx ours, theirs;

	return root && !statx(objects->home, "", flags, STATX_INO | STATX_MNT_ID, &ours) &&
	       !statx(root_fd(root), "", flags, STATX_INO | STATX_MNT_ID, &theirs) &&
	       ours.stx_mnt_id == theirs.stx_mnt_id && ours.stx_ino == theirs.stx_ino;
}

static gboolean same_generation(const Object *object, const FileFacts *facts)
{
	return !object->facts.generation || !facts->generation ||
	       object->facts.generation == facts->generation;
}

/* The handle keeps the inode's number taken, but the file can still be rewritten in place. */
static gboolean is_intact(const Object *object)
{
	FileIdentity now;

	return identity_read(object->handle, &now) && identity_equal(&now, &object->facts.identity);
}

/*
 * Makes a mapping the one through which the object's file is reached. Ours is preferred, and else
 * the newest, so that a file which a container shared with others does not pin it once it has gone.
 */
static void anchor(Object *object, const ObjectOrigin *origin, const FileFacts *facts, Fd handle)
{
	Objects *objects = object->objects;
	Reading *quick = &object->readings[ROLE_QUICK];
	gboolean had_root = object->root != NULL;

	if (object->handle >= 0 && (object->is_at_home || !origin->root)) {
		fd_close(&handle);
		return;
	}
	let_go(object);
	object->facts = *facts;
	object->root = root_ref(origin->root);
	object->is_at_home = is_home(objects, origin->root);
	set_handle(object, handle);
	g_hash_table_replace(objects->by_record, &object->facts, object);
	if (had_root && object->is_at_home)
		forget_in_workers(object);
	if (handle >= 0 && object->counted == 1U << CAUSE_GONE)
		quick->retry_at = 0;
}

/* For a process that has gone. It has just used the path, so the kernel's cache should have it. */
static Fd handle_by_cached_path(Objects *objects, const ObjectOrigin *origin, const char *path,
				FileFacts *facts)
{
	int root = origin->root ? root_fd(origin->root) : objects->home;
	g_auto(Fd) handle = handle_below(root, path, RESOLVE_CACHED, &facts->identity);

	if (handle < 0 || identity_is_newer(&facts->identity, facts))
		return -1;

	const Object *known = g_hash_table_lookup(objects->by_identity, &facts->identity);

	facts->found_by_path = TRUE;
	if (identity_is_recorded(&facts->identity, facts) ||
	    (known && record_equal(&known->facts, facts)))
		return g_steal_fd(&handle);
	return -1;
}

/* Nothing is known of a mapping but its record. Even the root may be one that it had left. */
static gboolean is_same_record(const Object *object, const ObjectOrigin *origin, const char *path)
{
	const FileFacts *facts = &object->facts;
	/* A btrfs snapshot repeats the inode and the path. Overlayfs has no generations. */
	gboolean may_be_snapshot = !major(origin->device) && (origin->generation || !origin->wall);

	if (!facts->identity.mode)
		return object->root == origin->root && g_str_equal(object->path, path) &&
		       !object->readings[ROLE_QUICK].failures;
	return is_intact(object) &&
	       (identity_is_recorded(&facts->identity, facts) || path_is_backing_object(path) ||
		(g_str_equal(object->path, path) &&
		 (object->root == origin->root || !may_be_snapshot)));
}

typedef struct {
	FileFacts facts;
	char *path;
	FileIdentity identity;
	Fd handle;
} MappingOpen;

static void open_mapping(void *job)
{
	MappingOpen *open = job;

	open->handle = handle_of_mapping(&open->facts, open->path, &open->identity);
}

static void mapping_open_free(void *job)
{
	fd_close(&((MappingOpen *)job)->handle);
	g_free(((MappingOpen *)job)->path);
	g_free(job);
}

/* The way through the process takes its mmap lock. */
static Fd handle_through_process(const Objects *objects, const FileFacts *facts, const char *path,
				 FileIdentity *identity)
{
	MappingOpen *open = g_new(MappingOpen, 1);

	*open = (MappingOpen){*facts, g_strdup(path), .handle = -1};
	if (!stall_guard_run(objects->guard, facts->pid, open_mapping, open, mapping_open_free))
		return -1;

	Fd handle = g_steal_fd(&open->handle);

	*identity = open->identity;
	mapping_open_free(open);
	return handle;
}

Object *catalog_open(Objects *objects, const ObjectOrigin *origin)
{
	FileFacts facts = {.device = origin->device,
			   .inode = origin->inode,
			   .start = origin->start,
			   .end = origin->end,
			   .wall = origin->wall,
			   .pid = origin->pid,
			   .generation = origin->generation};
	Object *held = g_hash_table_lookup(objects->by_record, &facts);

	if (held && !same_generation(held, &facts))
		held = NULL;
	if (held && (held->is_at_home || held->root == origin->root) &&
	    identity_is_recorded(&held->facts.identity, &facts) && is_intact(held))
		return object_ref(held);

	g_autofree char *path = path_undeleted(origin->path ? origin->path : "");
	Fd handle = handle_through_process(objects, &facts, path, &facts.identity);
	Object *object = NULL;

	char *seen = handle >= 0 && path_is_backing_object(path) ? handle_path(handle) : NULL;

	if (seen) {
		g_free(path);
		path = seen;
	}
	if (handle < 0)
		handle = handle_by_cached_path(objects, origin, path, &facts);
	if (handle < 0 && held && is_same_record(held, origin, path))
		return object_ref(held);
	if (handle < 0)
		facts.identity = (FileIdentity){0};
	else
		object = g_hash_table_lookup(objects->by_identity, &facts.identity);

	gboolean is_new = !object || !same_generation(object, &facts);

	object = object_ref(is_new ? object_new(objects, path) : object);
	anchor(object, origin, &facts, handle);
	if (is_new && facts.identity.mode)
		g_hash_table_replace(objects->by_identity, &object->facts.identity, object);
	return object;
}

void catalog_identify(Object *object, Fd handle, const FileIdentity *identity)
{
	GHashTable *by_identity = object->objects->by_identity;

	unlist(by_identity, &object->facts.identity, object);
	object->facts.identity = *identity;
	object->facts.found_by_path = FALSE;
	set_handle(object, handle);
	if (!g_hash_table_contains(by_identity, identity))
		g_hash_table_insert(by_identity, &object->facts.identity, object);
}

/* A link, an unlink, a chmod or a chown explains a new ctime. */
static gboolean is_only_relabelled(const FileIdentity *now, const FileIdentity *then)
{
	return identity_same_contents(now, then) &&
	       (now->links != then->links || now->mode != then->mode || now->owner != then->owner);
}

Freshness catalog_check(Object *object)
{
	const FileIdentity *then = &object->facts.identity;
	FileIdentity now, mapped;

	if (!identity_read(object->handle, &now) || identity_equal(&now, then))
		return FRESHNESS_SAME;
	if (now.size != then->size)
		return FRESHNESS_STALE;

	gboolean is_same = is_only_relabelled(&now, then);
	/* A process that still runs the file sees the bytes that we see. */
	g_auto(Fd) handle = is_same ? -1
				    : handle_through_process(object->objects, &object->facts,
							     object->path, &mapped);

	if (!is_same && handle < 0 && (now.modified != then->modified || !*object_build_id(object)))
		return FRESHNESS_STALE;
	/* Whoever maps it next gets another object, without this one's answers. */
	unlist(object->objects->by_identity, then, object);
	if (!is_same)
		unlist(object->objects->by_record, &object->facts, object);
	object->facts.identity = now;
	return is_same ? FRESHNESS_SAME : FRESHNESS_DOUBTED;
}

static void tell_workers(Objects *objects)
{
	guint count = MIN(objects->forgotten->len, MAX_FORGOTTEN_AT_ONCE);
	g_autoptr(GByteArray) request = message_new(REQUEST_FORGET);

	message_put(request, objects->forgotten->data, count * sizeof(guint32));
	g_array_remove_range(objects->forgotten, 0, count);
	for (Role role = 0; role < READER_COUNT; role++)
		pool_tell(objects->pool, role, request);
}

void catalog_tidy(Objects *objects)
{
	for (GList *link = objects->idle.head, *next; link; link = next) {
		Object *object = link->data;
		guint32 age = objects->now - object->released;

		next = link->next;
		if (age >= IDLE_SECONDS || objects->idle.length > MAX_IDLE_OBJECTS ||
		    g_hash_table_lookup(objects->by_identity, &object->facts.identity) != object)
			object_free(object);
		else if (age >= LINGER_SECONDS)
			put_to_rest(object);
	}
	if (objects->forgotten->len)
		tell_workers(objects);
}
