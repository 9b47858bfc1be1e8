/*
 * Generated code by address and version. Code that a file describes is kept only for the regions of
 * memory that samples have touched: a region is wanted, filled from the file, and dropped when it
 * is cold. So memory follows the hot code, however long the file is.
 */
#pragma once

#include <glib.h>

#include "jit/code.h"

/* Shared by all indexes, on any thread. Tidying keeps to `limit`; nothing passes twice that. */
typedef struct {
	gssize used;
	gssize limit;
} JitBudget;

/* A set of regions that may hold more than was put in. */
typedef struct {
	guint64 bits[8];
} JitRegions;

void jit_regions_add(JitRegions *regions, guint64 start, guint64 size);
void jit_regions_merge(JitRegions *regions, const JitRegions *more);
gboolean jit_regions_meet(const JitRegions *a, const JitRegions *b);

typedef struct JitIndex JitIndex;

/* With `complete` there is no file to go back to, so every region is kept. */
JitIndex *jit_index_new(JitBudget *budget, gboolean complete);
/* An empty index that wants the regions that `model` has. */
JitIndex *jit_index_new_like(const JitIndex *model);
void jit_index_free(JitIndex *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JitIndex, jit_index_free)

/* Starts to fill the wanted regions, which go in `filling`; `all` also gets those already full. */
void jit_index_begin_fill(JitIndex *index, JitRegions *filling, JitRegions *all);
void jit_index_end_fill(JitIndex *index);

/* Whether code there would be kept. With `again`, the full regions have had it already. */
gboolean jit_index_takes(JitIndex *index, guint64 start, guint64 size, gboolean again);
/* Takes its own references. Code must come in rising `order`. */
void jit_index_add(JitIndex *index, JitCode *code, gboolean again);

/* No version below this will be asked for, so code that had been replaced by then can go. */
void jit_index_set_horizon(JitIndex *index, guint64 version);
/* Drops the regions last asked for before `time`. */
void jit_index_evict(JitIndex *index, guint64 time);

typedef enum {
	JIT_MATCH_KNOWN,
	JIT_MATCH_WANTED,  /* the region has to be filled first */
	JIT_MATCH_DROPPED, /* the answer was given up to save memory */
} JitMatchState;

/* Its code is borrowed from the index. */
typedef struct {
	JitMatchState state;
	JitCode *current;  /* what was there at the certain version */
	JitCode *next;	   /* the first that came after that */
	gboolean disputed; /* the versions up to the possible one differ in the name */
} JitMatch;

/* `time` counts as the region's last use. */
JitMatch jit_index_find(JitIndex *index, guint64 address, guint64 certain, guint64 possible,
			guint64 time);
