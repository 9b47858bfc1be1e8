#include "elf/demangle.h"

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>
#include <setjmp.h>

#include "elf/facts.h"

/* The C++ demangler takes about 100 bytes of stack for each. */
#define MAX_MANGLED_BYTES 16384

typedef int Demangler(const char *name, int options, demangle_callbackref emit, void *context);

typedef struct {
	GString *text;
	jmp_buf full;
} Demangled;

/* Back references let a short name stand for gigabytes, and a demangler cannot be stopped. */
static void emit(const char *part, size_t length, void *context)
{
	Demangled *output = context;

	g_string_append_len(output->text, part,
			    (gssize)MIN(length, NAME_MAX_BYTES - output->text->len));
	if (output->text->len == NAME_MAX_BYTES)
		longjmp(output->full, 1);
}

static gboolean run(Demangler *demangler, const char *name, int options, GString *text)
{
	Demangled output = {.text = g_string_truncate(text, 0)};

	if (setjmp(output.full))
		return TRUE;
	return demangler(name, options, emit, &output) && text->len;
}

gsize unclone_length(const char *name)
{
	static const char *const marks[] = {
		"cold", "isra",	  "constprop",	"part",	       "lto_priv",
		"llvm", "__uniq", "localalias", "specialized", "__part",
	};
	const char *dot = strchr(name, '.');

	for (; dot; dot = strchr(dot + 1, '.')) {
		gsize length = strcspn(dot + 1, ".");

		for (gsize i = 0; dot > name && i < G_N_ELEMENTS(marks); i++)
			if (strlen(marks[i]) == length && !memcmp(dot + 1, marks[i], length))
				return dot - name;
	}
	return strlen(name);
}

char *demangle(const char *name)
{
	gsize length = strnlen(name, MAX_MANGLED_BYTES);
	const char *version = length ? memchr(name + 1, '@', length - 1) : NULL;
	g_autofree char *bare = g_strndup(name, version ? (gsize)(version - name) : length);

	if (g_str_has_prefix(bare, "_Z") || g_str_has_prefix(bare, "_R")) {
		g_autoptr(GString) text = g_string_new("");

		/* Rust's older names are valid C++ too. */
		if (run(rust_demangle_callback, bare, 0, text) ||
		    run(cplus_demangle_v3_callback, bare, DMGL_NO_RECURSE_LIMIT, text))
			return g_strdup(text->str);
	}
	return g_strndup(bare, MIN(unclone_length(bare), NAME_MAX_BYTES));
}
