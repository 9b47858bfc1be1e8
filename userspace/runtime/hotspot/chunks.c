#include "runtime/hotspot/chunks.h"

const char *const jvm_chunk_symbols[CHUNK_SYMBOLS] = {
	"_ZN17ContinuationEntry14_enter_specialE",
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

gboolean jvm_chunks_complete(JvmLayout *layout, const Memory *memory,
			     const guint64 symbols[CHUNK_SYMBOLS])
{
	guint32 value[CHUNK_SYMBOLS];

	if (layout->walker.chunks.tail || !symbols[CHUNK_TAIL])
		return FALSE;
	for (guint i = 0; i < CHUNK_SYMBOLS; i++)
		value[i] = symbols[i] ? memory_peek(memory, symbols[i], i < CHUNK_TAIL ? 1 : 4) : 0;

	struct hotspot_chunks chunks = {
		.enter_method = symbols[CHUNK_ENTER_METHOD],
		.heap_base = memory_peek(memory, layout->heap_base, 8),
		.shift = memory_peek(memory, layout->heap_shift, 1),
		.is_compressed = value[CHUNK_IS_COMPRESSED],
		.is_coloured = value[CHUNK_IS_ZGC] &&
			       (value[CHUNK_IS_GENERATIONAL] || layout->version >= 24),
		.tail = value[CHUNK_TAIL],
		.parent = value[CHUNK_PARENT],
		.owner = value[CHUNK_OWNER],
		.sp = value[CHUNK_SP],
		.stack = value[CHUNK_STACK],
		.bottom = value[symbols[CHUNK_BOTTOM] ? CHUNK_BOTTOM : CHUNK_SIZE_FIELD],
		.arguments = value[CHUNK_ARGUMENTS],
	};

	if (!chunks.tail || !chunks.parent || !chunks.owner || !chunks.sp || !chunks.stack ||
	    !chunks.bottom || (symbols[CHUNK_ARGUMENTS] && !chunks.arguments))
		return FALSE;
	layout->walker.chunks = chunks;
	return TRUE;
}
