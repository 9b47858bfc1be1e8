#include "format/firefox_tables.h"

#include "format/escape.h"

#define RESOURCE_UNKNOWN 0

typedef enum {
	COLUMN_STRINGS,
	COLUMN_STACK_FRAME,
	COLUMN_STACK_PREFIX,
	COLUMN_FRAME_FUNCTION,
	COLUMN_FRAME_CATEGORY,
	COLUMN_FRAME_LINE,
	COLUMN_FRAME_INLINE_DEPTH,
	COLUMN_FUNCTION_NAME,
	COLUMN_FUNCTION_IS_SCRIPT,
	COLUMN_FUNCTION_RESOURCE,
	COLUMN_FUNCTION_FILE,
	COLUMN_FUNCTION_LINE,
	COLUMN_RESOURCE_NAME,
	FIREFOX_COLUMN_COUNT
} FirefoxColumn;

/* Each table maps a key of ours to its row, plus 1. */
struct FirefoxTables {
	const Profile *profile;
	const FrameId *function_frames;
	GHashTable *texts, *stacks, *frames, *functions, *resources;
	GString *columns[FIREFOX_COLUMN_COUNT];
	GArray *inline_depths; /* by stack row */
	GArray *path;
};

void column_add(GString *column, gint64 value)
{
	char digits[24];

	g_snprintf(digits, sizeof(digits), "%" G_GINT64_FORMAT, value);
	g_string_append(column_next(column), digits);
}

static void add_or_null(GString *column, guint32 value, gboolean is_known)
{
	if (is_known)
		column_add(column, value);
	else
		g_string_append(column_next(column), "null");
}

void column_add_index(GString *column, guint32 number)
{
	add_or_null(column, number - 1, number != 0);
}

static void append_repeated(GString *out, const char *name, const char *value, guint count)
{
	g_string_append_printf(out, ",\"%s\":[", name);
	for (guint i = 0; i < count; i++)
		g_string_append(g_string_append(out, i ? "," : ""), value);
	g_string_append_c(out, ']');
}

void column_append_same(GString *out, const char *name, gint64 value, guint count)
{
	g_autofree char *digits = g_strdup_printf("%" G_GINT64_FORMAT, value);

	append_repeated(out, name, digits, count);
}

FirefoxTables *firefox_tables_new(const Profile *profile, const FrameId *functions)
{
	FirefoxTables *tables = g_new(FirefoxTables, 1);

	*tables = (FirefoxTables){
		.profile = profile,
		.function_frames = functions,
		.texts = g_hash_table_new(NULL, NULL),
		.stacks = g_hash_table_new(NULL, NULL),
		.frames = g_hash_table_new(NULL, NULL),
		.functions = g_hash_table_new(NULL, NULL),
		.resources = g_hash_table_new(NULL, NULL),
		.inline_depths = g_array_new(FALSE, FALSE, sizeof(guint32)),
		.path = g_array_new(FALSE, FALSE, sizeof(StackId)),
	};
	for (guint i = 0; i < FIREFOX_COLUMN_COUNT; i++)
		tables->columns[i] = g_string_new(NULL);
	return tables;
}

void firefox_tables_free(FirefoxTables *tables)
{
	if (!tables)
		return;
	g_hash_table_unref(tables->texts);
	g_hash_table_unref(tables->stacks);
	g_hash_table_unref(tables->frames);
	g_hash_table_unref(tables->functions);
	g_hash_table_unref(tables->resources);
	g_array_unref(tables->inline_depths);
	g_array_unref(tables->path);
	for (guint i = 0; i < FIREFOX_COLUMN_COUNT; i++)
		g_string_free(tables->columns[i], TRUE);
	g_free(tables);
}

/* Gives the key's row in `row`, and whether the caller has to write it. */
static gboolean is_new_row(GHashTable *table, gsize key, guint32 *row)
{
	guint32 known = GPOINTER_TO_UINT(g_hash_table_lookup(table, GSIZE_TO_POINTER(key)));

	*row = known ? known - 1 : g_hash_table_size(table);
	if (!known)
		g_hash_table_insert(table, GSIZE_TO_POINTER(key), GUINT_TO_POINTER(*row + 1));
	return !known;
}

guint32 firefox_tables_add_text(FirefoxTables *tables, const char *text)
{
	guint32 row;

	if (is_new_row(tables->texts, GPOINTER_TO_SIZE(text), &row))
		escape_json(column_next(tables->columns[COLUMN_STRINGS]), text);
	return row;
}

static guint32 add_string(FirefoxTables *tables, StringId id)
{
	return firefox_tables_add_text(tables, profile_string(tables->profile, id));
}

static gint64 add_resource(FirefoxTables *tables, StringId module)
{
	guint32 row;

	if (!module)
		return -1;
	if (is_new_row(tables->resources, module, &row))
		column_add(tables->columns[COLUMN_RESOURCE_NAME],
			   firefox_tables_add_text(
				   tables, path_name(profile_string(tables->profile, module))));
	return row;
}

static guint32 add_function(FirefoxTables *tables, FrameId id)
{
	const Frame *frame = profile_frame(tables->profile, id);
	GString **columns = tables->columns;
	guint32 row;

	if (!is_new_row(tables->functions, id, &row))
		return row;
	column_add(columns[COLUMN_FUNCTION_NAME], add_string(tables, frame->name));
	/* The viewer's filter for JavaScript then shows any language's frames alone. */
	g_string_append(column_next(columns[COLUMN_FUNCTION_IS_SCRIPT]),
			frame_kind_is_language(frame->kind) ? "true" : "false");
	column_add(columns[COLUMN_FUNCTION_RESOURCE], add_resource(tables, frame->module));
	column_add_index(columns[COLUMN_FUNCTION_FILE],
			 frame->file ? add_string(tables, frame->file) + 1 : 0);
	add_or_null(columns[COLUMN_FUNCTION_LINE], frame->start_line, frame->start_line != 0);
	return row;
}

static guint32 add_frame(FirefoxTables *tables, FrameId id, guint32 inline_depth)
{
	const Frame *frame = profile_frame(tables->profile, id);
	GString **columns = tables->columns;
	guint32 row;

	if (!is_new_row(tables->frames, (gsize)inline_depth << 32 | id, &row))
		return row;
	column_add(columns[COLUMN_FRAME_FUNCTION],
		   add_function(tables, tables->function_frames[id]));
	column_add(columns[COLUMN_FRAME_CATEGORY], frame->kind + 1);
	add_or_null(columns[COLUMN_FRAME_LINE], frame->line, frame->line != 0);
	column_add(columns[COLUMN_FRAME_INLINE_DEPTH], inline_depth);
	return row;
}

guint32 firefox_tables_add_stack(FirefoxTables *tables, StackId stack)
{
	guint32 number = 0;

	for (; stack; stack = profile_stack(tables->profile, stack).caller) {
		number = GPOINTER_TO_UINT(
			g_hash_table_lookup(tables->stacks, GUINT_TO_POINTER(stack)));
		if (number)
			break;
		g_array_append_val(tables->path, stack);
	}
	for (guint i = tables->path->len; i--;) {
		StackId id = g_array_index(tables->path, StackId, i);
		FrameId frame = profile_stack(tables->profile, id).frame;
		guint32 depth = 0;

		if (number && profile_frame(tables->profile, frame)->flags & FRAME_INLINED)
			depth = g_array_index(tables->inline_depths, guint32, number - 1) + 1;
		column_add(tables->columns[COLUMN_STACK_FRAME], add_frame(tables, frame, depth));
		column_add_index(tables->columns[COLUMN_STACK_PREFIX], number);
		g_array_append_val(tables->inline_depths, depth);
		number = tables->inline_depths->len;
		g_hash_table_insert(tables->stacks, GUINT_TO_POINTER(id), GUINT_TO_POINTER(number));
	}
	g_array_set_size(tables->path, 0);
	return number;
}

void firefox_tables_append(const FirefoxTables *tables, GString *out)
{
	GString *const *columns = tables->columns;
	guint frames = g_hash_table_size(tables->frames);
	guint functions = g_hash_table_size(tables->functions);
	guint resources = g_hash_table_size(tables->resources);

	g_string_append_printf(
		out,
		"\"stringArray\":[%s],\"stackTable\":{\"length\":%u,\"frame\":[%s],\"prefix\":[%s]},"
		"\"frameTable\":{\"length\":%u,\"func\":[%s],\"category\":[%s],\"line\":[%s],\"inlineDepth\":[%s]",
		columns[COLUMN_STRINGS]->str, g_hash_table_size(tables->stacks),
		columns[COLUMN_STACK_FRAME]->str, columns[COLUMN_STACK_PREFIX]->str, frames,
		columns[COLUMN_FRAME_FUNCTION]->str, columns[COLUMN_FRAME_CATEGORY]->str,
		columns[COLUMN_FRAME_LINE]->str, columns[COLUMN_FRAME_INLINE_DEPTH]->str);
	append_repeated(out, "address", "-1", frames);
	append_repeated(out, "subcategory", "0", frames);
	append_repeated(out, "nativeSymbol", "null", frames);
	append_repeated(out, "innerWindowID", "0", frames);
	append_repeated(out, "column", "null", frames);
	g_string_append_printf(
		out,
		"},\"funcTable\":{\"length\":%u,\"name\":[%s],\"isJS\":[%s],\"resource\":[%s],"
		"\"fileName\":[%s],\"lineNumber\":[%s]",
		functions, columns[COLUMN_FUNCTION_NAME]->str,
		columns[COLUMN_FUNCTION_IS_SCRIPT]->str, columns[COLUMN_FUNCTION_RESOURCE]->str,
		columns[COLUMN_FUNCTION_FILE]->str, columns[COLUMN_FUNCTION_LINE]->str);
	append_repeated(out, "relevantForJS", "false", functions);
	append_repeated(out, "columnNumber", "null", functions);
	g_string_append_printf(out, "},\"resourceTable\":{\"length\":%u,\"name\":[%s]", resources,
			       columns[COLUMN_RESOURCE_NAME]->str);
	append_repeated(out, "lib", "null", resources);
	append_repeated(out, "host", "null", resources);
	column_append_same(out, "type", RESOURCE_UNKNOWN, resources);
	g_string_append(out, "},\"nativeSymbols\":{\"length\":0,\"libIndex\":[],\"address\":[],"
			     "\"name\":[],\"functionSize\":[]}");
}
