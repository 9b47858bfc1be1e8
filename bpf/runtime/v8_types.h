/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* What V8's walker and its reader tell each other. */
#pragma once

#include <linux/types.h>

/* Offsets are from an object's start, which is one less than a pointer to it. */
#define V8_IS_POINTER(word) (((word)&7) == 1)
#define V8_SMI(word) ((__s32)((word) >> 32))
#define V8_MAP_TYPE 12
#define V8_SCRIPT_KIND 48
#define V8_SCRIPT_OF_WASM 3
#define V8_SCRIPT_ID 64
#define V8_DEBUG_INFO_SCRIPT 24

struct __attribute__((may_alias)) v8_walker_layout {
	__u32 function_shared;
	__u32 shared_script;
	__u32 shared_flags; /* the function's number in its script comes right after them */
	__u32 shared_type, script_type, debug_info_type;
	__u32 regexp_frame;
};

enum v8_frame_kind {
	V8_FUNCTION,
	V8_REGEXP,
	V8_LOST, /* a function that could not be identified */
	/*
	 * Generated code has no frame while it starts and ends. A leaf that may be there comes as
	 * guesses, of which the reader takes the one that owns the code; then either as a
	 * V8_FRAMELESS, or as its likely return address followed by the frame that may be its own.
	 */
	V8_GUESS,
	V8_FRAMELESS,
	V8_RETURN,
	V8_UNTYPED, /* a stub's or WebAssembly's frame */
	V8_NOTE,    /* no frame, but the function of one that userspace has yet to reach */
};

enum v8_frame_flags {
	V8_UNSURE = 1, /* the address was found by looking over the stack, and may be another's */
	V8_LATE = 2,   /* the heap was read after the sample, so the function may be another */
};

/*
 * The words after a frame's address. The collector moves functions and reuses their memory, but no
 * two functions of an isolate ever have the same identity.
 */
struct v8_frame {
	__u64 shared;	   /* its SharedFunctionInfo */
	__u64 identity;	   /* the script's id, then the function's number in it */
	__u32 slot;	   /* the low half of its frame pointer */
	__u32 print;	   /* the code that ends at the address, to tell it from a later tenant */
	__u32 bytecode;	   /* if interpreted, the low half of its BytecodeArray */
	__u32 offset : 24; /* and how far past that pointer it has come, or 0 */
	__u32 kind : 4, flags : 4;
};

#define V8_FRAME_WORDS (sizeof(struct v8_frame) / sizeof(__u64))
#define V8_IDENTITY(script_id, number) ((__u64)(__u32)(script_id) << 32 | (__u32)(number))

/* Of eight bytes of code. */
static inline __u32 v8_print(__u64 code)
{
	return code * 0x9e3779b97f4a7c15ULL >> 32;
}
