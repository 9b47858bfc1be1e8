/* Where one JVM keeps the things that the walker and the reader need. */
#pragma once

#include "bpf/runtime/hotspot_types.h"
#include "runtime/hotspot/tables.h"
#include "runtime/runtime.h"

#define JVM_OLDEST_VERSION 11
#define JVM_MAX_NMETHOD_SIZE 1024
#define JVM_MAX_PC_SIZE 64

/* Where an nmethod's debug information lies. */
typedef enum {
	DEBUG_IN_BLOB,		 /* up to 22 */
	DEBUG_APART,		 /* 23 and 24: in a block of its own, but for the metadata */
	DEBUG_AND_METADATA_APART /* from 25 */
} JvmDebugForm;

typedef struct {
	struct hotspot_layout walker;
	guint version;
	guint64 heap_base, heap_shift; /* the addresses of those, for compressed references */
	guint64 heap;		       /* the address of the pointer to the collector's object */
	guint64 code_start, code_end;
	guint64 stub_list; /* the address of StubCodeDesc::_list, or 0 */
	JvmDebugForm debug_form;
	gboolean is_source_in_pool; /* and not in the class */
	/* The rest are offsets of fields, and a size. */
	guint16 symbol_length, symbol_body;
	guint16 const_flags, const_code_size, const_total_size, const_signature, source_index;
	guint16 class_methods, heap_collections;
	guint16 threads_length, threads_array, thread_os, os_thread_id;
	guint16 thread_object; /* 0 if threads cannot be named */
	guint16 block_used, blob_code, blob_data, blob_mutable_data, blob_relocation_size;
	guint16 nmethod_method, nmethod_metadata, nmethod_scopes, nmethod_pcs, nmethod_pcs_end;
	guint16 nmethod_debug_data, nmethod_debug_size;
	guint16 pc_offset, pc_scope, pc_size;
} JvmLayout;

/* The address of the variable that the JVM sets once it has begun to generate its interpreter. */
guint64 jvm_layout_start_flag(JvmTables *tables);

/* To be called once that is set. Leaves `stub_list` 0. */
Attach jvm_layout_read(JvmLayout *layout, JvmTables *tables, const Memory *memory, GError **error);
