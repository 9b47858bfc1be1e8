/* Reads an ordinary object's attributes. The process goes on running, so anything may be stale. */
#pragma once

#include "runtime/python/layout.h"

/* The name of a threading.Thread, if it is the one that runs as `tid`; or NULL. */
char *python_thread_name(const PythonLayout *layout, const Memory *memory, guint64 thread,
			 guint32 tid);
