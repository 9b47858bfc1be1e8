/*
 * The file in which a binary's functions, inlined calls and lines are kept. It is a run of blocks,
 * each for some whole units, then a directory, which is a block too, and then the directory's
 * offset. Blocks are only appended, so a build that was cut short goes on after its last sound one.
 *
 * Numbers are in the host's byte order: the file's name ties it to one build of smolder.
 */
#pragma once

#include "base/cursor.h"

#define INDEX_NONE G_MAXUINT32
#define INDEX_MAX_BYTES (256U << 20)

/* It is followed by the rows, the sites and the strings. */
typedef struct {
	guint32 checksum;  /* of all that comes after it in the block */
	guint32 size;	   /* a multiple of 8, with this header */
	guint32 next_unit; /* the offset of the first that is left for later; INDEX_NONE in the
			      directory */
	guint32 row_count, site_count, unused;
	guint64 base; /* the linked address that rows count from */
} IndexBlock;

/* It holds up to the next row. In the directory, `site` is the offset of a block, or INDEX_NONE. */
typedef struct {
	guint32 start, site, line;
} IndexRow;

/* A function with the calls by which it was inlined. Strings are offsets among the block's. */
typedef struct {
	guint32 name, file, start_line;
	guint32 caller; /* an earlier site, or INDEX_NONE */
	guint32 caller_line, unused;
} IndexSite;

guint32 index_block_checksum(const IndexBlock *block);
/* The block at an offset, or NULL if it lies outside the file or, with `verify`, is damaged. */
const IndexBlock *index_block_at(Cursor file, guint64 offset, gboolean verify);
