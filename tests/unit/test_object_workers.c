/* Answers when workers die, hang or run short, and what confines them. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/fd.h"
#include "tests/unit/support/twin_files.h"
#include "worker/confine.h"

static void test_urgency(Naming *naming, G_GNUC_UNUSED const void *data)
{
	naming_run(naming, "gcc -O1 -g $W/inlines.c -o program");

	Object *object = naming_open(naming, "program");
	guint64 offset = naming_offset(naming, object, "hot") + 8;
	SourceFrames found;

	g_assert_cmpint(object_frames(object, offset, URGENCY_NOW, &found), ==, ANSWER_READY);
	g_assert_true(!found.final && g_str_has_prefix(found.frames->name, "program+0x"));
	g_assert_cmpint(object_frames(object, offset, URGENCY_SOON, &found), ==, ANSWER_PENDING);
	naming_await(naming, object_frames(object, offset, URGENCY_SOON, &found));
	g_assert_true(!found.final && !found.failed && g_str_equal(found.frames->name, "hot"));
	g_assert_cmpint(object_frames(object, offset, URGENCY_NONE, &found), ==, ANSWER_PENDING);
	naming_await(naming, object_frames(object, offset, URGENCY_NONE, &found));
	g_assert_true(found.final && g_str_equal(found.frames->name, "inner"));
	object_unref(object);
}

static void test_killed(Naming *naming, const void *victim)
{
	guint64 offset = build_twins(naming);
	Object *one = naming_open(naming, "one"), *two = naming_open(naming, "two");
	pid_t worker = naming_worker(victim);
	SourceFrames frames;

	g_assert_cmpint(worker, >, 0);
	kill(worker, SIGSTOP);
	object_frames(one, offset, URGENCY_NONE, &frames);
	naming_turn(naming);
	kill(worker, SIGKILL);
	while (naming_worker(victim) == worker)
		g_usleep(1000);
	assert_name(naming, two, offset, "two");
	/* It may have been the file's fault, and then its names return a little later. */
	while (!g_str_equal(naming_name(naming, one, offset), "one"))
		naming_turn(naming);
	object_unref(one);
	object_unref(two);
}

static void test_hung(Naming *naming, G_GNUC_UNUSED const void *data)
{
	guint64 offset = build_twins(naming);
	Object *one = naming_open(naming, "one"), *two = naming_open(naming, "two");
	pid_t worker = naming_worker("smolder-quick");
	SourceFrames frames;

	g_assert_cmpint(worker, >, 0);
	kill(worker, SIGSTOP);
	object_frames(one, offset, URGENCY_NONE, &frames);
	objects_flush(naming->objects);
	assert_name(naming, two, offset, "two");
	g_assert_cmpint(object_frames(one, offset, URGENCY_NONE, &frames), ==, ANSWER_PENDING);
	naming_name(naming, one, offset);
	g_assert_cmpuint(naming_count(naming, "worker_hung"), ==, 1);
	while (!kill(worker, 0))
		naming_turn(naming);
	object_unref(one);
	object_unref(two);
}

static void test_truncated(Naming *naming, G_GNUC_UNUSED const void *data)
{
	guint64 offset = build_twins(naming);
	Object *one = naming_open(naming, "one"), *two = naming_open(naming, "two");
	pid_t worker = naming_worker("smolder-quick");
	SourceFrames frames;

	/* The file shrinks between the check before a request and the worker's reading it. */
	naming_offset(naming, one, "main");
	g_assert_cmpint(worker, >, 0);
	kill(worker, SIGSTOP);
	object_frames(one, offset, URGENCY_NONE, &frames);
	objects_flush(naming->objects);
	naming_run(naming, "truncate -s 100 one");
	kill(worker, SIGCONT);
	assert_unnamed(naming, one, offset, "one");
	g_assert_cmpuint(naming_count(naming, "file_truncated"), ==, 1);
	assert_name(naming, two, offset, "two");
	object_unref(one);
	object_unref(two);
}

static void test_budget(Naming *naming, G_GNUC_UNUSED const void *data)
{
	const gsize budget = 64 << 10;
	guint64 offset = build_twins(naming);
	SourceFrames frames;

	objects_free(naming->objects);
	naming->objects = objects_new(budget, NULL);

	Object *object = naming_open(naming, "one");

	for (guint i = 0; i < 5000; i++)
		object_frames(object, i, URGENCY_NOW, &frames);
	g_assert_cmpuint(objects_usage(naming->objects).bytes, >, 4 * budget);
	while (objects_usage(naming->objects).bytes > budget) {
		assert_name(naming, object, offset, "one");
		naming_turn(naming);
	}
	g_assert_cmpuint(objects_usage(naming->objects).evicted, >, 4000);
	g_assert_cmpint(object_frames(object, offset, URGENCY_NONE, &frames), ==, ANSWER_READY);
	object_unref(object);
}

static void test_many_files(Naming *naming, G_GNUC_UNUSED const void *data)
{
	guint64 offset = build_twins(naming);
	struct rlimit limit = {64, 64};
	Object *objects[300];
	SourceFrames frames;

	naming_run(naming, "tee $(seq 0 299) < one > /dev/null");
	getrlimit(RLIMIT_NOFILE, &limit);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, limit.rlim_max});
	objects_free(naming->objects);
	naming->objects = objects_new(1 << 20, NULL);
	for (guint i = 0; i < G_N_ELEMENTS(objects); i++) {
		g_autofree char *name = g_strdup_printf("%u", i);

		objects[i] = naming_open(naming, name);
		object_frames(objects[i], offset, URGENCY_NONE, &frames);
	}
	for (guint i = 0; i < G_N_ELEMENTS(objects); i++) {
		assert_name(naming, objects[i], offset, "one");
		object_unref(objects[i]);
	}
	setrlimit(RLIMIT_NOFILE, &limit);
}

static void test_no_descriptors(Naming *naming, G_GNUC_UNUSED const void *data)
{
	guint64 offset = build_twins(naming);
	struct rlimit limit;
	SourceFrames frames;
	RuleChunk chunk;
	Symbol symbol;

	objects_free(naming->objects);
	naming->objects = objects_new(1 << 20, NULL);

	Object *object = naming_open(naming, "one");

	getrlimit(RLIMIT_NOFILE, &limit);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, limit.rlim_max});
	assert_unnamed(naming, object, offset, "one");
	object_frames(object, offset, URGENCY_NONE, &frames);
	g_assert_true(frames.failed && !frames.final);
	g_assert_cmpint(object_rules(object, 0, &chunk), ==, ANSWER_FAILED);
	g_assert_cmpint(object_export(object, "absent", &symbol), ==, ANSWER_FAILED);
	setrlimit(RLIMIT_NOFILE, &limit);
	g_assert_nonnull(strstr(objects_problem(naming->objects), "Too many open files"));
	while (!g_str_equal(naming_name(naming, object, offset), "one"))
		naming_turn(naming);
	g_assert_null(objects_problem(naming->objects));
	g_assert_cmpint(naming_await(naming, object_rules(object, 0, &chunk)), ==, ANSWER_READY);
	g_assert_cmpint(naming_await(naming, object_export(object, "absent", &symbol)), ==,
			ANSWER_NONE);
	object_unref(object);
}

static void test_not_elf(Naming *naming, G_GNUC_UNUSED const void *data)
{
	naming_run(naming, "seq 1000 > text");

	Object *object = naming_open(naming, "text");
	SourceFrames frames;

	g_assert_cmpint(naming_await(naming, object_address(object, 0, &(guint64){0})), ==,
			ANSWER_NONE);
	g_assert_cmpint(object_frames(object, 0, URGENCY_NONE, &frames), ==, ANSWER_READY);
	g_assert_true(frames.final);
	object_unref(object);
}

static void test_debug_reader_killed(Naming *naming, G_GNUC_UNUSED const void *data)
{
	naming_run(naming, "gcc -O1 -g $W/inlines.c -o program; cp program other");

	Object *object = naming_open(naming, "program"), *other = naming_open(naming, "other");
	guint64 offset = naming_offset(naming, object, "hot") + 8;
	SourceFrames found;

	assert_name(naming, other, offset, "hot");

	pid_t worker = naming_worker("smolder-debug");

	g_assert_cmpint(worker, >, 0);
	kill(worker, SIGSTOP);
	naming_await(naming, object_frames(object, offset, URGENCY_SOON, &found));
	kill(worker, SIGKILL);
	naming_await(naming, object_frames(object, offset, URGENCY_NONE, &found));
	g_assert_true(found.failed && !found.final && g_str_equal(found.frames->name, "hot"));
	while (!object_frames(object, offset, URGENCY_NONE, &found) || !found.final)
		naming_turn(naming);
	g_assert_cmpstr(found.frames->name, ==, "inner");
	object_unref(object);
	object_unref(other);
}

static void test_lets_go(Naming *naming, G_GNUC_UNUSED const void *data)
{
	build_twins(naming);

	g_autofree char *path = g_strdup_printf("/proc/%d/maps", naming_worker("smolder-quick"));

	for (gboolean first = TRUE;; first = FALSE) {
		g_autofree char *maps = NULL;

		if (!g_file_get_contents(path, &maps, NULL, NULL)) {
			g_test_skip("only root can look into a worker");
			return;
		}
		if (!strstr(maps, naming->folder)) {
			g_assert_false(first);
			return;
		}
		naming_turn(naming);
	}
}

static void test_status(Naming *naming, G_GNUC_UNUSED const void *data)
{
	build_twins(naming);

	pid_t worker = naming_worker("smolder-quick");
	g_autofree char *status = naming_output(naming, "cat /proc/%d/status", worker);

	g_assert_nonnull(strstr(status, "CapPrm:\t0000000000000000\n"));
	g_assert_nonnull(strstr(status, "NoNewPrivs:\t1\nSeccomp:\t2\n"));
	g_assert_null(strstr(status, "Uid:\t0\t"));
	g_assert_cmpint(getsid(worker), !=, getsid(0));
	g_clear_pointer(&naming->objects, objects_free);
	g_assert_true(kill(worker, 0) && errno == ESRCH);
	g_assert_true(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
}

/* The number of the first thing that a confined process could do, or 0. */
static int try_everything(void)
{
	pid_t self = getpid();
	struct stat status;

	confine(ROLE_QUICK, 0, open("/proc/self/statm", O_RDONLY), getppid());

	const gboolean refused[] = {
		open("/proc/self/exe", O_RDONLY) < 0 && errno == EPERM,
		stat("/", &status) < 0 && errno == EPERM,
		socket(AF_UNIX, SOCK_STREAM, 0) < 0 && errno == EPERM,
		socket(AF_INET, SOCK_DGRAM, 0) < 0 && errno == EPERM,
		kill(self, 0) < 0 && errno == EPERM,
		syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) < 0 && errno == EPERM,
		syscall(SYS_execve, "/bin/false", NULL, NULL) < 0 && errno == EPERM,
		sbrk(300 << 20) == GSIZE_TO_POINTER(G_MAXSIZE) && errno == ENOMEM,
	};

	for (gsize i = 0; i < G_N_ELEMENTS(refused); i++)
		if (!refused[i])
			return (int)i + 1;
	return 0;
}

static void test_confinement(void)
{
	pid_t child = fork();
	int status;

	if (!child)
		syscall(SYS_exit_group, try_everything());
	g_assert_cmpint(waitpid(child, &status, 0), ==, child);
	g_assert_cmphex(status, ==, 0);
}

static void test_out_of_memory(void)
{
	int ends[2], status;
	guint8 last_words[6] = {0};

	g_assert_no_errno(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));

	pid_t child = fork();

	if (!child) {
		dup2(ends[1], STDIN_FILENO);
		confine(ROLE_QUICK, 0, open("/proc/self/statm", O_RDONLY), getppid());
		/* The sanitizer's malloc would abort by itself, so this is GLib's own refusal. */
		_exit(g_malloc_n(G_MAXSSIZE, getpid()) != NULL);
	}
	close(ends[1]);
	g_assert_cmpint(waitpid(child, &status, 0), ==, child);
	g_assert_cmpint(read(ends[0], last_words, sizeof(last_words)), ==, sizeof(last_words));
	g_assert_cmpint(last_words[4], ==, REPLY_DYING);
	g_assert_cmpint(last_words[5], ==, CAUSE_TOO_LARGE);
	close(ends[0]);
}

int main(int argc, char **argv)
{
	naming_init(&argc, &argv);
	naming_add("/urgency-gives-the-best-so-far", test_urgency, NULL);
	naming_add("/killed/reader", test_killed, "smolder-quick");
	naming_add("/killed/opener", test_killed, "smolder-open");
	naming_add("/killed/spawner", test_killed, "smolder-workers");
	naming_add("/killed/debug-reader", test_debug_reader_killed, NULL);
	naming_add("/what-is-not-elf-has-nothing", test_not_elf, NULL);
	naming_add("/a-hung-worker-holds-up-one-file", test_hung, NULL);
	naming_add("/truncated-while-read", test_truncated, NULL);
	naming_add("/cold-answers-are-evicted", test_budget, NULL);
	naming_add("/more-files-than-descriptors", test_many_files, NULL);
	naming_add("/recovers-from-having-no-descriptors", test_no_descriptors, NULL);
	naming_add("/workers-let-go-of-unused-files", test_lets_go, NULL);
	naming_add("/workers-are-unprivileged-and-reaped", test_status, NULL);
	g_test_add_func("/a-reader-can-open-nothing", test_confinement);
	g_test_add_func("/a-reader-says-when-memory-runs-out", test_out_of_memory);
	return g_test_run();
}
