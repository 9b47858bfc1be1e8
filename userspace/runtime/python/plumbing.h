/* Tells the interpreter's call machinery from its real work. */
#pragma once

#include <glib.h>

/* Whether this function of CPython's only passes a call on. */
gboolean python_is_plumbing(const char *function);
