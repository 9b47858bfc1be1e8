#include "elf/demangle.h"

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>
#include <setjmp.h>

#include "elf/facts.h"
#include "elf/other_manglings.h"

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

static char *without_version(const char *name)
{
	gsize length = strnlen(name, MAX_MANGLED_BYTES);
	const char *version = length ? memchr(name + 1, '@', length - 1) : NULL;

	return g_strndup(name, version ? (gsize)(version - name) : length);
}

gsize stem_length(const char *name)
{
	static const char closure[] = "$u7b$$u7b$closure$u7d$$u7d$17h";
	const char *hash = g_str_has_prefix(name, "_ZN") ? strstr(name, closure) : NULL;

	if (hash)
		return hash + strlen(closure) - name;
	return ocaml_stem_length(name) ?: MIN(unclone_length(name), strcspn(name, "@"));
}

static char *demangle_by(const char *name, int options)
{
	g_autofree char *bare = without_version(name);

	if (is_mangled(bare)) {
		g_autoptr(GString) text = g_string_new("");
		g_autofree char *uncloned = g_strndup(bare, strcspn(bare, "."));

		/* Rust's older names are valid C++ too. */
		if (run(rust_demangle_callback, bare, 0, text) ||
		    run(cplus_demangle_v3_callback, uncloned, options | DMGL_NO_RECURSE_LIMIT,
			text))
			return cython_demangle(text->str) ?: g_strdup(text->str);
	}
	bare[MIN(ocaml_stem_length(bare) ? strlen(bare) : unclone_length(bare), NAME_MAX_BYTES)] =
		0;
	return ocaml_demangle(bare) ?: cython_demangle(bare) ?: g_steal_pointer(&bare);
}

char *demangle(const char *name)
{
	return demangle_by(name, 0);
}

char *demangle_with_parameters(const char *name)
{
	return demangle_by(name, DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP);
}
