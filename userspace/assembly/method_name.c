#include "assembly/method_name.h"

#define MAX_NESTING 16
#define MAX_PARAMETERS 32
#define MAX_PART 512

/* Columns. */
#define TYPE_NAME 1
#define TYPE_NAMESPACE 2
#define TYPE_FIRST_METHOD 5
#define METHOD_NAME 3
#define NESTED_TYPE 0
#define NESTED_IN 1
#define PARAMETER_OWNER 2
#define PARAMETER_NAME 3

#define VISUAL_BASIC_MACHINE "VB$StateMachine_"

static const char *text_at(const Metadata *metadata, MetadataTable table, guint32 row, guint column)
{
	return metadata_string(metadata, metadata_cell(metadata, table, row, column));
}

static void append_part(GString *name, const char *part, gsize length)
{
	g_string_append_len(name, part, (gssize)strnlen(part, MIN(length, MAX_PART)));
}

guint32 method_owner(const Metadata *metadata, guint32 method)
{
	return method && method <= metadata->tables[METADATA_METHOD_DEF].rows
		       ? metadata_search(metadata, METADATA_TYPE_DEF, TYPE_FIRST_METHOD, method)
		       : 0;
}

static guint32 enclosing_type(const Metadata *metadata, guint32 type)
{
	guint32 row = metadata_search(metadata, METADATA_NESTED_CLASS, NESTED_TYPE, type);

	return metadata_cell(metadata, METADATA_NESTED_CLASS, row, NESTED_TYPE) == type
		       ? metadata_cell(metadata, METADATA_NESTED_CLASS, row, NESTED_IN)
		       : 0;
}

/* The last `most` of an owner's generic parameters. A nested type's first are its outer types'. */
static void append_parameters(GString *name, const Metadata *metadata, guint32 owner, guint64 most)
{
	guint32 last = metadata_search(metadata, METADATA_GENERIC_PARAM, PARAMETER_OWNER, owner);
	guint32 count = 0;

	while (count < MIN(most, MAX_PARAMETERS) &&
	       metadata_cell(metadata, METADATA_GENERIC_PARAM, last - count, PARAMETER_OWNER) ==
		       owner)
		count++;
	for (guint32 i = 1; i <= count; i++) {
		g_string_append_c(name, i == 1 ? '<' : ',');
		append_part(
			name,
			text_at(metadata, METADATA_GENERIC_PARAM, last - count + i, PARAMETER_NAME),
			MAX_PART);
	}
	if (count)
		g_string_append_c(name, '>');
}

/* A generic type's name ends in a backquote and the count of its own parameters. */
static gsize stem_length(const char *own, guint64 *parameters)
{
	const char *mark = strrchr(own, '`');

	*parameters = 0;
	return mark && g_ascii_string_to_unsigned(mark + 1, 10, 1, MAX_PARAMETERS, parameters, NULL)
		       ? (gsize)(mark - own)
		       : strlen(own);
}

static void append_type(GString *name, const Metadata *metadata, guint32 type)
{
	guint32 types[MAX_NESTING];
	guint depth = 0;

	for (; type && depth < MAX_NESTING; type = enclosing_type(metadata, type))
		types[depth++] = type;
	while (depth--) {
		const char *space =
			text_at(metadata, METADATA_TYPE_DEF, types[depth], TYPE_NAMESPACE);
		const char *own = text_at(metadata, METADATA_TYPE_DEF, types[depth], TYPE_NAME);
		guint64 parameters;

		append_part(name, space, MAX_PART);
		g_string_append(name, *space ? "." : "");
		append_part(name, own, stem_length(own, &parameters));
		append_parameters(name, metadata, types[depth] << 1, parameters);
		g_string_append(name, depth ? "+" : "::");
	}
}

/*
 * The method that a state machine was made from, or NULL. C# calls the type <Run>d__3, or <Run>d
 * for a lambda, with a dash for each dot. Visual Basic calls it VB$StateMachine_3_Run.
 */
static char *machine_origin(const char *type, gsize length)
{
	g_autofree char *stem = g_strndup(type, length);
	const char *end = strrchr(stem, '>');

	if (g_str_has_prefix(stem, VISUAL_BASIC_MACHINE)) {
		const char *number_end = strchr(stem + strlen(VISUAL_BASIC_MACHINE), '_');

		return number_end ? g_strdup(number_end + 1) : NULL;
	}
	if (*stem != '<' || !end || !(g_str_equal(end, ">d") || g_str_has_prefix(end, ">d__")))
		return NULL;
	return g_strdelimit(g_strndup(stem + 1, end - stem - 1), "-", '.');
}

char *method_name(const Metadata *metadata, guint32 method)
{
	guint32 type = method_owner(metadata, method), outer = enclosing_type(metadata, type);
	const char *own = text_at(metadata, METADATA_METHOD_DEF, method, METHOD_NAME);
	const char *type_name = text_at(metadata, METADATA_TYPE_DEF, type, TYPE_NAME);

	if (!type || !*own || !*type_name)
		return NULL;

	g_autoptr(GString) name = g_string_new("");
	guint64 parameters;
	g_autofree char *origin =
		outer && g_str_equal(own, "MoveNext")
			? machine_origin(type_name, stem_length(type_name, &parameters))
			: NULL;

	append_type(name, metadata, origin ? outer : type);
	append_part(name, origin ?: own, MAX_PART);
	if (origin)
		append_parameters(name, metadata, type << 1, parameters);
	else
		append_parameters(name, metadata, method << 1 | 1, MAX_PARAMETERS);
	return g_utf8_make_valid(name->str, (gssize)name->len);
}
