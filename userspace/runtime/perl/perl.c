/* Attaches to Perl. */
#include "bpf/runtime/perl.h"

#include "base/error.h"
#include "base/machine.h"
#include "runtime/build.h"
#include "runtime/script_reader.h"
#include "runtime/tls.h"

#define LOOP_SYMBOL "Perl_runops_standard"
#define CONTEXT_SYMBOL "PL_current_context"
#define OLDEST 32
#define NEWEST 44
#define FIRST_WITH_CONTEXT 36

enum {
	LOOP,
	VERSION,
	OP_NAMES,
	FIRST_INTERPRETER,
	ONLY_WITH_THREADS, /* such a build keeps a statement's file as a string */
	SYMBOL_COUNT
};

static const char *const symbol_names[SYMBOL_COUNT] = {LOOP_SYMBOL, "PL_version", "PL_op_name",
						       "PL_curinterp", "Perl_alloccopstash"};

/* What holds for every process that runs one file. */
typedef struct {
	struct perl_layout layout;
	Symbol loop;
} PerlBuild;

static Attach refuse(const RuntimeSubject *subject, const char *what, GError **error)
{
	(void)error_failed(error,
			   "%s is %s, so its stacks are native: frames are read in the releases "
			   "5.%d to 5.%d, built with threads, on x86-64 and arm64",
			   object_path(subject->object), what, OLDEST, NEWEST);
	return ATTACH_FAILED;
}

/* The ops are numbered anew in each release. 0 until the loader has relocated their names. */
static guint find_op(const Memory *memory, guint64 names, guint64 size, const char *name)
{
	char text[MEMORY_STRING_SIZE];

	for (guint i = 0; i < MIN(size / 8, 512); i++)
		if (g_str_equal(
			    memory_string(memory, memory_peek(memory, names + 8ULL * i, 8), text),
			    name))
			return i;
	return 0;
}

static Attach read_build(const RuntimeSubject *subject, void *result, GError **error)
{
	PerlBuild *build = result;
	Memory memory = memory_of(subject->process);
	Symbol symbols[SYMBOL_COUNT];
	Attach progress =
		runtime_find_symbols(subject->object, symbol_names, SYMBOL_COUNT, symbols);
	guint8 minor = 0;

	/* Asked now, it shares the trip to the worker. */
	object_tls(subject->object, CONTEXT_SYMBOL, &(TlsSymbol){0});
	if (progress != ATTACH_DONE)
		return progress;
	if (HOST_MACHINE == EM_PPC64)
		return refuse(subject, "a Perl for PowerPC", error);
	if (symbols[VERSION].address &&
	    !memory_read(&memory, subject->bias + symbols[VERSION].address, &minor, 1))
		return ATTACH_LATER;
	/* An odd one is a development release. */
	if (minor < OLDEST || minor > NEWEST || minor % 2) {
		g_autofree char *what = g_strdup_printf("Perl 5.%u", minor);

		return refuse(subject, minor ? what : "an old Perl", error);
	}
	if (!symbols[ONLY_WITH_THREADS].address)
		return refuse(subject, "a Perl without threads", error);
	*build = (PerlBuild){.loop = symbols[LOOP]};
	build->layout = (struct perl_layout){
		.first_interpreter =
			minor < FIRST_WITH_CONTEXT ? symbols[FIRST_INTERPRETER].address : 0,
		.statement = minor == 32 ? 224 : 208,
		.stack = minor == 32 ? 240 : 224,
		.nextstate = find_op(&memory, subject->bias + symbols[OP_NAMES].address,
				     symbols[OP_NAMES].size, "nextstate"),
		.is_name_in_body = minor >= 36,
	};
	return build->layout.nextstate ? ATTACH_DONE : ATTACH_LATER;
}

/* Perl keeps a name in Latin-1 whenever it can. */
static void append_name(GString *text, const char *name)
{
	if (g_utf8_validate(name, -1, NULL))
		g_string_append(text, name);
	else
		for (; *name; name++)
			g_string_append_unichar(text, (guint8)*name);
}

static char *spell(const char *package, const char *name)
{
	GString *text = g_string_new("");

	append_name(text, package);
	g_string_append(text, *package ? "::" : "");
	append_name(text, name);
	return g_string_free(text, FALSE);
}

static Attach attach(const RuntimeSubject *subject, void **state, struct runtime_entry *entry,
		     GError **error)
{
	PerlBuild build;
	Attach progress = runtime_find_build(subject, read_build, &build, sizeof(build), error);

	if (progress != ATTACH_DONE)
		return progress;

	/* In a library, the variable's place depends on the program. */
	struct perl_layout layout = build.layout;
	Attach located = layout.first_interpreter
				 ? ATTACH_DONE
				 : tls_locate_export(subject, CONTEXT_SYMBOL, &layout.context);

	if (located == ATTACH_FAILED)
		return refuse(subject, "a Perl without thread-local storage", error);
	/* What the kernel walked, by an earlier process of the same program, can still be named. */
	if (located != ATTACH_DONE && !subject->process->ended)
		return located;

	ScriptReader *reader = *state = g_new0(ScriptReader, 1);

	*reader = (ScriptReader){FRAME_PERL, .spell = spell};
	script_reader_init(reader, subject, build.loop);
	entry->flags = RUNTIME_WANTS_SP | RUNTIME_WALKS_SIDE | RUNTIME_RELOCATABLE;
	memcpy(entry->layout, &layout, sizeof(layout));
	return ATTACH_DONE;
}

static void read_sample(void *state, const RuntimeSample *sample, RuntimeStack *stack)
{
	script_reader_read(state, sample, stack);
}

static gboolean is_plumbing(const char *function)
{
	static const char *const names[] = {
		LOOP_SYMBOL,	"Perl_pp_entersub", "Perl_call_sv",
		"Perl_call_pv", "Perl_call_method", "Perl_eval_sv",
		"S_docatch",	"S_run_body",	    NULL,
	};

	return g_strv_contains(names, function);
}

const Runtime perl_runtime = {
	.name = "perl",
	.marker = LOOP_SYMBOL,
	.kind = RUNTIME_PERL,
	.language = {"perl", "Perl", "perl", 300, 40},
	.is_urgent = TRUE,
	.attach = attach,
	.detach = g_free,
	.read = read_sample,
	.is_plumbing = is_plumbing,
};
