/* The code that V8 has compiled for one process's functions. */
#pragma once

#include "runtime/v8/table.h"

typedef struct V8Codes V8Codes;

/* `functions` must outlive it. */
V8Codes *v8_codes_new(V8Heap *heap, V8Functions *functions);
void v8_codes_free(V8Codes *codes);
gsize v8_codes_size(const V8Codes *codes);

typedef enum {
	V8_CODE_UNKNOWN,     /* gone, or another function's */
	V8_CODE_INTERPRETER, /* a copy of the interpreter's entry, which a flag asks for */
	V8_CODE_FOUND,
} V8CodeAnswer;

/* Finds the frames at an address, if its code is still what was sampled and is the frame's own. */
V8CodeAnswer v8_code_place(V8Codes *codes, guint32 tid, guint64 address,
			   const struct v8_frame *frame, Place **place);
/*
 * The WebAssembly function at an address, likewise; or NULL. `has_frame` is FALSE where its code
 * may run without a frame of its own.
 */
Place *v8_wasm_place(V8Codes *codes, guint64 address, guint32 print, guint64 time,
		     gboolean *has_frame);
/* The frames at an offset in a function's bytecode, or with none at its start. */
Place *v8_function_place(V8Codes *codes, const V8Function *function, gint64 offset,
			 gboolean is_compiled);
