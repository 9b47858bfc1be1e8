/* Decodes the tables from an offset in bytecode or machine code to a place in a script. */
#pragma once

#include "runtime/v8/layout.h"

#define V8_NOT_INLINED (-1)
#define V8_NOWHERE (-1)

/* It lasts until the next one. */
typedef struct {
	guint32 offset;
	gint32 character; /* in the script, or V8_NOWHERE */
	gint32 inlining;  /* which inlined call it is in, or V8_NOT_INLINED */
} V8Position;

/* From V8's own packing of the last two. */
V8Position v8_position(guint32 offset, guint64 packed);

/* Each of these returns an array of V8Position, in order of offset. */
GArray *v8_source_positions(const V8Layout *layout, const GByteArray *table);
/* Baseline code has the length of each bytecode's instructions; `source` is the bytecode's. */
GArray *v8_baseline_positions(const V8Layout *layout, const GByteArray *lengths,
			      const GByteArray *bytecode, const GArray *source);
/*
 * Before V8 14.6, Maglev's code has positions only for its exits to the deoptimizer. They are taken
 * back to the checks and calls that lead there.
 */
GArray *v8_maglev_positions(const V8Layout *layout, const GByteArray *instructions,
			    const GByteArray *relocations, const GByteArray *safepoints);

/* In an array whose elements each start with an offset: the last up to `offset`, or -1. */
gint v8_search(const GArray *array, guint32 offset);
