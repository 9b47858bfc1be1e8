/* Several runtimes in one process, and their one budget. Each runtime here is made up. */
#include "runtime/runtime.h"
#include "tests/unit/scripted/script.h"

#define CODE 0x400000

#define CACHE_BYTES (1U << 20)

static gsize caches[SCRIPT_PIDS];
static Attach progress = ATTACH_DONE;

static Attach attach(const RuntimeSubject *subject, void **state,
		     G_GNUC_UNUSED struct runtime_entry *entry, G_GNUC_UNUSED GError **error)
{
	*state = &caches[subject->process->pid];
	return progress;
}

static void forget(void *cache)
{
	*(gsize *)cache = 0;
}

static gsize size_of(const void *cache)
{
	return *(const gsize *)cache;
}

static void shed(void *cache, G_GNUC_UNUSED guint64 now, G_GNUC_UNUSED gboolean must)
{
	forget(cache);
}

/* Puts a frame of its own at the leaf. */
static void read_sample(void *cache, const RuntimeSample *sample, RuntimeStack *stack)
{
	g_autofree char *name = g_strdup_printf("of%u", sample->frame_count);
	g_autoptr(Place) place = place_new(&(PlaceFrame){.name = name}, 1);

	*(gsize *)cache = CACHE_BYTES;
	runtime_stack_add_place(stack, place, PLUMBING_NO);
	for (guint i = 0; i < sample->frame_count; i++)
		runtime_stack_keep(stack, &sample->frames[i]);
}

static gboolean is_plumbing(G_GNUC_UNUSED const char *function)
{
	return FALSE;
}

#define MADE_UP(own_name, own_kind, frame_kind) \
	[own_kind] = {.name = #own_name, \
		      .marker = #own_name, \
		      .kind = (own_kind), \
		      .is_urgent = (own_kind) == RUNTIME_PYTHON, \
		      .attach = attach, \
		      .detach = forget, \
		      .read = read_sample, \
		      .is_plumbing = is_plumbing, \
		      .size = size_of, \
		      .shed = shed},

const Runtime *runtime_of(enum runtime_kind kind)
{
	static const Runtime runtimes[] = {RUNTIMES(MADE_UP)};

	return &runtimes[kind];
}

static ScriptedFile *runtime_file(const char *path)
{
	ScriptedFile *file = script_file(path);

	file->marker = path + 1;
	return file;
}

static void test_each_runtime_of_a_process_reads_its_sample(void)
{
	script_start(COLLECTOR_CONTINUOUS);
	script_exec(1, runtime_file("/v8"), CODE);
	script_miss(1, CODE);
	script_tick(0);
	script_map(1, runtime_file("/python"), CODE + SCRIPT_FILE_SIZE);
	script_fork(1, 2);
	script_miss(2, CODE);
	script_tick(0);
	assert_stacks("app;v8+;of1\napp;v8+;of1;of2\n");
	g_assert_cmpuint(script.entries[2]->runtimes[0].kind, ==, RUNTIME_PYTHON);
	g_assert_cmpuint(script.entries[2]->runtimes[0].bias, ==, CODE + SCRIPT_FILE_SIZE);
	g_assert_cmpuint(script.entries[2]->runtimes[1].kind, ==, RUNTIME_V8);
}

static void test_urgent_runtime_is_attached_before_any_sample(void)
{
	static const Attach steps[] = {ATTACH_WAITING, ATTACH_LATER, ATTACH_WAITING, ATTACH_DONE};

	script_start(COLLECTOR_CONTINUOUS);
	script_exec(1, runtime_file("/python"), CODE);
	for (gsize i = 0; i < G_N_ELEMENTS(steps); i++) {
		g_assert_null(script.entries[1]);
		progress = steps[i];
		script_tick(MILLISECOND);
	}
	g_assert_cmpuint(script.entries[1]->runtimes[0].kind, ==, RUNTIME_PYTHON);
}

static void test_idlest_process_makes_room_whatever_its_runtime(void)
{
	ScriptedFile *files[] = {runtime_file("/v8"), runtime_file("/hotspot")};

	/* Runtimes get a quarter. */
	script.config.max_memory = 4ULL * 3 * CACHE_BYTES;
	script_start(COLLECTOR_CONTINUOUS);
	for (pid_t pid = 1; pid <= 5; pid++) {
		script_exec(pid, files[pid % 2], CODE);
		script_sample(pid, CODE);
		script_sample(1, CODE);
	}
	script_tick(0);
	g_assert_true(caches[1] && !caches[2] && !caches[3] && caches[4] && caches[5]);
	collector_shed_names(script.collector);
	g_assert_true(!caches[1] && !caches[4] && !caches[5]);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	script_add_test("/runtimes/each-runtime-of-a-process-reads-its-sample",
			test_each_runtime_of_a_process_reads_its_sample);
	script_add_test("/runtimes/idlest-process-makes-room-whatever-its-runtime",
			test_idlest_process_makes_room_whatever_its_runtime);
	script_add_test("/runtimes/urgent-runtime-is-attached-before-any-sample",
			test_urgent_runtime_is_attached_before_any_sample);
	return g_test_run();
}
