/* The names of the routines that the JVM generates, many of them to a blob. */
#pragma once

#include "runtime/memory.h"

/* The head of the JVM's list. It is in no table, and a stripped JVM has no such symbol. */
#define JVM_STUB_LIST_SYMBOL "_ZN12StubCodeDesc5_listE"

typedef struct {
	guint64 list; /* that symbol's address, or 0 */
	guint64 head; /* as far as it has been read */
	GArray *known;
} JvmStubs;

void jvm_stubs_init(JvmStubs *stubs, guint64 list);
void jvm_stubs_clear(JvmStubs *stubs);

/* The address of the name of the routine that holds `address`, or 0. */
guint64 jvm_stubs_find(JvmStubs *stubs, const Memory *memory, guint64 address);
