/* Attaches to PHP. */
#include "bpf/runtime/php.h"

#include "base/error.h"
#include "base/machine.h"
#include "base/prefixes.h"
#include "runtime/build.h"
#include "runtime/script_reader.h"

#define LOOP_SYMBOL "execute_ex"
/* A larger loop has the handlers inside it and jumps to them. A small one calls them. */
#define JUMPING_LOOP_SIZE 8192
#define TABLE_BUCKETS 16
#define MODULE_API 4

enum {
	LOOP,
	GLOBALS,
	MODULES,
	SYMBOL_COUNT
};

static const char *const symbol_names[SYMBOL_COUNT] = {LOOP_SYMBOL, "executor_globals",
						       "module_registry"};

typedef struct {
	guint32 api; /* which extensions are built against, so no patch release moves a field */
	guint16 current_frame, function_file;
} PhpRelease;

static const PhpRelease releases[] = {
	{20200930, 488, 144}, /* 8.0 */
	{20210902, 488, 144}, /* 8.1 */
	{20220829, 488, 152}, /* 8.2 */
	{20230831, 488, 144}, /* 8.3 */
	{20240924, 488, 168}, /* 8.4 */
	{20250925, 512, 168}, /* 8.5 */
};

/* What holds for every process that runs one file. */
typedef struct {
	struct php_layout layout;
	Symbol loop;
} PhpBuild;

typedef struct {
	ScriptReader script;
	const Process *process;
	Place *compiled;
	guint mappings; /* how many it had when they were last searched */
} PhpReader;

static Attach refuse(const RuntimeSubject *subject, const char *what, GError **error)
{
	(void)error_failed(error,
			   "%s is %s, so its stacks are native: frames are read in PHP 8.0 to 8.5, "
			   "built without thread safety, on x86-64 and arm64",
			   object_path(subject->object), what);
	return ATTACH_FAILED;
}

/* Of the first module, which is the engine's own; 0 until that has been registered. */
static guint32 read_api(const RuntimeSubject *subject, guint64 modules)
{
	Memory memory = memory_of(subject->process);
	guint64 buckets = memory_peek(&memory, subject->bias + modules + TABLE_BUCKETS, 8);
	guint32 api = memory_peek(&memory, memory_peek(&memory, buckets, 8) + MODULE_API, 4);

	return api / 1000000 == 20 ? api : 0; /* it is a date */
}

static Attach read_build(const RuntimeSubject *subject, void *result, GError **error)
{
	PhpBuild *build = result;
	Symbol symbols[SYMBOL_COUNT];
	Attach progress =
		runtime_find_symbols(subject->object, symbol_names, SYMBOL_COUNT, symbols);

	if (progress != ATTACH_DONE)
		return progress;
	if (HOST_MACHINE == EM_PPC64)
		return refuse(subject, "a PHP for PowerPC", error);
	if (!symbols[GLOBALS].address || !symbols[MODULES].address)
		return refuse(subject, "a thread-safe PHP", error);

	guint32 api = read_api(subject, symbols[MODULES].address);

	if (!api)
		return ATTACH_LATER;
	for (guint i = 0; i < G_N_ELEMENTS(releases); i++) {
		if (releases[i].api != api)
			continue;
		*build = (PhpBuild){{symbols[GLOBALS].address + releases[i].current_frame,
				     symbols[LOOP].address + symbols[LOOP].size / 2,
				     releases[i].function_file},
				    symbols[LOOP]};
		return ATTACH_DONE;
	}

	g_autofree char *what = g_strdup_printf("a PHP with the API %u", api);

	return refuse(subject, what, error);
}

/* From 8.4, a closure's name says where it is. */
static char *spell(const char *scope, const char *name)
{
	return *scope && !g_str_has_prefix(name, "{closure:") ? g_strconcat(scope, "::", name, NULL)
							      : g_strdup(name);
}

/* The JIT writes to opcache's shared memory. Other generated code, as PCRE's, is private. */
static gboolean claim_compiled_code(void *state, struct runtime_entry *entry)
{
	PhpReader *reader = state;
	const Space *space = reader->process->space;

	if (reader->script.loop.size < JUMPING_LOOP_SIZE || reader->mappings == space_length(space))
		return FALSE;
	reader->mappings = space_length(space);
	for (const Mapping *at = space_after(space, 0); at; at = space_after(space, at->end)) {
		if (!at->is_shared)
			continue;
		if (at->start == reader->script.compiled.start &&
		    at->end - at->start <= reader->script.compiled.size)
			return FALSE;
		reader->script.compiled = (AddressRange){at->start, at->end - at->start};
		entry->claims[0].start = at->start;
		entry->claims[0].end = at->end;
		return TRUE;
	}
	return FALSE;
}

static Attach attach(const RuntimeSubject *subject, void **state, struct runtime_entry *entry,
		     GError **error)
{
	PhpBuild build;
	Attach progress = runtime_find_build(subject, read_build, &build, sizeof(build), error);

	if (progress != ATTACH_DONE)
		return progress;

	PhpReader *reader = *state = g_new0(PhpReader, 1);

	reader->script = (ScriptReader){FRAME_PHP, .spell = spell};
	script_reader_init(&reader->script, subject, build.loop);
	reader->process = subject->process;
	reader->compiled = place_new(&(PlaceFrame){"[compiled PHP]", .kind = FRAME_JIT}, 1);
	entry->flags = RUNTIME_WANTS_SP | RUNTIME_WALKS_SIDE | RUNTIME_RELOCATABLE;
	memcpy(entry->layout, &build.layout, sizeof(build.layout));
	claim_compiled_code(reader, entry);
	return ATTACH_DONE;
}

static void detach(void *state)
{
	place_unref(((PhpReader *)state)->compiled);
	g_free(state);
}

static void read_sample(void *state, const RuntimeSample *sample, RuntimeStack *stack)
{
	PhpReader *reader = state;

	for (guint i = 0; i < sample->frame_count; i++)
		if (sample->frames[i].owner == RUNTIME_PHP)
			sample->frames[i] =
				(StackFrame){.place = reader->compiled, .plumbing = PLUMBING_YES};
	script_reader_read(&reader->script, sample, stack);
}

static gboolean is_plumbing(const char *function)
{
	static const char *const prefixes[] = {
		LOOP_SYMBOL,
		"zend_execute",
		"zend_call_",
		"ZEND_DO_",
		"zend_fcall_info_call",
		"_call_user_function",
		"zend_generator_resume",
		NULL,
	};

	return has_any_prefix(function, prefixes);
}

const Runtime php_runtime = {
	.name = "php",
	.marker = LOOP_SYMBOL,
	.kind = RUNTIME_PHP,
	.language = {"php", "PHP", "php", 238, 55},
	.is_urgent = TRUE,
	.attach = attach,
	.detach = detach,
	.prepare = claim_compiled_code,
	.step = php_step,
	.read = read_sample,
	.is_plumbing = is_plumbing,
};
