/* Which inlined methods an instruction of compiled code belongs to. */
#pragma once

#include "runtime/hotspot/nmethod.h"

#define JVM_MAX_SCOPES 128

typedef struct {
	guint length;
	JvmScope at[JVM_MAX_SCOPES]; /* the innermost first */
} JvmScopes;

typedef enum {
	AT_INSTRUCTION, /* at its start */
	AT_CALL,	/* in its last byte */
	AT_JAVA_CALL,	/* likewise; such a call is always described */
} JvmPosition;

/*
 * Where the JVM has not described the place, gives only the scopes that the described places around
 * it agree on, or none. FALSE if the debug information is unreadable or does not fit. It makes
 * many small reads, so `memory` should be a snapshot.
 */
gboolean jvm_scopes_find(const JvmLayout *layout, const Memory *memory, const JvmNmethod *nmethod,
			 guint64 address, JvmPosition position, JvmScopes *scopes);
