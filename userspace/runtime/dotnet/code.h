/* Finds the method that .NET's JIT has put at an address, in the process's memory. */
#pragma once

#include "runtime/dotnet/layout.h"

typedef enum {
	JITTED_UNKNOWN, /* not the runtime's code, or not readable */
	JITTED_STUB,
	JITTED_DYNAMIC, /* made while the program runs, and in no assembly */
	JITTED_METHOD,
} JittedKind;

typedef struct {
	JittedKind kind;
	gboolean is_outside; /* of the ranges that the runtime keeps track of */
	gboolean may_be_freed;
	guint64 identity; /* the same for all compiled versions of a method */
	guint64 anchor;	  /* an address in its assembly's image */
	guint32 method, type, il_offset;
	char name[MEMORY_STRING_SIZE]; /* of a dynamic one */
	/* On x86-64: the bytes from the stack pointer to the caller's, but for epilogues; or 0. */
	guint32 frame_size;
	gboolean is_handler;
} JittedCode;

JittedCode dotnet_code_find(const DotnetLayout *layout, const Memory *memory, guint64 address);
