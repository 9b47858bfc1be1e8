#include "runtime/hotspot/layout.h"

#include "base/error.h"
#include "base/machine.h"
#include "runtime/hotspot/aarch64_entries.h"
#include "runtime/snapshot.h"

#define MAX_CODELETS 1024 /* there are about 280 */

#define NEED(names) jvm_tables_need(tables, names)
#define HAS(names) jvm_tables_has(tables, names)

static void find_symbol_fields(JvmLayout *layout, JvmTables *tables)
{
	/* Where two values share 32 bits, the reference count is the lower half. */
	layout->symbol_length = HAS("Symbol::_length_and_refcount")
					? NEED("Symbol::_length_and_refcount") + 2
					: NEED("Symbol::_length");
	layout->walker.symbol_hash = HAS("Symbol::_hash_and_refcount")
					     ? NEED("Symbol::_hash_and_refcount") + 2
					     : NEED("Symbol::_identity_hash");
	layout->symbol_body = NEED("Symbol::_body");
}

static void find_method_fields(JvmLayout *layout, JvmTables *tables)
{
	struct hotspot_layout *walker = &layout->walker;

	walker->const_method_size = NEED("ConstMethod");
	walker->pool_size = NEED("ConstantPool");
	walker->method_const = NEED("Method::_constMethod");
	walker->const_pool = NEED("ConstMethod::_constants");
	walker->const_name = NEED("ConstMethod::_name_index");
	walker->pool_holder = NEED("ConstantPool::_pool_holder");
	walker->class_name = NEED("Klass::_name");
	layout->const_flags = NEED("ConstMethod::_flags ConstMethod::_flags._flags");
	layout->const_code_size = NEED("ConstMethod::_code_size");
	layout->const_total_size = NEED("ConstMethod::_constMethod_size");
	layout->const_signature = NEED("ConstMethod::_signature_index");
	layout->class_methods = NEED("InstanceKlass::_methods");
	layout->is_source_in_pool = HAS("ConstantPool::_source_file_name_index");
	layout->source_index = NEED("ConstantPool::_source_file_name_index "
				    "InstanceKlass::_source_file_name_index");
}

static void find_code_fields(JvmLayout *layout, JvmTables *tables)
{
	struct hotspot_layout *walker = &layout->walker;

	walker->block_size = NEED("HeapBlock");
	layout->block_used = NEED("HeapBlock::Header::_used");
	walker->nmethod_size = NEED("nmethod");
	walker->blob_name = NEED("CodeBlob::_name");
	walker->blob_size = NEED("CodeBlob::_size");
	walker->blob_header_size = NEED("CodeBlob::_header_size");
	walker->blob_frame_size = NEED("CodeBlob::_frame_size");
	walker->nmethod_id = NEED("nmethod::_compile_id");
	walker->nmethod_stubs = NEED("nmethod::_stub_offset");
	walker->nmethod_original_pc = NEED("nmethod::_orig_pc_offset");
	layout->nmethod_method = NEED("nmethod::_method CompiledMethod::_method");
	layout->nmethod_pcs = NEED("nmethod::_scopes_pcs_offset");
	layout->pc_offset = NEED("PcDesc::_pc_offset");
	layout->pc_scope = NEED("PcDesc::_scope_decode_offset");
	layout->pc_size = NEED("PcDesc");
}

static void find_debug_fields(JvmLayout *layout, JvmTables *tables)
{
	if (!HAS("nmethod::_immutable_data")) {
		layout->debug_form = DEBUG_IN_BLOB;
		layout->blob_code = NEED("CodeBlob::_code_begin");
		layout->nmethod_metadata = NEED("nmethod::_metadata_offset");
		layout->nmethod_scopes = NEED("CompiledMethod::_scopes_data_begin");
		layout->nmethod_pcs_end = NEED("nmethod::_dependencies_offset");
		return;
	}
	layout->blob_code = NEED("CodeBlob::_code_offset");
	layout->nmethod_debug_data = NEED("nmethod::_immutable_data");
	layout->nmethod_debug_size = NEED("nmethod::_immutable_data_size");
	layout->nmethod_scopes = layout->nmethod_pcs_end = NEED("nmethod::_scopes_data_offset");
	if (HAS("CodeBlob::_mutable_data")) {
		layout->debug_form = DEBUG_AND_METADATA_APART;
		layout->blob_mutable_data = NEED("CodeBlob::_mutable_data");
		layout->blob_relocation_size = NEED("CodeBlob::_relocation_size");
	} else {
		layout->debug_form = DEBUG_APART;
		layout->blob_data = NEED("CodeBlob::_data_offset");
		layout->nmethod_metadata = NEED("nmethod::_metadata_offset");
	}
}

/* Stacks can do without these, so what is missing is noted only in a copy of the tables. */
static void find_heap_fields(JvmLayout *layout, JvmTables copy)
{
	JvmTables *tables = &copy;

	layout->heap_base = NEED("CompressedOops::_base CompressedOops::_narrow_oop._base "
				 "Universe::_narrow_oop._base");
	layout->heap_shift = NEED("CompressedOops::_shift CompressedOops::_narrow_oop._shift "
				  "Universe::_narrow_oop._shift");
	/* 11 does not describe its list. */
	layout->threads_length = layout->version > 11 ? NEED("ThreadsList::_length") : 0;
	layout->threads_array = layout->version > 11 ? NEED("ThreadsList::_threads") : 16;
	layout->thread_os = NEED("Thread::_osthread JavaThread::_osthread");
	layout->os_thread_id = NEED("OSThread::_thread_id");
	layout->thread_object = NEED("JavaThread::_threadObj");
	if (tables->missing)
		layout->thread_object = 0;
}

static gboolean read_heaps(JvmLayout *layout, JvmTables *tables, const Memory *memory)
{
	struct hotspot_layout *walker = &layout->walker;
	guint64 array = memory_peek(memory, NEED("CodeCache::_heaps"), 8);
	guint64 count = memory_peek(
		memory, array + NEED("GrowableArrayBase::_len GenericGrowableArray::_len"), 4);
	guint64 data = memory_peek(memory, array + NEED("GrowableArray<int>::_data"), 8);
	guint64 low = NEED("VirtualSpace::_low_boundary"),
		high = NEED("VirtualSpace::_high_boundary");

	layout->code_start = memory_peek(memory, NEED("CodeCache::_low_bound"), 8);
	layout->code_end = memory_peek(memory, NEED("CodeCache::_high_bound"), 8);
	for (guint64 i = 0; i < MIN(count, HOTSPOT_HEAPS); i++) {
		guint64 heap = memory_peek(memory, data + i * 8, 8);
		guint64 space = heap + NEED("CodeHeap::_memory");

		walker->heaps[i].start = memory_peek(memory, space + low, 8);
		walker->heaps[i].end = memory_peek(memory, space + high, 8);
		walker->heaps[i].segment_map =
			memory_peek(memory, heap + NEED("CodeHeap::_segmap") + low, 8);
		walker->segment_shift =
			memory_peek(memory, heap + NEED("CodeHeap::_log2_segment_size"), 4);
	}
	return count && count <= HOTSPOT_HEAPS && layout->code_start < layout->code_end &&
	       !HOTSPOT_KIND(layout->code_end);
}

/* FALSE until the last codelet is there, as the JVM then gives the rest of the buffer away. */
static gboolean read_interpreter(struct hotspot_layout *walker, JvmTables *tables,
				 const Memory *memory)
{
	guint64 queue = memory_peek(memory, jvm_layout_start_flag(tables), 8);
	guint64 at = memory_peek(memory, queue + NEED("StubQueue::_stub_buffer"), 8);
	guint64 end = at + memory_peek(memory, queue + NEED("StubQueue::_queue_end"), 4);
	guint64 size = NEED("InterpreterCodelet::_size");
	guint64 description = NEED("InterpreterCodelet::_description");
	char text[MEMORY_STRING_SIZE] = "";

	walker->interpreter_start = at;
	walker->interpreter_end = end;
	for (guint i = 0; i < MAX_CODELETS && at < end; i++) {
		guint64 next = at + memory_peek(memory, at + size, 4);

		memory_string(memory, memory_peek(memory, at + description, 8), text);
		if (strstr(text, "method entry point")) {
			walker->entries_start = walker->entries_start ?: at;
			walker->bytecodes_start = next;
			if (HOST_MACHINE == EM_AARCH64)
				jvm_aarch64_note_entry(walker, memory, at, next);
		}
		at = next;
	}
	if (HOST_MACHINE == EM_AARCH64 && !walker->framed[HOTSPOT_FRAMED_ENTRIES - 1].end)
		return FALSE;
	return walker->entries_start && g_str_equal(text, "deoptimization entry points");
}

guint64 jvm_layout_start_flag(JvmTables *tables)
{
	return NEED("AbstractInterpreter::_code");
}

Attach jvm_layout_read(JvmLayout *layout, JvmTables *tables, const Memory *memory, GError **error)
{
	g_auto(Snapshot) snapshot;

	snapshot_init(&snapshot, memory);
	memory = &snapshot.memory;

	guint version = memory_peek(memory, NEED("Abstract_VM_Version::_vm_major_version"), 4);

	*layout = (JvmLayout){.version = version};
	find_heap_fields(layout, *tables);
	find_symbol_fields(layout, tables);
	find_method_fields(layout, tables);
	find_code_fields(layout, tables);
	find_debug_fields(layout, tables);
	layout->heap = NEED("Universe::_collectedHeap");
	layout->heap_collections = NEED("CollectedHeap::_total_collections");
	layout->walker.call_stub_return =
		memory_peek(memory, NEED("StubRoutines::_call_stub_return_address"), 8);

	gboolean is_generated = read_interpreter(&layout->walker, tables, memory);
	gboolean is_sound = read_heaps(layout, tables, memory) &&
			    layout->walker.nmethod_size <= JVM_MAX_NMETHOD_SIZE &&
			    layout->pc_size && layout->pc_size <= JVM_MAX_PC_SIZE;

	if (!version)
		return ATTACH_LATER; /* the process has ended */
	/* In Java 8, which has a single code heap, the VM's own version was 25. */
	if (version < JVM_OLDEST_VERSION || !HAS("CodeCache::_heaps"))
		(void)error_failed(error,
				   "a JVM is older than Java %d, so its frames have no names",
				   JVM_OLDEST_VERSION);
	else if (tables->missing)
		(void)error_failed(error,
				   "Java %u does not describe %s, so its frames have no names",
				   version, tables->missing);
	else if (!is_generated || !is_sound)
		return ATTACH_LATER;
	else
		return ATTACH_DONE;
	return ATTACH_FAILED;
}
