#include "base/user_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/fd.h"

static gboolean read_into(GString *data, const char *path, gsize limit, GError **error)
{
	g_auto(Fd) fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
	gboolean in_mebibytes = limit >= 1 << 20;
	struct stat status;
	char chunk[16384];
	ssize_t length = fd < 0 || fstat(fd, &status) ? -1 : 1;

	while (length > 0) {
		if (MAX(data->len, (gsize)status.st_size) > limit)
			return error_failed(error, "it is over the limit of %zu %s",
					    limit >> (in_mebibytes ? 20 : 10),
					    in_mebibytes ? "MiB" : "KiB");
		length = read(fd, chunk, sizeof(chunk));
		g_string_append_len(data, chunk, MAX(length, 0));
	}
	return !length || error_failed(error, "%s", g_strerror(errno));
}

char *user_file_read_text(const char *path, gsize limit, GError **error)
{
	g_autoptr(GString) text = g_string_new(NULL);

	if (!read_into(text, path, limit, error))
		return NULL;
	if (strlen(text->str) != text->len) {
		(void)error_failed(error, "it is UTF-16 or not text; save it as UTF-8");
		return NULL;
	}
	if (g_str_has_prefix(text->str, BYTE_ORDER_MARK))
		g_string_erase(text, 0, strlen(BYTE_ORDER_MARK));
	return g_strdup(text->str);
}
