/*
 * libcurl, loaded when there is somewhere to push to. Linked in, it and its thirty dependencies
 * would add milliseconds and megabytes to every run of every verb, and to each worker.
 */
#pragma once

#include <curl/curl.h>
#include <glib.h>

#define LIBCURL_FUNCTIONS(X) \
	X(global_init) \
	X(easy_init) \
	X(easy_cleanup) \
	X(easy_setopt) \
	X(easy_perform) X(easy_getinfo) X(easy_strerror) X(slist_append) X(slist_free_all)

#define LIBCURL_MEMBER(name) __typeof__(curl_##name) *(name);
typedef struct {
	LIBCURL_FUNCTIONS(LIBCURL_MEMBER)
} Libcurl;

/* The library stays loaded. */
gboolean libcurl_load(Libcurl *curl, GError **error);
