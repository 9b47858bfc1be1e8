/*
 * Names sampled frames by their code objects. An identity depends on contents and on no process, so
 * one cache serves all processes, and a forked worker finds its parent's names there.
 */
#pragma once

#include "profile/place.h"
#include "runtime/cache.h"
#include "runtime/python/layout.h"

typedef struct {
	guint64 code, identity;
	gint32 position;
	const struct python_names *names; /* if the sample has them */
} PythonFrame;

/* NULL if the code is gone and its names are not known. Valid until the cache is trimmed. */
Place *python_place_of(NameCache *cache, const PythonLayout *layout, const Memory *memory,
		       const PythonFrame *frame);

/* A str as UTF-8, or NULL. Also gives the hash that the walker would. */
char *python_read_text(const struct python_layout *layout, const Memory *memory, guint64 address,
		       guint64 *hash);
