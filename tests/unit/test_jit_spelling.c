#include "jit/spelling.h"

typedef struct {
	const char *text, *function, *file;
	guint line, kind, flags;
} Case;

#define JS FRAME_JAVASCRIPT
#define COMPILED FRAME_COMPILED

static const Case cases[] = {
	{"JS:*f /app/a.js:1:2", "f", "/app/a.js", 1, JS, COMPILED},
	{"JS:o*f /app/a.js:1:2", "f", "/app/a.js", 1, JS, COMPILED},
	{"JSC-FTL: f#Baa0XJ", "f", "", 0, JS, COMPILED},
	{"JS:^f /app/a.js:1:2", "f", "/app/a.js", 1, JS, COMPILED},
	{"JS:+'f /app/a.js:1:2", "f", "/app/a.js", 1, JS, COMPILED},
	{"JS:~f node:internal/util:10:2", "f", "node:internal/util", 10, JS, 0},
	{"LazyCompile:*f a.js:7", "f", "a.js", 7, JS, COMPILED},
	{"JS:~get v /my app/a b.js:3:14", "get v", "/my app/a b.js", 3, JS, 0},
	{"JS:* file:///a.mjs:5:1", "(anonymous)", "file:///a.mjs", 5, JS, COMPILED},
	{"Eval:~ :1:1", "(anonymous)", "", 1, JS, 0},
	{"JS:add-3-turbofan", "add-3-turbofan", "", 0, JS, COMPILED},
	{"JS:", "(anonymous)", "", 0, JS, COMPILED},
	{"py::Outer.<locals>.f:/a:b.py", "Outer.<locals>.f", "/a:b.py", 0, FRAME_PYTHON, 0},
	{"Lpkg/sub/Class$In;run(Ljava/lang/String;)V", "pkg.sub.Class$In.run", "", 0, FRAME_JAVA,
	 COMPILED},
	{"int[] pkg.Class.<init>(int, java.lang.String)", "pkg.Class.<init>", "", 0, FRAME_JAVA,
	 COMPILED},
	{"instance void [App] Ns.Class::Run(int32)[OptimizedTier1]", "Ns.Class::Run", "", 0,
	 FRAME_JIT, 0},
	{"!0 [Lib] Ns.List`1[System.Int32]::Get(class [Lib]Ns.X)[QuickJitted]",
	 "Ns.List`1[System.Int32]::Get", "", 0, FRAME_JIT, 0},
};

static const char *const kept[] = {
	"Interpreter",
	"Builtin:ArrayMap",
	"RegExp:a(b) c.d(e)",
	"StubRoutines (1)",
	"void ns::f(int)",
	"Loop;x",
	"TRACE_3::a.lua:12",
	"py::",
	"",
};

static void test_known_spellings_are_taken_apart(void)
{
	for (guint i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *text = g_strdup(cases[i].text);
		JitName name = jit_spelling_parse(text);

		g_assert_cmpstr(name.function, ==, cases[i].function);
		g_assert_cmpstr(name.file, ==, cases[i].file);
		g_assert_cmpuint(name.line, ==, cases[i].line);
		g_assert_cmpuint(name.kind, ==, cases[i].kind);
		g_assert_cmpuint(name.flags, ==, cases[i].flags);
	}
}

static void test_other_names_are_kept(void)
{
	for (guint i = 0; i < G_N_ELEMENTS(kept); i++) {
		g_autofree char *text = g_strdup(kept[i]);
		JitName name = jit_spelling_parse(text);

		g_assert_cmpstr(name.function, ==, kept[i]);
		g_assert_cmpuint(name.kind, ==, FRAME_JIT);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/jit-spelling/known", test_known_spellings_are_taken_apart);
	g_test_add_func("/jit-spelling/others-are-kept", test_other_names_are_kept);
	return g_test_run();
}
