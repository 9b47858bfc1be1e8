/* Comparing numbers for sorting. */
#pragma once

#include <glib.h>

#define ORDER(left, right) (((left) > (right)) - ((left) < (right)))

static inline int order_u64(const void *a, const void *b)
{
	return ORDER(*(const guint64 *)a, *(const guint64 *)b);
}
