#include "runtime/hotspot/chunks.h"

const char *const jvm_chunk_symbols[CHUNK_SYMBOLS] = {
	"_ZN17ContinuationEntry14_enter_specialE",
	"ZPointerLoadGoodMask",
	"UseCompressedOops",
	"UseZGC",
	"ZGenerational",
	"_ZN28jdk_internal_vm_Continuation12_tail_offsetE",
	"_ZN26jdk_internal_vm_StackChunk14_parent_offsetE",
	"_ZN26jdk_internal_vm_StackChunk12_cont_offsetE",
	"_ZN26jdk_internal_vm_StackChunk10_sp_offsetE",
	"_ZN23InstanceStackChunkKlass16_offset_of_stackE",
	"_ZN26jdk_internal_vm_StackChunk14_bottom_offsetE",
	"_ZN26jdk_internal_vm_StackChunk12_size_offsetE",
	"_ZN26jdk_internal_vm_StackChunk15_argsize_offsetE",
};

struct hotspot_chunks jvm_reference_form(const JvmLayout *layout, const Memory *memory,
					 const guint64 symbols[CHUNK_SYMBOLS])
{
	gboolean is_coloured =
		memory_peek(memory, symbols[CHUNK_IS_ZGC], 1) &&
		(layout->version >= 24 || memory_peek(memory, symbols[CHUNK_IS_GENERATIONAL], 1));

	return (struct hotspot_chunks){
		.heap_base = memory_peek(memory, layout->heap_base, 8),
		.good_colour = is_coloured ? symbols[CHUNK_GOOD_COLOUR] : 0,
		.shift = memory_peek(memory, layout->heap_shift, 1),
		.is_compressed = memory_peek(memory, symbols[CHUNK_IS_COMPRESSED], 1),
		.is_coloured = is_coloured,
	};
}

gboolean jvm_chunks_complete(JvmLayout *layout, const Memory *memory,
			     const guint64 symbols[CHUNK_SYMBOLS])
{
	guint32 value[CHUNK_SYMBOLS];

	if (layout->walker.chunks.tail || !symbols[CHUNK_TAIL])
		return FALSE;
	for (guint i = CHUNK_TAIL; i < CHUNK_SYMBOLS; i++)
		value[i] = symbols[i] ? memory_peek(memory, symbols[i], 4) : 0;

	struct hotspot_chunks chunks = jvm_reference_form(layout, memory, symbols);

	chunks.enter_method = symbols[CHUNK_ENTER_METHOD];
	chunks.tail = value[CHUNK_TAIL];
	chunks.parent = value[CHUNK_PARENT];
	chunks.owner = value[CHUNK_OWNER];
	chunks.sp = value[CHUNK_SP];
	chunks.stack = value[CHUNK_STACK];
	chunks.bottom = value[symbols[CHUNK_BOTTOM] ? CHUNK_BOTTOM : CHUNK_SIZE_FIELD];
	chunks.arguments = value[CHUNK_ARGUMENTS];
	if (!chunks.tail || !chunks.parent || !chunks.owner || !chunks.sp || !chunks.stack ||
	    !chunks.bottom || (symbols[CHUNK_ARGUMENTS] && !chunks.arguments))
		return FALSE;
	layout->walker.chunks = chunks;
	return TRUE;
}
