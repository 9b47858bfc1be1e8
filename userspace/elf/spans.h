/* Ranges of addresses that may nest or overlap, and which of them holds each address. */
#pragma once

#include "elf/image.h"

#define SPANS_NONE G_MAXUINT32

typedef struct {
	Span span;
	guint32 value;
	guint32 depth; /* where ranges overlap the deepest wins, and then the one that starts last
			*/
} NestedSpan;

/* `value` holds from `start` up to the next step. The last step's is SPANS_NONE. */
typedef struct {
	guint64 start;
	guint32 value, unused;
} SpanStep;

/* Appends to an array of NestedSpan, unless it is empty or a linker has discarded its code. */
void spans_add(GArray *spans, NestedSpan span);
/* Sorts the spans, and returns an array of SpanStep. */
GArray *spans_flatten(GArray *spans);
/* The step that holds an address, or NULL if its value would be SPANS_NONE. */
const SpanStep *spans_find(const SpanStep *steps, gsize count, guint64 address);
