/* Finds the WebAssembly function at an address, in the tables that V8 keeps outside its heap. */
#pragma once

#include "profile/place.h"
#include "runtime/v8/heap.h"

/* A jump table, or a wrapper of an import. */
#define V8_WASM_STUB "[wasm stub]"

typedef struct V8Wasm V8Wasm;

/* It adds what it comes to hold to `*size`. */
V8Wasm *v8_wasm_new(V8Heap *heap, gsize *size);
void v8_wasm_free(V8Wasm *wasm);

/* A new place, and where the function's code lies; or NULL. */
Place *v8_wasm_find(V8Wasm *wasm, guint64 address, guint64 *start, guint32 *size);
