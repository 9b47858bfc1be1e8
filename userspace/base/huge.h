/*
 * For arrays that can have millions of items, which are visited at random. Huge pages spare
 * a long query page faults and misses in the TLB.
 */
#pragma once

#include <glib.h>

/* As g_new0() and g_renew(), and freed with g_free(). */
#define huge_new0(Type, count) ((Type *)huge_advise(g_new0(Type, count)))
#define huge_renew(Type, array, count) ((Type *)huge_advise(g_renew(Type, array, count)))

/* Asks for huge pages under a block from malloc(), if it is large. Returns the block. */
void *huge_advise(void *block);
