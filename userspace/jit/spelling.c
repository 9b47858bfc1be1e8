#include "jit/spelling.h"

#include <string.h>

static char *after_prefix(char *text, const char *prefix)
{
	return g_str_has_prefix(text, prefix) ? text + strlen(prefix) : NULL;
}

/* Cuts ":NUMBER" off the end. */
static gboolean cut_number(char *text, guint32 *number)
{
	char *colon = strrchr(text, ':');
	guint64 value;

	if (!colon || !g_ascii_string_to_unsigned(colon + 1, 10, 0, G_MAXUINT32, &value, NULL))
		return FALSE;
	*colon = 0;
	*number = value;
	return TRUE;
}

/* Both a function's name and a path may have spaces in them. */
static char *space_before_script(char *text)
{
	static const char *const starts[] = {" /", " file:", " node:", " http:", " https:"};
	char *first = NULL;

	for (guint i = 0; i < G_N_ELEMENTS(starts); i++) {
		char *found = strstr(text, starts[i]);

		if (found && (!first || found < first))
			first = found;
	}
	return first ? first : strrchr(text, ' ');
}

/* JS:*function script:line:column */
static gboolean parse_v8(char *text, JitName *name)
{
	static const char *const tags[] = {
		"JS:", "LazyCompile:", "Function:", "Script:", "Eval:", "InterpretedFunction:"};
	char *function = NULL;

	for (guint i = 0; i < G_N_ELEMENTS(tags) && !function; i++)
		function = after_prefix(text, tags[i]);
	if (!function)
		return FALSE;
	*name = (JitName){.file = "", .kind = FRAME_JAVASCRIPT};
	name->flags = *function == '~' ? 0 : FRAME_COMPILED;
	if (g_str_has_prefix(function, "o+") || g_str_has_prefix(function, "o*"))
		function++; /* compiled to replace a running loop */
	if (*function && strchr("~^+*", *function))
		function += function[1] == '\'' ? 2 : 1;

	char *space = space_before_script(function);

	if (space && cut_number(space, &name->line)) {
		cut_number(space, &name->line);
		*space = 0;
		name->file = space + 1;
	}
	name->function = *function ? function : "(anonymous)";
	return TRUE;
}

/* JSC-TIER: function#hash */
static gboolean parse_jsc(char *text, JitName *name)
{
	static const char *const tags[] = {"JSC-Baseline: ", "JSC-DFG: ", "JSC-FTL: "};
	char *function = NULL;

	for (guint i = 0; i < G_N_ELEMENTS(tags) && !function; i++)
		function = after_prefix(text, tags[i]);

	char *hash = function ? strrchr(function, '#') : NULL;

	if (!hash)
		return FALSE;
	*hash = 0;
	*name = (JitName){*function ? function : "(anonymous)", "", 0, FRAME_JAVASCRIPT,
			  FRAME_COMPILED};
	return TRUE;
}

/* py::qualified.name:file */
static gboolean parse_python(char *text, JitName *name)
{
	char *function = after_prefix(text, "py::");
	char *colon = function ? strchr(function, ':') : NULL;

	if (!colon || colon == function)
		return FALSE;
	*colon = 0;
	*name = (JitName){function, colon + 1, 0, FRAME_PYTHON, 0};
	return TRUE;
}

/* Lpackage/Class;method(signature) */
static gboolean parse_java_descriptor(char *text, JitName *name)
{
	char *class_end = text + strcspn(text, "; (");
	char *arguments = strchr(class_end, '(');

	if (*text != 'L' || *class_end != ';' || !arguments)
		return FALSE;
	*arguments = 0;
	*name = (JitName){g_strdelimit(text + 1, "/;", '.'), "", 0, FRAME_JAVA, FRAME_COMPILED};
	return TRUE;
}

/* type package.Class.method(type, type) */
static gboolean parse_java_declaration(char *text, JitName *name)
{
	char *space = text + strcspn(text, " (:");

	if (*space != ' ')
		return FALSE;

	char *arguments = space + 1 + strcspn(space + 1, " (:");

	if (*arguments != '(' || !g_str_has_suffix(arguments, ")") ||
	    !memchr(space, '.', arguments - space))
		return FALSE;
	*arguments = 0;
	*name = (JitName){g_strdelimit(space + 1, "/", '.'), "", 0, FRAME_JAVA, FRAME_COMPILED};
	return TRUE;
}

/* type [Assembly] Namespace.Class::Method(types)[Tier] */
static gboolean parse_dotnet(char *text, JitName *name)
{
	char *method = strstr(text, "::");
	char *arguments = method ? strchr(method, '(') : NULL;
	char *assembly_end = arguments ? g_strrstr_len(text, method - text, "] ") : NULL;

	if (!assembly_end || !g_strrstr_len(text, assembly_end - text, " ["))
		return FALSE;
	*arguments = 0;
	name->function = assembly_end + 2;
	return TRUE;
}

JitName jit_spelling_parse(char *text)
{
	JitName name = {text, "", 0, FRAME_JIT, 0};

	if (!parse_v8(text, &name) && !parse_jsc(text, &name) && !parse_python(text, &name) &&
	    !parse_java_descriptor(text, &name) && !parse_java_declaration(text, &name))
		parse_dotnet(text, &name);
	return name;
}
