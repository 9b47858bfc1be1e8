#include "tests/unit/support/naming.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "worker/protocol.h"
#include "worker/spawner.h"

void naming_init(int *argc, char ***argv)
{
	if (*argc == 2 && g_str_equal((*argv)[1], WORKER_VERB))
		_exit(spawner_main());
	g_unsetenv("DEBUGINFOD_URLS");
	g_test_init(argc, argv, NULL);
}

void naming_set_up(Naming *naming, G_GNUC_UNUSED const void *data)
{
	naming->objects = objects_new(4 << 20, NULL);
	naming->folder = g_dir_make_tmp("smolder-names-XXXXXX", NULL);
	naming->root = root_of_process(getpid(), NULL);

	g_autofree char *cache = g_build_filename(naming->folder, "cache", NULL);

	g_setenv(CACHE_VARIABLE, cache, TRUE);
}

void naming_tear_down(Naming *naming, G_GNUC_UNUSED const void *data)
{
	objects_free(naming->objects);
	root_unref(naming->root);
	naming_run(naming, "rm -r '%s'", naming->folder);
	g_free(naming->folder);
}

char *naming_output(const Naming *naming, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *command = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	g_autofree char *workloads = g_canonicalize_filename("tests/workloads/names", NULL);
	g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "W", workloads, TRUE);
	char *argv[] = {"/bin/sh", "-ec", command, NULL};
	char *output;
	int status;

	g_assert_true(g_spawn_sync(naming->folder, argv, environment, 0, NULL, NULL, &output, NULL,
				   &status, NULL));
	if (status)
		g_error("failed: %s", command);
	return output;
}

ObjectOrigin naming_map(const Naming *naming, const char *file)
{
	char *path = g_canonicalize_filename(file, naming->folder);
	g_auto(Fd) fd = open(path, O_RDONLY | O_CLOEXEC);
	struct stat status;

	g_assert_no_errno(fstat(fd, &status));

	void *start = mmap(NULL, getpagesize(), PROT_READ, MAP_PRIVATE, fd, 0);

	g_assert_true(start != MAP_FAILED);
	return (ObjectOrigin){.pid = getpid(),
			      .start = GPOINTER_TO_SIZE(start),
			      .end = GPOINTER_TO_SIZE(start) + getpagesize(),
			      .device = status.st_dev,
			      .inode = status.st_ino,
			      .path = path,
			      .root = naming->root};
}

void naming_unmap(const ObjectOrigin *origin)
{
	munmap(GSIZE_TO_POINTER(origin->start), origin->end - origin->start);
}

Object *naming_open(const Naming *naming, const char *file)
{
	ObjectOrigin origin = naming_map(naming, file);
	Object *object = objects_open(naming->objects, &origin);

	naming_unmap(&origin);
	g_free((char *)origin.path);
	return object;
}

void naming_turn(const Naming *naming)
{
	struct pollfd watched = {objects_fd(naming->objects), POLLIN, 0};

	objects_flush(naming->objects);
	if (poll(&watched, 1, 200) > 0)
		objects_dispatch(naming->objects);
	else
		objects_tidy(naming->objects);
}

guint64 naming_offset(const Naming *naming, Object *object, const char *symbol)
{
	Symbol found;

	if (naming_await(naming, object_symbol(object, symbol, &found)) != ANSWER_READY)
		g_error("%s has no symbol %s", object_path(object), symbol);
	return found.offset;
}

const char *naming_name(const Naming *naming, Object *object, guint64 offset)
{
	SourceFrames found;

	g_assert_cmpint(naming_await(naming, object_frames(object, offset, URGENCY_NONE, &found)),
			==, ANSWER_READY);
	g_assert_true(found.final != found.failed);
	return found.frames[found.length - 1].name;
}

guint64 naming_count(const Naming *naming, const char *label)
{
	Counters counters = objects_counters(naming->objects);

	for (guint i = 0; i < counters.length; i++)
		if (g_str_equal(counters.info[i].label, label))
			return counters.values[i];
	g_error("there is no counter %s", label);
}

/* The name and the parent of a process that is not a zombie. */
static pid_t parent_of(const char *pid, const char *name)
{
	g_autofree char *path = g_strdup_printf("/proc/%s/stat", pid);
	g_autofree char *mark = g_strdup_printf("(%s) ", name);
	g_autofree char *text = NULL;
	const char *at = g_file_get_contents(path, &text, NULL, NULL) ? strstr(text, mark) : NULL;

	return at && at[strlen(mark)] != 'Z' ? (pid_t)strtol(at + strlen(mark) + 1, NULL, 10) : 0;
}

pid_t naming_worker(const char *name)
{
	g_autoptr(GDir) processes = g_dir_open("/proc", 0, NULL);

	for (const char *pid; (pid = g_dir_read_name(processes));) {
		pid_t parent = g_ascii_isdigit(*pid) ? parent_of(pid, name) : 0;
		g_autofree char *spawner = g_strdup_printf("%d", parent);

		if (parent == getpid() ||
		    (parent && parent_of(spawner, "smolder-workers") == getpid()))
			return (pid_t)strtol(pid, NULL, 10);
	}
	return 0;
}
