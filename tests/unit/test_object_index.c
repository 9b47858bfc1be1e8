/* The index of debug information: it says what the DWARF says, and the cache can only cost time. */
#include <fcntl.h>
#include <sys/mman.h>

#include "base/fd.h"
#include "elf/index.h"
#include "elf/index_build.h"
#include "tests/unit/support/naming.h"

/* inlines.c, with enough other DWARF to be worth an index. */
#define BUILD \
	"seq 8000 | sed 's/.*/struct s& { int m&; } v&;/' | gcc -g -xc -c - -o more.o;" \
	"build() { gcc -O1 -g -gz -Wl,--build-id=0x1234 $W/inlines.c more.o \"$@\"; }; build -o program"
#define FINISHED "find cache/index -type f ! -name '*.part' 2>/dev/null"

static Image *image_at_path(const char *path)
{
	g_auto(Fd) fd = open(path, O_RDONLY);

	return image_map(fd, &(Cause){0});
}

static char *text_of(const SourceFrame *frames, int length)
{
	GString *text = g_string_new("");

	for (int i = 0; i < length; i++)
		g_string_append_printf(text, "%s %s:%u:%u\n", frames[i].name, frames[i].file,
				       frames[i].line, frames[i].start_line);
	return g_string_free(text, FALSE);
}

static guint blocks_written;

static void count_block(void)
{
	blocks_written++;
}

static guint build(const char *path, int fd)
{
	g_autoptr(Image) image = image_at_path(path);
	g_auto(Fd) scratch = memfd_create("scratch", 0);
	g_autoptr(DebugInfo) info = debug_info_new(image, NULL, scratch, G_MAXUINT32, &(Cause){0});

	blocks_written = 0;
	g_assert_true(debug_index_build(info, fd, G_MAXUINT32, count_block));
	return blocks_written;
}

static void test_like_dwarf(Naming *naming, const void *compression)
{
	naming_run(
		naming,
		"id=$(readelf -n $(ldd /bin/sh | grep -o '/[^ ]*ld[-6][^ ]*' | tail -1) | sed -n 's/.*Build ID: //p');"
		"cp /usr/lib/debug/.build-id/$(echo $id | sed 's,..,&/,').debug plain;"
		"objcopy --decompress-debug-sections plain; objcopy --compress-debug-sections=%s plain loader",
		(const char *)compression);

	g_autofree char *path = g_build_filename(naming->folder, "loader", NULL);
	g_auto(Fd) fd = memfd_create("index", 0);
	guint blocks = build(path, fd), inlined = 0;

	/* As if the indexer had been killed while it wrote its last block. */
	g_assert_no_errno(ftruncate(fd, lseek(fd, 0, SEEK_END) * 4 / 5));
	g_assert_null(debug_index_map(fd));
	g_assert_cmpuint(build(path, fd), <, blocks);

	g_autoptr(Image) image = image_at_path(path);
	g_autoptr(DebugInfo) info = debug_info_new(image, NULL, -1, G_MAXUINT32, &(Cause){0});
	DebugIndex *index = debug_index_map(fd);

	g_assert_true(index && debug_index_is_sound(index));
	for (guint64 address = 0; address < 0x40000; address += 7) {
		SourceFrame frames[FRAMES_MAX];
		int length = (int)debug_info_frames(info, address, frames);
		g_autofree char *expected = text_of(frames, length);
		g_autofree char *found =
			text_of(frames, debug_index_frames(index, address, frames));

		g_assert_cmpstr(found, ==, expected);
		inlined += length > 1;
	}
	g_assert_cmpuint(inlined, >, 1000);
	debug_index_free(index);
}

static void restart(Naming *naming)
{
	objects_free(naming->objects);
	naming->objects = objects_new(1 << 20, NULL);
}

static void assert_innermost(const Naming *naming, const char *file, const char *name)
{
	Object *object = naming_open(naming, file);
	guint64 offset = naming_offset(naming, object, "hot") + 8;
	SourceFrames found;

	naming_await(naming, object_frames(object, offset, URGENCY_NONE, &found));
	g_assert_cmpstr(found.frames->name, ==, name);
	object_unref(object);
}

static void await_output(const Naming *naming, const char *command)
{
	for (;; naming_turn(naming)) {
		g_autofree char *output = naming_output(naming, "%s || true", command);

		if (*output)
			return;
	}
}

/* DWARF is indexed when it is read for the second time. */
static void warm(Naming *naming)
{
	assert_innermost(naming, "program", "inner");
	naming_run(naming, "[ -z \"$(find cache -type f -size +0)\" ]");
	restart(naming);
	assert_innermost(naming, "program", "inner");
	await_output(naming, FINISHED);
	restart(naming);
}

/* With no room to inflate anything, inlined frames can come only from an index. */
static void take_room_away(const Naming *naming)
{
	objects_limit_readers(naming->objects, (ReaderLimits){.debug_room = 1});
}

static void test_warm(Naming *naming, G_GNUC_UNUSED const void *data)
{
	naming_run(naming, BUILD);
	warm(naming);
	take_room_away(naming);
	assert_innermost(naming, "program", "inner");
	naming_run(naming,
		   "[ $(stat -c %%a cache/index cache/index/* | xargs | tr -d ' ') = 700600 ]");
}

static void test_too_large(Naming *naming, G_GNUC_UNUSED const void *data)
{
	naming_run(naming, BUILD);
	take_room_away(naming);

	Object *object = naming_open(naming, "program");
	guint64 offset = naming_offset(naming, object, "hot") + 8;
	SourceFrames found;

	naming_await(naming, object_frames(object, offset, URGENCY_NONE, &found));
	g_assert_true(!found.final && g_str_equal(found.frames->name, "hot"));
	while (!object_frames(object, offset, URGENCY_NONE, &found) || !found.final)
		naming_turn(naming);
	g_assert_cmpstr(found.frames->name, ==, "inner");
	while (naming_worker("smolder-index"))
		naming_turn(naming);
	object_unref(object);
}

static void test_same_build_id(Naming *naming, G_GNUC_UNUSED const void *data)
{
	naming_run(naming, BUILD "; build -Dinner=other -o second; touch -r program second");
	warm(naming);
	assert_innermost(naming, "second", "other");
	naming_run(naming, "cp -p second program");
	assert_innermost(naming, "program", "other");
}

static void test_damaged(Naming *naming, const void *damage)
{
	naming_run(naming, BUILD);
	warm(naming);
	naming_run(naming, "f=$(" FINISHED "); cp $f sound; %s; ! cmp -s $f sound",
		   (const char *)damage);
	assert_innermost(naming, "program", "inner");
	await_output(naming, "cmp -s $(" FINISHED ") sound && echo mended");
}

static void test_unusable(Naming *naming, const void *obstacle)
{
	naming_run(naming, BUILD "; %s", (const char *)obstacle);
	assert_innermost(naming, "program", "inner");
	naming_run(naming, "[ -z \"$(find cache/ -mindepth 2 2>/dev/null)\" ]");
}

static void test_bounded(Naming *naming, G_GNUC_UNUSED const void *data)
{
	naming_run(naming,
		   BUILD "; mkdir -p cache; mkdir -m 700 cache/index; cd cache/index; touch notes;"
			 "for i in 1 2 3; do f=$(printf %%064d $i); truncate -s 200M $f;"
			 " touch -d \"$i days ago\" $f; done");
	assert_innermost(naming, "program", "inner");

	g_autofree char *left =
		naming_output(naming, "ls cache/index | grep -v part | sed 's/^0*//' | xargs");

	g_assert_cmpstr(left, ==, "1 2 notes\n");
}

int main(int argc, char **argv)
{
	naming_init(&argc, &argv);
	naming_add("/says-what-dwarf-says/zlib", test_like_dwarf, "zlib");
	naming_add("/says-what-dwarf-says/zstd", test_like_dwarf, "zstd");
	naming_add("/a-restart-is-warm", test_warm, NULL);
	naming_add("/dwarf-that-has-no-room", test_too_large, NULL);
	naming_add("/a-build-id-leads-to-no-index", test_same_build_id, NULL);
	naming_add("/damaged/a-name", test_damaged, "sed -i s/inner/wrong/ $f");
	naming_add("/damaged/cut-short", test_damaged, "truncate -s -9 $f");
	naming_add("/unusable/a-file", test_unusable, "touch cache");
	naming_add("/unusable/open-to-others", test_unusable,
		   "mkdir -p cache/index; chmod 777 cache/index");
	naming_add("/the-least-recently-used-go", test_bounded, NULL);
	return g_test_run();
}
