/* Why a file gave no names, or not all of them. */
#pragma once

#include "base/counter.h"

#define OBJECT_CAUSES(X) \
	X(CAUSE_GONE, "file_gone", "a mapped file was gone before it could be opened") \
	X(CAUSE_CHANGED, "file_changed", "a file was rewritten after it had been mapped") \
	X(CAUSE_UNREADABLE, "file_unreadable", "a mapped file could not be opened for reading") \
	X(CAUSE_MALFORMED, "file_malformed", "a binary or its debug information was damaged") \
	X(CAUSE_TRUNCATED, "file_truncated", "a file shrank or failed while it was being read") \
	X(CAUSE_TOO_LARGE, "file_too_large", "a file needed more memory than a worker may take") \
	X(CAUSE_PACKED, "file_packed", \
	  "a program is packed with UPX, which hides its names: unpack it with `upx -d`") \
	X(CAUSE_GO_LAYOUT, "go_layout_unknown", \
	  "a Go program lacks inlined frames or more, as its table has a layout that is not known") \
	X(CAUSE_NO_SPLIT, "split_dwarf_missing", \
	  "inlined frames are missing, as a .dwo or .dwp file was not found or is another build's") \
	X(CAUSE_REFUSED, "debug_file_refused", \
	  "a debug file was not a regular file, or belonged to another user") \
	X(CAUSE_NOT_DOWNLOADED, "download_failed", \
	  "a debuginfod server could not be reached, or its cache not be written") \
	X(CAUSE_CRASHED, "worker_crashed", "a worker died while it was reading a file") \
	X(CAUSE_HUNG, "worker_hung", "a file took too long to open or to read") \
	X(CAUSE_NO_WORKER, "worker_unavailable", "no worker could be started to read a file")

typedef enum {
	OBJECT_CAUSES(COUNTER_ID) CAUSE_COUNT,
	CAUSE_NONE = CAUSE_COUNT, /* nothing was lost: a JIT's memfd is simply not ELF */
} Cause;
