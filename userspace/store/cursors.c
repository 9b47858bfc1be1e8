#include "store/cursors.h"

#include <string.h>

#include "store/folder.h"

#define PREFIX "cursor-"
#define HASH_DIGITS 16
#define MAX_NUMBER G_GUINT64_CONSTANT(99999999999) /* leaves room in a file's name */

static char *file_name(const char *name)
{
	g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, name, -1);

	return g_strdup_printf(PREFIX "%.*s", HASH_DIGITS, hash);
}

/* A damaged cursor reads as 0: sending again is better than losing. */
static guint64 load(const char *directory, const char *file)
{
	g_autofree char *text = folder_load(directory, file);
	guint64 number = 0;

	return text && g_ascii_string_to_unsigned(text, 10, 0, MAX_NUMBER, &number, NULL) ? number
											  : 0;
}

guint64 store_cursor_load(const char *directory, const char *name)
{
	g_autofree char *file = file_name(name);

	return load(directory, file);
}

gboolean store_cursor_save(const char *directory, const char *name, guint64 number, GError **error)
{
	g_autofree char *file = file_name(name);
	g_autofree char *text = g_strdup_printf("%" G_GUINT64_FORMAT, number);

	return folder_save(directory, file, text, error);
}

guint64 store_cursors_highest(const char *directory)
{
	g_autoptr(GDir) listing = g_dir_open(directory, 0, NULL);
	guint64 highest = 0;

	for (const char *file; listing && (file = g_dir_read_name(listing));) {
		guint64 number = g_str_has_prefix(file, PREFIX) ? load(directory, file) : 0;

		highest = MAX(highest, number);
	}
	return highest;
}
