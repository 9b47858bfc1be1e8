/* Where .NET's runtime keeps things. From .NET 10 on, it says so itself. */
#pragma once

#include "runtime/memory.h"

#define DOTNET_OLDEST 8
#define DOTNET_DESCRIBED_SINCE 10

/* A field's name here, its type's and its own in the runtime's descriptor, and its offset in 9. */
#define DOTNET_FIELDS(X) \
	X(fragment_next, "RangeSectionFragment", "Next", 0) \
	X(fragment_start, "RangeSectionFragment", "RangeBegin", 8) \
	X(fragment_end, "RangeSectionFragment", "RangeEndOpen", 16) \
	X(fragment_section, "RangeSectionFragment", "RangeSection", 24) \
	X(section_flags, "RangeSection", "Flags", 16) \
	X(section_heap, "RangeSection", "HeapList", 40) \
	X(heap_base, "CodeHeapListNode", "MapBase", 32) \
	X(heap_map, "CodeHeapListNode", "HeaderMap", 40) \
	X(header_method, "RealCodeHeader", "MethodDesc", 24) \
	X(header_function_count, "RealCodeHeader", "NumUnwindInfos", 32) \
	X(header_functions, "RealCodeHeader", "UnwindInfos", 36) \
	X(method_token, "MethodDesc", "Flags3AndTokenRemainder", 0) \
	X(method_index, "MethodDesc", "ChunkIndex", 2) \
	X(method_flags, "MethodDesc", "Flags", 6) \
	X(dynamic_name, "DynamicMethodDesc", "MethodName", 32) \
	X(chunk_size, "MethodDescChunk", "!", 24) \
	X(chunk_type, "MethodDescChunk", "MethodTable", 0) \
	X(chunk_token, "MethodDescChunk", "FlagsAndTokenRange", 18) \
	X(type_flags, "MethodTable", "MTFlags2", 8) \
	X(type_virtuals, "MethodTable", "NumVirtuals", 12) \
	X(type_module, "MethodTable", "Module", 24) \
	X(type_canonical, "MethodTable", "EEClassOrCanonMT", 40) \
	X(module_anchor, "Module", "Base", 288)

#define DOTNET_FIELD(name, type, field, offset) guint32 name;

/* `module_anchor` points into the assembly's image: in .NET 8, to its name. */
typedef struct {
	guint32 version;
	guint64 range_map; /* its address, or 0 until the runtime has started */
	DOTNET_FIELDS(DOTNET_FIELD)
} DotnetLayout;

/* For a version from before DOTNET_DESCRIBED_SINCE. */
DotnetLayout dotnet_layout_fixed(guint32 version);

typedef enum {
	DESCRIPTOR_UNREADABLE, /* as it is until the library has been relocated */
	DESCRIPTOR_UNKNOWN,
	DESCRIPTOR_READ,
} DescriptorReading;

/* `address` is that of DotNetRuntimeContractDescriptor. It leaves `version` alone. */
DescriptorReading dotnet_layout_read(DotnetLayout *layout, const Memory *memory, guint64 address);
