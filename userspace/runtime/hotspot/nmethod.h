/* A compiled method's debug information: what is inlined at each place in its code. */
#pragma once

#include "runtime/hotspot/layout.h"

typedef struct {
	guint64 method;
	guint64 code, code_end; /* without its stubs */
	guint64 pcs, pc_count;
	guint64 scopes, scopes_size;
	guint64 metadata;
} JvmNmethod;

/* FALSE unless the blob is still the compilation with this id, and its class is loaded. */
gboolean jvm_nmethod_read(const JvmLayout *layout, const Memory *memory, guint64 blob, guint32 id,
			  JvmNmethod *nmethod);
/* Whether that compilation has yet to be freed, and so its methods too. */
gboolean jvm_nmethod_is_there(const JvmLayout *layout, const Memory *memory, guint64 blob,
			      guint32 id);

/* A place in the code that the JVM has described: by default, only calls and safepoint polls. */
typedef struct {
	guint64 address; /* of a poll, or after a call or a stretch of other instructions */
	guint32 scope;	 /* the innermost */
} JvmMark;

/* Its JvmMarks in address order, or NULL if they cannot be read. */
GArray *jvm_nmethod_marks(const JvmLayout *layout, const Memory *memory, const JvmNmethod *nmethod);
/* The index of the first that is at or after `address`; their count if there is none. */
guint jvm_marks_search(const GArray *marks, guint64 address);
/* The one at `address`, or NULL. */
const JvmMark *jvm_marks_at(const GArray *marks, guint64 address);

typedef struct {
	guint32 caller; /* the scope that this one is inlined into, or 0 */
	guint32 method; /* an index into the metadata, from 1 */
	guint32 bytecode;
	gboolean has_values; /* where locals and operands are, which only a safepoint says */
} JvmScope;

gboolean jvm_nmethod_scope(const JvmLayout *layout, const Memory *memory, const JvmNmethod *nmethod,
			   guint32 offset, JvmScope *scope);

/* The address of the Method that a scope names, or 0. */
guint64 jvm_nmethod_method(const Memory *memory, const JvmNmethod *nmethod, guint32 index);
