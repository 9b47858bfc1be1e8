#include "runtime/v8/layout.h"

#include "base/error.h"
#include "base/machine.h"

#define FIELD(name) G_STRUCT_OFFSET(V8Layout, name)
#define BYTECODE_SIZES "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE"
typedef struct {
	guint32 major, minor;
	V8Layout unpublished;
} Version;

/* A version is listed once its tests have passed: even what is published changes its meaning. */
static const Version versions[] = {
	{11,
	 3,
	 {.code_data = 16,
	  .code_positions = 24,
	  .code_start = 40,
	  .code_flags = 48,
	  .code_size = 56,
	  .bytecode_positions = 32,
	  .wasm = {80 + MUTEX_EXCESS, 320 + MUTEX_EXCESS, 200, 24, 44, 80}}},
	{12,
	 4,
	 {.code_data = 8,
	  .code_positions = 16,
	  .bytecode_positions = 24,
	  .relocation_jump = 20,
	  .wasm = {80 + MUTEX_EXCESS, 408 + 2 * MUTEX_EXCESS, 200, 24, 44, 80}}},
	{13,
	 6,
	 {.code_data = 8,
	  .code_positions = 16,
	  .bytecode_positions = 24,
	  .relocation_jump = 22,
	  .safepoint_count = 4,
	  .wasm = {48, 328, 240, 32, 56, 96}}},
	{14,
	 1,
	 {.code_data = 8,
	  .code_positions = 16,
	  .bytecode_positions = 24,
	  .relocation_jump = 22,
	  .safepoint_count = 4,
	  .has_breakable_bit = TRUE,
	  .wasm = {48, 328, 240, 32, 56, 100}}},
	{14,
	 6,
	 {.code_data = 8,
	  .code_positions = 16,
	  .bytecode_positions = 24,
	  .has_breakable_bit = TRUE,
	  .wasm = {48, 320, 232, 32, 56, 120}}},
};

/* A symbol's name includes its field's type, so a field can have several. */
static const struct {
	glong field;
	const char *name;
} published[] = {
	{FIELD(walker.function_shared), "class_JSFunction__shared__SharedFunctionInfo"},
	{FIELD(walker.shared_script), "class_SharedFunctionInfo__script_or_debug_info__HeapObject"},
	{FIELD(walker.shared_script), "class_SharedFunctionInfo__script__Tagged_HeapObject_"},
	{FIELD(walker.shared_flags), "class_SharedFunctionInfo__flags__int"},
	{FIELD(walker.shared_type), "type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE"},
	{FIELD(walker.script_type), "type_Script__SCRIPT_TYPE"},
	{FIELD(walker.debug_info_type), "type_DebugInfo__DEBUG_INFO_TYPE"},
	{FIELD(walker.regexp_frame), "frametype_IrregexpFrame"},
	{FIELD(shared_name), "class_SharedFunctionInfo__name_or_scope_info__Object"},
	{FIELD(shared_name), "class_SharedFunctionInfo__name_or_scope_info__Tagged_Object_"},
	{FIELD(shared_name),
	 "class_SharedFunctionInfo__name_or_scope_info__Tagged_NameOrScopeInfoT_"},
	{FIELD(oddball_type), "type_Oddball__ODDBALL_TYPE"},
	{FIELD(scope_type), "type_ScopeInfo__SCOPE_INFO_TYPE"},
	{FIELD(scope_first_local), "scopeinfo_idx_first_vars"},
	{FIELD(bytecode_type), "type_BytecodeArray__BYTECODE_ARRAY_TYPE"},
	{FIELD(bytecode_start), "class_BytecodeArray__data__uintptr_t"},
	{FIELD(interpreter_data_type), "type_InterpreterData__INTERPRETER_DATA_TYPE"},
	{FIELD(stream_type), "type_InstructionStream__INSTRUCTION_STREAM_TYPE"},
	{FIELD(stream_start), "class_InstructionStream__instruction_start__uintptr_t"},
	{FIELD(code_type), "type_Code__CODE_TYPE"},
	{FIELD(code_start), "class_Code__instruction_start__Address"},
	{FIELD(code_size), "class_Code__instruction_size__int"},
	{FIELD(code_flags), "class_Code__flags__uint32_t"},
	{FIELD(baseline_kind), "CodeKindBaseline"},
	{FIELD(deopt_literals), "DeoptimizationDataLiteralArrayIndex"},
	{FIELD(deopt_shared), "DeoptimizationDataSharedFunctionInfoIndex"},
	{FIELD(deopt_shared), "DeoptimizationDataWrappedSharedFunctionInfoIndex"},
	{FIELD(deopt_inlinings), "DeoptimizationDataInliningPositionsIndex"},
};

typedef struct {
	const RuntimeSubject *subject;
	gboolean is_pending, has_failed;
} Inquiry;

/* Leaves `value` as it is if there is no such number. */
static void read_number(Inquiry *inquiry, const char *prefix, const char *name, guint32 *value)
{
	const RuntimeSubject *subject = inquiry->subject;
	g_autofree char *full_name = g_strconcat(prefix, name, NULL);
	Symbol symbol;
	Answer answer = object_export(subject->object, full_name, &symbol);

	inquiry->is_pending |= answer == ANSWER_PENDING;
	inquiry->has_failed |= answer == ANSWER_FAILED;
	if (answer == ANSWER_READY && !inquiry->is_pending)
		process_read(subject->process, subject->bias + symbol.address, value,
			     sizeof(*value));
}

static void read_bytecode_sizes(Inquiry *inquiry, V8Layout *layout)
{
	const RuntimeSubject *subject = inquiry->subject;
	Symbol symbol;
	Answer answer = object_symbol(subject->object, BYTECODE_SIZES, &symbol);

	inquiry->is_pending |= answer == ANSWER_PENDING;
	inquiry->has_failed |= answer == ANSWER_FAILED;
	if (answer != ANSWER_READY || inquiry->is_pending ||
	    symbol.size > sizeof(layout->bytecode_sizes))
		return;

	gsize count = symbol.size / V8_OPERAND_SCALES;

	for (guint i = 0; i < V8_OPERAND_SCALES; i++)
		process_read(subject->process, subject->bias + symbol.address + i * count,
			     layout->bytecode_sizes[i], count);
}

static void find_wasm_state(Inquiry *inquiry, V8Layout *layout)
{
	/* As GCC and as Clang spell it. */
	static const char *const names[] = {
		"_ZN2v88internal4wasm12_GLOBAL__N_117global_wasm_stateE",
		"_ZN2v88internal4wasm12_GLOBAL__N_1L17global_wasm_stateE",
	};

	for (guint i = 0; i < G_N_ELEMENTS(names); i++) {
		Symbol symbol;
		Answer answer = object_symbol(inquiry->subject->object, names[i], &symbol);

		inquiry->is_pending |= answer == ANSWER_PENDING;
		if (answer == ANSWER_READY)
			layout->wasm.state = inquiry->subject->bias + symbol.address;
	}
}

static const Version *find_version(guint32 major, guint32 minor)
{
	for (guint i = 0; i < G_N_ELEMENTS(versions); i++)
		if (versions[i].major == major && versions[i].minor == minor)
			return &versions[i];
	return NULL;
}

static Attach refuse(const RuntimeSubject *subject, const char *reason, GError **error)
{
	g_set_error(error, SMOLDER_ERROR, ERROR_FAILED, "%s gets native stacks only: %s",
		    object_path(subject->object), reason);
	return ATTACH_FAILED;
}

Attach v8_layout_read(const RuntimeSubject *subject, V8Layout *layout, GError **error)
{
	Inquiry inquiry = {.subject = subject};
	guint32 tag_mask = 0, major = 0, minor = 0, pointer_size = 0;

	read_number(&inquiry, "", V8_MARKER, &tag_mask);
	read_number(&inquiry, "v8dbg_", "TaggedSize", &pointer_size);
	read_number(&inquiry, "_ZN2v88internal7Version", "6major_E", &major);
	read_number(&inquiry, "_ZN2v88internal7Version", "6minor_E", &minor);

	const Version *version = find_version(major, minor);

	*layout = version ? version->unpublished : (V8Layout){0};
	for (guint i = 0; i < G_N_ELEMENTS(published); i++)
		read_number(&inquiry, "v8dbg_", published[i].name,
			    G_STRUCT_MEMBER_P(layout, published[i].field));
	read_bytecode_sizes(&inquiry, layout);
	find_wasm_state(&inquiry, layout);
	if (inquiry.is_pending)
		return ATTACH_WAITING;
	if (inquiry.has_failed)
		return ATTACH_LATER;
	if (tag_mask != 3)
		return ATTACH_LATER; /* the loader has yet to map the library's data */
	if (!version) {
		g_autofree char *reason = g_strdup_printf(
			"its V8 is %u.%u, and smolder knows those of Node 20, 22, 24, 25 and 26",
			major, minor);

		return refuse(subject, reason, error);
	}
	if (pointer_size != sizeof(guint64))
		return refuse(subject, "its V8 was built with pointer compression", error);
	for (guint i = 0; i < G_N_ELEMENTS(published); i++)
		if (!G_STRUCT_MEMBER(guint32, layout, published[i].field))
			return refuse(subject, "it lacks some of V8's postmortem symbols", error);
	return ATTACH_DONE;
}
