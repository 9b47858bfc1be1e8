#include "kernel/kallsyms.h"

#include <stdio.h>

#include "base/order.h"

/* The file gives no sizes. No function is this large, so a wider gap is not part of one. */
#define MAX_FUNCTION_BYTES (128 << 10)
#define NOT_CODE G_MAXUINT32

typedef struct {
	guint64 address;
	guint32 name, module; /* places in `strings` */
} KallsymsLine;

struct Kallsyms {
	GArray *lines;
	GString *strings;
	char *modules; /* the places of the modules, as last seen */
};

static guint32 add_string(Kallsyms *table, const char *text, gsize length)
{
	guint32 place = table->strings->len;

	g_string_append_c(g_string_append_len(table->strings, text, (gssize)length), 0);
	return place;
}

/* "ffffffffc0a01000 t name\t[module]" */
static void add_line(Kallsyms *table, const char *text, guint32 *module)
{
	char *rest;
	KallsymsLine line = {.address = strtoull(text, &rest, 16), .name = NOT_CODE};

	if (!line.address || strlen(rest) < 4)
		return;

	const char *name = rest + 3;
	gsize length = strcspn(name, "\t\n");
	const char *owner = name + length + (name[length] == '\t');
	gsize owner_length = strcspn(owner, "\n");

	/* Padding before functions is never run, and would double the table. */
	if (g_str_has_prefix(name, "__pfx_") || *name == '$')
		return;
	if (strncmp(table->strings->str + *module, owner, owner_length) ||
	    table->strings->str[*module + owner_length])
		*module = add_string(table, owner, owner_length);
	if (strchr("tTwW", rest[1]) && !g_str_has_prefix(name, "_etext") &&
	    !g_str_has_prefix(name, "_einittext"))
		line.name = add_string(table, name, length);
	line.module = *module;
	g_array_append_val(table->lines, line);
}

/* Leaves out the counts of users, which keep changing. With a table, marks where each ends. */
static char *read_modules(const char *path, Kallsyms *table)
{
	g_autofree char *text = NULL;
	GString *places = g_string_new("");

	g_file_get_contents(path, &text, NULL, NULL);

	g_auto(GStrv) lines = g_strsplit(text ? text : "", "\n", -1);

	for (char **line = lines; *line; line++) {
		/* "name size users dependents state address" */
		g_auto(GStrv) fields = g_strsplit(*line, " ", -1);

		if (g_strv_length(fields) < 6)
			continue;

		KallsymsLine end = {strtoull(fields[5], NULL, 16) + strtoull(fields[1], NULL, 10),
				    NOT_CODE, 0};

		g_string_append_printf(places, "%s %s\n", fields[0], fields[5]);
		if (table)
			g_array_prepend_val(table->lines, end);
	}
	return g_string_free(places, FALSE);
}

static int compare_lines(const void *a, const void *b)
{
	const KallsymsLine *left = a, *right = b;

	return ORDER(left->address, right->address);
}

Kallsyms *kallsyms_read(const char *symbols, const char *modules)
{
	g_autoptr(Kallsyms) table = g_new0(Kallsyms, 1);
	FILE *file = fopen(symbols, "re");
	g_autofree char *text = NULL;
	size_t room = 0;

	table->lines = g_array_new(FALSE, FALSE, sizeof(KallsymsLine));
	table->strings = g_string_new("");
	table->modules = read_modules(modules, table);
	if (!file)
		return NULL;

	guint32 module = add_string(table, "", 0);
	guint ends = table->lines->len;

	/* Hidden addresses are all 0, but so are those of the first few per-CPU symbols. */
	for (guint i = 0; getline(&text, &room, file) > 0; i++) {
		add_line(table, text, &module);
		if (i > 4096 && table->lines->len == ends)
			break;
	}
	(void)fclose(file);
	if (table->lines->len == ends)
		return NULL;
	/* The sort is stable, so a module that starts where another ends is found. */
	g_array_sort(table->lines, compare_lines);
	return g_steal_pointer(&table);
}

void kallsyms_free(Kallsyms *table)
{
	if (!table)
		return;
	g_array_unref(table->lines);
	g_string_free(table->strings, TRUE);
	g_free(table->modules);
	g_free(table);
}

gboolean kallsyms_is_stale(const Kallsyms *table, const char *modules)
{
	g_autofree char *now = read_modules(modules, NULL);

	return !g_str_equal(now, table->modules);
}

gboolean kallsyms_find(const Kallsyms *table, guint64 address, KernelName *name)
{
	const KallsymsLine *lines = &g_array_index(table->lines, KallsymsLine, 0);
	guint low = 0, high = table->lines->len;

	while (low < high) {
		guint middle = low + (high - low) / 2;

		if (lines[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low || lines[low - 1].name == NOT_CODE ||
	    address - lines[low - 1].address >= MAX_FUNCTION_BYTES)
		return FALSE;

	const KallsymsLine *line = &lines[low - 1];

	/* Of aliases, the kernel prints the first. */
	while (line > lines && line[-1].address == line->address && line[-1].name != NOT_CODE)
		line--;
	*name = (KernelName){table->strings->str + line->name, table->strings->str + line->module};
	return TRUE;
}
