#include "format/source_text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/user_file.h"

#define MAX_SOURCE_BYTES (8 << 20)

typedef struct {
	int fd;
	char *prefixes[2]; /* as given, and with links resolved; each ends in '/' */
} SourceFolder;

struct SourceText {
	GArray *folders;
	uid_t user; /* who ran sudo, or 0 */
	guint found;
};

static const char extensions[] =
	" asm c c++ cc cjs clj cpp cs cu cxx d erl ex exs f f90 go groovy h h++ hh hpp hs hxx inc inl "
	"ipp java jl js jsx kt kts lua m mjs ml mm mts nim php pl pm pxd py pyx r rb rs s scala swift "
	"tcc ts tsx zig ";

static void clear_folder(void *data)
{
	SourceFolder *folder = data;

	close(folder->fd);
	g_free(folder->prefixes[0]);
	g_free(folder->prefixes[1]);
}

static char *as_prefix(const char *path)
{
	return g_strconcat(path, g_str_has_suffix(path, "/") ? "" : "/", NULL);
}

static gboolean add_folder(SourceText *sources, const char *text, GError **error)
{
	const char *equals = g_file_test(text, G_FILE_TEST_IS_DIR) ? NULL : strchr(text, '=');
	const char *path = equals ? equals + 1 : text;
	g_autofree char *resolved = realpath(path, NULL);
	int fd = resolved ? open(resolved, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;

	if (fd < 0)
		return error_failed(error, "cannot take source text from %s: %s", path,
				    g_strerror(errno));

	g_autofree char *given =
		equals ? g_strndup(text, equals - text) : g_canonicalize_filename(path, NULL);
	SourceFolder folder = {fd, {as_prefix(given), as_prefix(resolved)}};

	g_array_append_val(sources->folders, folder);
	return TRUE;
}

SourceText *source_text_open(char **texts, GError **error)
{
	g_autoptr(SourceText) sources = g_new0(SourceText, 1);

	sources->folders = g_array_new(FALSE, FALSE, sizeof(SourceFolder));
	g_array_set_clear_func(sources->folders, clear_folder);
	sources->user = (uid_t)g_ascii_strtoull(g_getenv("SUDO_UID") ?: "0", NULL, 10);
	for (; *texts; texts++)
		if (!add_folder(sources, *texts, error))
			return NULL;
	return g_steal_pointer(&sources);
}

void source_text_free(SourceText *sources)
{
	if (!sources)
		return;
	g_array_unref(sources->folders);
	g_free(sources);
}

static gboolean is_source_name(const char *path)
{
	const char *dot = strrchr(path, '.');
	g_autofree char *lower = g_ascii_strdown(dot ? dot + 1 : "", -1);
	g_autofree char *word = g_strconcat(" ", lower, " ", NULL);

	return !strchr(lower, ' ') && strstr(extensions, word);
}

/* The kernel checks anyone but root. `bit` is S_IROTH or S_IXOTH. */
static gboolean may_use(const SourceText *sources, const struct stat *status, mode_t bit)
{
	return geteuid() || status->st_mode & bit ||
	       (sources->user && status->st_uid == sources->user);
}

/* A name at a time, and with O_PATH, so that no link is followed and no device is opened. */
static int find_below(const SourceText *sources, int folder, const char *path)
{
	g_auto(GStrv) names = g_strsplit(path, "/", -1);
	g_auto(Fd) at = dup(folder);
	struct stat status;

	for (char **name = names; *name; name++) {
		g_auto(Fd) parent = at;
		gboolean is_last = !name[1];

		at = **name == '.' ? -1 : openat(parent, *name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
		if (at < 0 || fstat(at, &status) ||
		    (status.st_mode & S_IFMT) != (is_last ? S_IFREG : S_IFDIR) ||
		    !may_use(sources, &status, is_last ? S_IROTH : S_IXOTH))
			return -1;
	}
	return *names ? dup(at) : -1;
}

static char **read_lines(int fd)
{
	g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);
	g_autofree char *text = user_file_read_text(link, MAX_SOURCE_BYTES, NULL);
	g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
	char **lines = valid ? g_strsplit(valid, "\n", -1) : NULL;

	for (char **line = lines; line && *line; line++)
		g_strchomp(*line);
	return lines;
}

char **source_text_read(SourceText *sources, const char *path)
{
	gboolean is_relative = !g_path_is_absolute(path);
	/* Compilers write "build/../src/a.c". What starts above its folder is not in it. */
	g_autofree char *plain = g_canonicalize_filename(path, "/");

	if (!is_source_name(plain) || g_str_has_prefix(path, "../"))
		return NULL;
	for (guint i = 0; i < 2 * sources->folders->len; i++) {
		const SourceFolder *folder = &g_array_index(sources->folders, SourceFolder, i / 2);
		const char *prefix = folder->prefixes[i % 2];
		const char *whole = plain + is_relative;
		const char *below = g_str_has_prefix(whole, prefix) ? whole + strlen(prefix)
				    : is_relative		    ? whole
								    : "";
		g_auto(Fd) fd = find_below(sources, folder->fd, below);
		char **lines = fd < 0 ? NULL : read_lines(fd);

		if (lines) {
			sources->found++;
			return lines;
		}
	}
	return NULL;
}

guint source_text_found(const SourceText *sources)
{
	return sources->found;
}
