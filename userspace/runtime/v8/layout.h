/* Where one build of V8 keeps things: by its postmortem symbols, or else by its version. */
#pragma once

#include "bpf/runtime/v8_types.h"
#include "runtime/runtime.h"

#define V8_MARKER "v8dbg_HeapObjectTagMask"
#define V8_OPERAND_SCALES 3

typedef struct {
	guint32 modules;	   /* in the code manager: the root of its map of regions */
	guint32 codes, wire_bytes; /* in a NativeModule: the root of its map, and its bytes */
	guint32 code_size, code_index, code_kind; /* in a WasmCode */
	guint64 state; /* the address of the pointer to the code manager, or 0 */
} V8WasmLayout;

typedef struct {
	struct v8_walker_layout walker;
	guint32 shared_name, oddball_type;
	guint32 scope_type, scope_first_local;
	guint32 bytecode_type, bytecode_start, interpreter_data_type;
	guint32 stream_type, stream_start;
	guint32 code_type, code_start, code_size, code_flags, baseline_kind;
	guint32 deopt_literals, deopt_shared, deopt_inlinings;
	/* No version publishes the rest. */
	guint32 code_data, code_positions, bytecode_positions;
	guint32 relocation_jump; /* the last mode, or 0 if Maglev's code has positions */
	guint32 safepoint_count; /* where in the header of Maglev's table it is */
	gboolean has_breakable_bit;
	V8WasmLayout wasm;
	/* By scale and opcode. All 0 in a stripped file. */
	guint8 bytecode_sizes[V8_OPERAND_SCALES][256];
} V8Layout;

Attach v8_layout_read(const RuntimeSubject *subject, V8Layout *layout, GError **error);
