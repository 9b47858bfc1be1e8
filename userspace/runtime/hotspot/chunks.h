/* The layout of virtual threads' stack chunks. The tables lack it, so it comes from symbols. */
#pragma once

#include "runtime/hotspot/layout.h"

enum {
	CHUNK_ENTER_METHOD,
	CHUNK_GOOD_COLOUR,
	CHUNK_IS_COMPRESSED,
	CHUNK_IS_ZGC,
	CHUNK_IS_GENERATIONAL, /* in 21 to 23 */
	CHUNK_TAIL,
	CHUNK_PARENT,
	CHUNK_OWNER,
	CHUNK_SP,
	CHUNK_STACK,
	CHUNK_BOTTOM, /* in later releases, in place of the next two */
	CHUNK_SIZE_FIELD,
	CHUNK_ARGUMENTS,
	CHUNK_SYMBOLS
};

extern const char *const jvm_chunk_symbols[CHUNK_SYMBOLS];

/* Only the fields that hotspot_decode() needs, which every version has. */
struct hotspot_chunks jvm_reference_form(const JvmLayout *layout, const Memory *memory,
					 const guint64 symbols[CHUNK_SYMBOLS]);

/*
 * Fills in the walker's `chunks` if the JVM has them by now, and then returns TRUE, once. `symbols`
 * are addresses, or 0.
 */
gboolean jvm_chunks_complete(JvmLayout *layout, const Memory *memory,
			     const guint64 symbols[CHUNK_SYMBOLS]);
