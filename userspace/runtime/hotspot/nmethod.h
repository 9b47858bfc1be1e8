/* A compiled method's debug information: what is inlined at each place in its code. */
#pragma once

#include "runtime/hotspot/layout.h"

typedef struct {
	guint64 method, code;
	guint64 pcs, pc_count;
	guint64 scopes, scopes_size;
	guint64 metadata;
} JvmNmethod;

/* FALSE unless the blob is still the compilation with this id, and its class is loaded. */
gboolean jvm_nmethod_read(const JvmLayout *layout, const JvmMemory *memory, guint64 blob,
			  guint32 id, JvmNmethod *nmethod);

/*
 * The innermost scope of the first described place after `address`, or 0. `is_next` tells whether
 * that place directly follows it, as the return address of a call does.
 */
guint32 jvm_nmethod_find_scope(const JvmLayout *layout, const JvmMemory *memory,
			       const JvmNmethod *nmethod, guint64 address, gboolean *is_next);

typedef struct {
	guint32 caller; /* the scope that this one is inlined into, or 0 */
	guint32 method; /* an index into the metadata, from 1 */
	guint32 bytecode;
} JvmScope;

gboolean jvm_nmethod_scope(const JvmLayout *layout, const JvmMemory *memory,
			   const JvmNmethod *nmethod, guint32 offset, JvmScope *scope);

/* The address of the Method that a scope names, or 0. */
guint64 jvm_nmethod_method(const JvmMemory *memory, const JvmNmethod *nmethod, guint32 index);
