/*
 * Works out a frame of x86-64 code from the instructions ahead of it, as far as a return. That
 * needs no knowledge of where functions start, so it serves for generated code.
 */
#pragma once

#include "base/cursor.h"
#include "bpf/rule.h"

/* At least a whole instruction's bytes, where there are that many; none if it is not to be read. */
typedef Cursor X86Fetch(void *context, guint64 address);

typedef struct {
	/* For the place asked about, or RULE_NONE. With `exit` set, it takes that for a return. */
	struct unwind_rule rule;
	guint64 exit; /* the target of a jump to code that is not to be read, or 0 */
	/* Another answer, for code that may call with an unaligned stack; or RULE_NONE. */
	struct unwind_rule unaligned;
} X86Ahead;

/* `is_after_call` says that `address` is a return address. */
X86Ahead x86_read_ahead(guint64 address, gboolean is_after_call, X86Fetch *fetch, void *context);

#define X86_CALL_MAX 8

/*
 * Whether the X86_CALL_MAX bytes before a return address end with a call. `distance` is from that
 * address to the callee, or 0 for an indirect call.
 */
gboolean x86_ends_with_call(const guint8 *bytes, gint32 *distance);
