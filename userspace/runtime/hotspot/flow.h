/* Follows compiled code from an instruction to the places that the JVM has described. */
#pragma once

#include "runtime/hotspot/nmethod.h"

typedef struct {
	/* The first on the likely path. NULL if that returns, or cannot be followed. */
	const JvmMark *next;
	/* The poll of a loop around the instruction, with no mark between them; or NULL. */
	const JvmMark *loop_poll;
} JvmFlow;

JvmFlow jvm_flow(const Memory *memory, const JvmNmethod *nmethod, const GArray *marks,
		 guint64 address);
