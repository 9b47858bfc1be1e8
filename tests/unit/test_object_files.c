/* Which file an object stands for, whatever becomes of its path. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/fd.h"
#include "tests/unit/support/twin_files.h"

static void test_shared(Naming *naming, G_GNUC_UNUSED const void *data)
{
	guint64 offset = build_twins(naming);
	Object *first = naming_open(naming, "one"), *second = naming_open(naming, "one");
	guint32 id = object_id(first);
	SourceFrames frames;

	g_assert_true(first == second);
	assert_name(naming, first, offset, "one");
	object_unref(first);
	object_unref(second);
	while (objects_usage(naming->objects).descriptors)
		naming_turn(naming);

	first = naming_open(naming, "one");
	g_assert_cmpuint(object_id(first), ==, id);
	g_assert_cmpint(object_frames(first, offset, URGENCY_NONE, &frames), ==, ANSWER_READY);
	object_unref(first);
}

static void test_replaced(Naming *naming, G_GNUC_UNUSED const void *data)
{
	guint64 offset = build_twins(naming);
	g_auto(Fd) folder = open(naming->folder, O_PATH);
	ObjectOrigin origin = naming_map(naming, "one");
	g_autofree char *path = (char *)origin.path;
	g_autofree char *marked = g_strconcat(path, " (deleted)", NULL);

	g_assert_no_errno(renameat(folder, "two", folder, "one"));
	origin.path = marked;

	Object *old = objects_open(naming->objects, &origin), *new = naming_open(naming, "one");

	naming_unmap(&origin);
	if (geteuid()) {
		g_test_skip("map_files needs root");
	} else {
		assert_name(naming, old, offset, "one");
		assert_name(naming, new, offset, "two");
		g_assert_cmpstr(object_path(old), ==, path);
	}
	object_unref(old);
	object_unref(new);
}

static void test_rewritten(Naming *naming, G_GNUC_UNUSED const void *data)
{
	guint64 offset = build_twins(naming);
	Object *old = naming_open(naming, "one");

	assert_name(naming, old, offset, "one");
	naming_run(naming, "cat two > one; touch -d 2001-01-01 one");

	Object *new = naming_open(naming, "one");

	g_assert_cmpuint(object_id(old), !=, object_id(new));
	assert_name(naming, new, offset, "two");
	assert_name(naming, old, offset, "one");
	assert_unnamed(naming, old, offset - 1, "one");
	g_assert_cmpuint(naming_count(naming, "file_changed"), ==, 1);
	object_unref(old);
	object_unref(new);
}

/* Its size and mtime stay the same, and the worker already has the question. */
static void test_rewritten_under_a_question(Naming *naming, G_GNUC_UNUSED const void *data)
{
	guint64 offset = build_twins(naming);

	naming_run(naming, "touch -r one two; sleep 0.02");

	Object *object = naming_open(naming, "one");
	pid_t worker = naming_worker("smolder-quick");

	naming_offset(naming, object, "main");
	g_assert_cmpint(worker, >, 0);
	kill(worker, SIGSTOP);
	object_frames(object, offset, URGENCY_NONE, &(SourceFrames){0});
	objects_flush(naming->objects);
	naming_run(naming, "cp -p two one");
	kill(worker, SIGCONT);
	assert_unnamed(naming, object, offset, "one");
	g_assert_cmpuint(naming_count(naming, "file_changed"), ==, 1);
	object_unref(object);
}

static void test_renamed(Naming *naming, G_GNUC_UNUSED const void *data)
{
	guint64 offset = build_twins(naming);
	Object *object = naming_open(naming, "one");

	naming_offset(naming, object, "main");
	naming_run(naming, "sleep 0.02; mv one renamed");
	assert_name(naming, object, offset, "one");
	object_unref(object);
}

/* tmpfs stands in for the overlay: neither has a block device. */
static void test_composefs(Naming *naming, G_GNUC_UNUSED const void *data)
{
	guint64 offset = build_twins(naming);
	g_autofree char *path =
		g_strchomp(naming_output(naming, "f=$(mktemp -p /dev/shm); cp one $f; echo $f"));
	ObjectOrigin origin = naming_map(naming, path);

	g_free((char *)origin.path);
	origin.path = "/5f/0e6c1b7a9d3f48c2a1e0b9d8c7f6a5b4e3d2c1b0a9f8e7d6c5b4a3928170ff.file";
	origin.device = makedev(253, 1);
	origin.inode++;

	Object *object = objects_open(naming->objects, &origin);

	naming_unmap(&origin);
	unlink(path);
	if (geteuid()) {
		g_test_skip("map_files needs root");
	} else {
		g_assert_cmpstr(object_path(object), ==, path);
		assert_name(naming, object, offset, "one");
	}
	object_unref(object);
}

static void test_touched(Naming *naming, G_GNUC_UNUSED const void *data)
{
	guint64 offset = build_twins(naming);
	ObjectOrigin origin = naming_map(naming, "one");
	g_autofree char *path = (char *)origin.path;
	Object *object = objects_open(naming->objects, &origin);

	naming_run(naming, "touch -d 2001-01-01 %s", path);
	if (geteuid())
		g_test_skip("map_files needs root");
	else
		assert_name(naming, object, offset, "one");
	naming_unmap(&origin);
	object_unref(object);
}

/* The mapping is gone by the time that it is heard of, and the path has been through `change`. */
static Object *open_late(Naming *naming, const char *change)
{
	ObjectOrigin origin = naming_map(naming, "one");
	g_autofree char *path = (char *)origin.path;

	/* A file that is younger than a tick could have been written after it was mapped. */
	naming_run(naming, "sleep 0.02");
	origin.wall = g_get_real_time() * 1000;
	naming_unmap(&origin);
	naming_run(naming, "sleep 0.02; %s", change);
	origin.path = path;
	return objects_open(naming->objects, &origin);
}

static void test_found_by_path(Naming *naming, G_GNUC_UNUSED const void *data)
{
	guint64 offset = build_twins(naming);
	Object *object = open_late(naming, "true");

	while (object_address(object, offset, &(guint64){0}) == ANSWER_PENDING)
		naming_turn(naming);
	naming_run(naming, "rm one");
	assert_name(naming, object, offset, "one");
	object_unref(object);
}

static void test_not_found_by_path(Naming *naming, const void *change)
{
	guint64 offset = build_twins(naming);
	Object *object = open_late(naming, change);
	RuleChunk chunk;

	assert_unnamed(naming, object, offset, "one");
	g_assert_cmpint(object_rules(object, 0, &chunk), ==, ANSWER_FAILED);
	g_assert_cmpuint(naming_count(naming, "file_gone") + naming_count(naming, "file_changed"),
			 ==, 1);
	object_unref(object);
}

int main(int argc, char **argv)
{
	naming_init(&argc, &argv);
	naming_add("/mappings-share-an-object", test_shared, NULL);
	naming_add("/replaced-while-mapped", test_replaced, NULL);
	naming_add("/rewritten-in-place", test_rewritten, NULL);
	naming_add("/rewritten-under-a-question", test_rewritten_under_a_question, NULL);
	naming_add("/renamed", test_renamed, NULL);
	naming_add("/a-record-of-a-composefs-object", test_composefs, NULL);
	naming_add("/touched-while-mapped", test_touched, NULL);
	naming_add("/late/found-by-path", test_found_by_path, NULL);
	naming_add("/late/deleted", test_not_found_by_path, "rm one");
	naming_add("/late/replaced", test_not_found_by_path, "mv two one");
	naming_add("/late/made-again", test_not_found_by_path, "rm one; cp two one");
	naming_add("/late/rewritten", test_not_found_by_path, "cat two > one");
	naming_add("/late/rewritten-and-backdated", test_not_found_by_path, "cp -p two one");
	naming_add("/late/a-fifo", test_not_found_by_path, "rm one; mkfifo one");
	naming_add("/late/a-device", test_not_found_by_path, "ln -sf /dev/zero one");
	return g_test_run();
}
