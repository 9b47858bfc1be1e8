/* Fetches debug files from the servers in DEBUGINFOD_URLS, by way of libdebuginfod's cache. */
#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <pwd.h>
#include <sys/stat.h>

#include "worker/fetch.h"

#define SYMBOL(library, name) ((typeof(&(name)))dlsym(library, #name))

static void download(Fetch *fetch)
{
	/* Linked in, it would load a second libcurl and TLS library at every start of ours. */
	void *library = dlopen(DEBUGINFOD_SONAME, RTLD_NOW);
	const char *id = fetch->wanted.need == NEED_DEBUG_DOWNLOAD ? fetch->wanted.build_id
								   : fetch->wanted.shared_id;
	debuginfod_client *client = library ? SYMBOL(library, debuginfod_begin)() : NULL;

	if (!client) {
		fetch->cause = CAUSE_NOT_DOWNLOADED;
		return;
	}

	/* A length of 0 says that the id is in hex. */
	Fd fd = SYMBOL(library, debuginfod_find_debuginfo)(client, (const unsigned char *)id, 0,
							   NULL);

	if (fd < 0 && fd != -ENOENT)
		fetch->cause = CAUSE_NOT_DOWNLOADED;
	descriptors_add(&fetch->found, fd);
	SYMBOL(library, debuginfod_end)(client);
}

/* A service has no HOME, and `sudo -E` passes on one in which our files would not belong. */
static void choose_home(void)
{
	const char *home = g_getenv("HOME");
	struct stat status;

	if (home && !stat(home, &status) && status.st_uid == geteuid())
		return;

	const struct passwd *user = getpwuid(geteuid());

	if (user)
		g_setenv("HOME", user->pw_dir, TRUE);
	if (home)
		g_unsetenv("XDG_CACHE_HOME");
}

void downloader_serve(void)
{
	choose_home();
	fetch_serve(download);
}
