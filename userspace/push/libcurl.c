#include "push/libcurl.h"

#include <dlfcn.h>

#include "base/error.h"

gboolean libcurl_load(Libcurl *curl, GError **error)
{
	void *library = dlopen("libcurl.so.4", RTLD_LAZY | RTLD_LOCAL);
	gboolean found = library != NULL;

#define FIND(name) found = found && (curl->name = dlsym(library, "curl_" #name));
	LIBCURL_FUNCTIONS(FIND)
	if (!found)
		return error_failed(error, "--push needs libcurl (Debian's libcurl4): %s",
				    dlerror());
	if (curl->global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
		return error_failed(error, "libcurl failed to start");
	return TRUE;
}
