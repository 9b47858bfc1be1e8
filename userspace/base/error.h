/* The one error domain. A message says what failed, the value seen and the fix. */
#pragma once

#include <glib.h>

#define SMOLDER_ERROR g_quark_from_static_string("smolder")

typedef enum {
	ERROR_FAILED = 1, /* the codes are the program's exit statuses */
	ERROR_USAGE = 2,
} ErrorCode;

/* Each sets `error` and yields FALSE. */
#define error_failed(error, ...) \
	(g_set_error(error, SMOLDER_ERROR, ERROR_FAILED, __VA_ARGS__), FALSE)
#define error_usage(error, ...) (g_set_error(error, SMOLDER_ERROR, ERROR_USAGE, __VA_ARGS__), FALSE)
