/* The names in a WebAssembly module's bytes, which stay in the process. */
#pragma once

#include "profile/place.h"
#include "runtime/memory.h"

typedef struct WasmModule WasmModule;

/* NULL if the bytes are no module. It makes many small reads, so `memory` should be a snapshot. */
WasmModule *wasm_module_read(const Memory *memory, guint64 bytes, guint64 size);
void wasm_module_free(WasmModule *module);
gsize wasm_module_size(const WasmModule *module);

/* By the name section, or else by its export, or else by its index. NULL if a read fails. */
Place *wasm_module_place(const WasmModule *module, const Memory *memory, guint32 function);
