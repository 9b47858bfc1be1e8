/*
 * The .html, .css, .js and .svg files in this folder and one level below, embedded at build time.
 * "viewer.js" is the files of viewer/ joined into one script, which defines `smolderViewer`.
 */
#pragma once

#include <glib.h>

/* The text of a file such as "viewer.css" or "agent/index.html", or NULL if there is none. */
const char *web_asset(const char *path);
