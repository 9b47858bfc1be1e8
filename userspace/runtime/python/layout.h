/* Where one build of CPython keeps things. */
#pragma once

#include "bpf/runtime/python_types.h"
#include "runtime/memory.h"

#define PYTHON_OLDEST 9
#define PYTHON_NEWEST 15

typedef struct {
	struct python_layout walker;
	guint minor;
	guint32 runtime_interpreters; /* the offset in _PyRuntime of the list's head */
	guint32 bytes_length, bytes_data;
	guint32 type_keys; /* from a heap type's name to the keys that its objects share */
} PythonLayout;

/* As _PyRuntime begins from 3.13, with room for all that is used. */
typedef struct {
	guint64 words[96];
} PythonDebugOffsets;

/*
 * Fills in all but the walker's addresses. `version` is a PY_VERSION_HEX. FALSE if it is unknown,
 * or if `published` is not as that version has it.
 */
gboolean python_layout_init(PythonLayout *layout, guint32 version,
			    const PythonDebugOffsets *published);
