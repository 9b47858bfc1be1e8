/* One question about a file and its cached answer. Workers' answers are checked as they enter. */
#pragma once

#include "object/object.h"
#include "worker/protocol.h"

/* What all entries share: their strings, each kept once, and the count of their bytes. */
typedef struct {
	GHashTable *strings;
	gsize bytes;
} EntryHeap;

void entry_heap_init(EntryHeap *heap);
void entry_heap_clear(EntryHeap *heap);

typedef enum {
	ENTRY_ASKED,
	ENTRY_REFINING, /* the symbol table has spoken, and debug information may say more */
	ENTRY_ANSWERED,
	ENTRY_UNREFINED, /* debug information could not be read at the time */
	ENTRY_FAILED,	 /* the file could not be read at the time */
} EntryState;

/* No question, but the answers about frames that hold for stretches of one block. */
#define ENTRY_BLOCK (QUESTION_RETURNS + 1)

typedef struct {
	guint64 key;
	const char *text; /* or NULL */
	void *data;	  /* the answer, or NULL: see entry_take() */
	guint32 size;	  /* of `data` */
	guint32 used;	  /* when, in seconds */
	Stretch stretch;  /* for which an answer about frames holds */
	guint16 length;	  /* of `data`, for frames, sites and blocks */
	guint8 kind, state;
	guint8 named;  /* the physical function's name is a real one */
	guint8 handed; /* a chunk of rules that is about to be forgotten */
} Entry;

/* For a set of entries, which are equal if their questions are. */
guint entry_hash(const void *entry);
gboolean entry_equal(const void *a, const void *b);

Entry *entry_new(EntryHeap *heap, const Entry *question);
void entry_free(EntryHeap *heap, Entry *entry);

void entry_put_question(const Entry *entry, GByteArray *message);

/*
 * Takes a worker's answer, and returns FALSE if it is malformed. `data` becomes a RuleChunk, a
 * CfiRow, a Symbol, an address, or an array of SourceFrame or UsdtSite.
 */
gboolean entry_take(EntryHeap *heap, Entry *entry, Cursor answer, const char *path);
/* Makes `file+0xOFFSET` the answer to a question about frames. */
void entry_improvise(EntryHeap *heap, Entry *entry, const char *path);

/* Copies in an answer about frames, which has one frame, for all of its stretch. */
void entry_block_add(EntryHeap *heap, Entry *block, const Entry *answer);
/* The frame at a file offset, or NULL. */
const SourceFrame *entry_block_find(const Entry *block, guint64 offset);
