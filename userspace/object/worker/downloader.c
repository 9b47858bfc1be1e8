/* Fetches debug files from the servers in DEBUGINFOD_URLS, by way of libdebuginfod's cache. */
#include <dlfcn.h>
#include <elfutils/debuginfod.h>

#include "object/worker/fetch.h"

#define SYMBOL(library, name) ((typeof(&(name)))dlsym(library, #name))

static void download(Fetch *fetch)
{
	/* Linked in, it would load a second libcurl and TLS library at every start of ours. */
	void *library = dlopen(DEBUGINFOD_SONAME, RTLD_NOW);
	const char *id = fetch->wanted.need == NEED_DEBUG_DOWNLOAD ? fetch->wanted.build_id
								   : fetch->wanted.shared_id;
	debuginfod_client *client = library ? SYMBOL(library, debuginfod_begin)() : NULL;

	if (!client) {
		fetch->cause = CAUSE_NO_WORKER;
		return;
	}
	/* A length of 0 says that the id is in hex. */
	descriptors_add(&fetch->found, SYMBOL(library, debuginfod_find_debuginfo)(
					       client, (const unsigned char *)id, 0, NULL));
	SYMBOL(library, debuginfod_end)(client);
}

void downloader_serve(void)
{
	fetch_serve(download);
}
