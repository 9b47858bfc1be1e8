/* The names of a WebAssembly module. The input is its bytes. */
#include "runtime/v8/wasm_module.h"

#define BASE 0x10000

static gboolean read_memory(const void *context, guint64 address, void *buffer, gsize size)
{
	const GByteArray *module = context;

	g_assert_true(address >= BASE && address - BASE + size <= module->len);
	memcpy(buffer, module->data + address - BASE, size);
	return TRUE;
}

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size)
{
	Memory memory = {.read = read_memory, .context = &(GByteArray){(guint8 *)data, size}};
	WasmModule *module = wasm_module_read(&memory, BASE, size);

	for (guint32 function = 0; module && function < 8; function++) {
		g_autoptr(Place) place = wasm_module_place(module, &memory, function);
		guint length;
		const PlaceFrame *frame = place_frames(place, &length);

		g_assert_true(*frame->name && g_utf8_validate(frame->name, -1, NULL));
	}
	wasm_module_free(module);
	return 0;
}
