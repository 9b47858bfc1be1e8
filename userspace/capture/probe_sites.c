#include "capture/probe_sites.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/fd.h"

#define ANSWERS_BUDGET (1U << 20)
#define MAX_SITES 256

/* Lets the worker get on with a question. FALSE once there is an answer. */
static gboolean is_awaited(Objects *objects, Answer answer)
{
	if (answer != ANSWER_PENDING || objects_problem(objects))
		return FALSE;
	objects_flush(objects);
	if (poll(&(struct pollfd){objects_fd(objects), POLLIN, 0}, 1, 1000) > 0)
		objects_dispatch(objects);
	else
		objects_tidy(objects);
	return TRUE;
}

static gboolean cannot_read(const Objects *objects, const EventSpec *spec, GError **error)
{
	Counters causes = objects_counters(objects);
	const char *cause = "the cause is not known";

	for (guint i = 0; i < causes.length; i++)
		if (causes.values[i])
			cause = causes.info[i].help;
	return error_failed(error, "cannot read the symbols of %s: %s: try again", spec->file,
			    cause);
}

static gboolean find_function(Objects *objects, Object *object, const EventSpec *spec,
			      GArray *sites, GError **error)
{
	Symbol symbol;
	guint64 address;
	Answer answer;

	while (is_awaited(objects, answer = object_symbol(object, spec->point, &symbol)))
		continue;
	if (answer == ANSWER_FAILED)
		return cannot_read(objects, spec, error);
	if (answer != ANSWER_READY)
		return error_failed(
			error,
			"%s defines no symbol \"%s\": give the ELF file that holds the function, and its name as `nm` or `nm -D` shows it",
			spec->file, spec->point);
	/* A breakpoint in data would corrupt it. */
	while (is_awaited(objects, answer = object_address(object, symbol.offset, &address)))
		continue;
	if (answer == ANSWER_FAILED)
		return cannot_read(objects, spec, error);
	if (answer != ANSWER_READY || !symbol.offset || symbol.kind == SYMBOL_DATA)
		return error_failed(error,
				    "%s in %s is not a function: `nm` marks those with T or t",
				    spec->point, spec->file);
	if (symbol.kind == SYMBOL_INDIRECT)
		return error_failed(
			error,
			"%s in %s only chooses an implementation for this CPU, and calls do not pass through it: probe the implementation, or a caller",
			spec->point, spec->file);
	g_array_append_vals(sites, &(ProbeSite){symbol.offset + symbol.entry, 0, NULL}, 1);
	return TRUE;
}

static gboolean find_usdt(Objects *objects, Object *object, const EventSpec *spec, GArray *sites,
			  GError **error)
{
	const UsdtSite *found;
	guint count;
	Answer answer;

	while (is_awaited(objects,
			  answer = object_usdt(object, spec->group, spec->point, &found, &count)))
		continue;
	if (answer == ANSWER_FAILED)
		return cannot_read(objects, spec, error);
	if (answer != ANSWER_READY || !count)
		return error_failed(error, "%s has no probe %s:%s: `readelf -n` lists those it has",
				    spec->file, spec->group, spec->point);
	if (count > MAX_SITES)
		return error_failed(error, "%s is in %u places: the limit is %d", spec->name, count,
				    MAX_SITES);
	for (guint i = 0; i < count; i++)
		g_array_append_vals(sites,
				    &(ProbeSite){found[i].offset, found[i].semaphore,
						 g_strdup(found[i].arguments)},
				    1);
	return TRUE;
}

/* Objects are files that some process maps, so this one maps it for a moment. */
static Object *open_object(Objects *objects, int file, const struct stat *status, const char *path)
{
	gsize size = sysconf(_SC_PAGESIZE);
	void *page = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
	g_autofree char *absolute = realpath(path, NULL);
	Root *root = root_of_process(getpid(), NULL);
	ObjectOrigin origin = {.pid = getpid(),
			       .start = (guintptr)page,
			       .end = (guintptr)page + size,
			       .device = status->st_dev,
			       .inode = status->st_ino,
			       .path = absolute ?: path,
			       .root = root};
	Object *object = objects_open(objects, &origin);

	munmap(page, size);
	root_unref(root);
	return object;
}

static void site_clear(void *site)
{
	g_free(((ProbeSite *)site)->arguments);
}

Objects *probe_sites_new_objects(GError **error)
{
	return objects_new(ANSWERS_BUDGET, error);
}

ProbeSites *probe_sites_search(Objects *objects, const EventSpec *spec, GError **error)
{
	g_autoptr(ProbeSites) found = g_new0(ProbeSites, 1);
	gboolean is_path = strchr(spec->file, '/') || g_file_test(spec->file, G_FILE_TEST_EXISTS);
	g_autofree char *program = is_path ? NULL : g_find_program_in_path(spec->file);
	const char *path = program ?: spec->file;
	struct stat status;

	found->sites = g_array_new(FALSE, FALSE, sizeof(ProbeSite));
	g_array_set_clear_func(found->sites, site_clear);
	found->file = -1;
	errno = 0;
	if (stat(path, &status) || !S_ISREG(status.st_mode) ||
	    (found->file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)) < 0) {
		(void)error_failed(
			error,
			"cannot probe %s: %s: give the path of a program or a library; `ldd PROGRAM` lists those",
			path, errno ? g_strerror(errno) : "not a regular file");
		return NULL;
	}

	Object *object = open_object(objects, found->file, &status, path);
	gboolean is_found = (spec->kind == EVENT_KIND_USDT ? find_usdt : find_function)(
		objects, object, spec, found->sites, error);

	object_unref(object);
	if (!is_found && objects_problem(objects)) {
		g_clear_error(error);
		(void)error_failed(error, "%s", objects_problem(objects));
	}
	return is_found ? g_steal_pointer(&found) : NULL;
}

ProbeSites *probe_sites_find(const EventSpec *spec, GError **error)
{
	g_autoptr(Objects) objects = probe_sites_new_objects(error);

	return objects ? probe_sites_search(objects, spec, error) : NULL;
}

GArray *probe_sites_returns(Objects *objects, const ProbeSites *function)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", function->file);
	guint64 offset = g_array_index(function->sites, ProbeSite, 0).offset;
	struct stat status;
	const UsdtSite *found;
	guint count = 0;

	if (fstat(function->file, &status))
		return NULL;

	Object *object = open_object(objects, function->file, &status, path);

	while (is_awaited(objects, object_returns(object, offset, &found, &count)))
		continue;

	GArray *sites =
		count && count <= MAX_SITES ? g_array_new(FALSE, FALSE, sizeof(ProbeSite)) : NULL;

	for (guint i = 0; sites && i < count; i++)
		g_array_append_vals(sites, &(ProbeSite){.offset = found[i].offset}, 1);
	object_unref(object);
	return sites;
}

void probe_sites_free(ProbeSites *sites)
{
	if (!sites)
		return;
	fd_close(&sites->file);
	g_array_unref(sites->sites);
	g_free(sites);
}
