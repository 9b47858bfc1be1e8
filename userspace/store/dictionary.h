/*
 * What the samples of one file refer to by number, in two halves so that a scan need not load
 * stacks: threads with their labels, and stacks with their frames and names. Each window carries
 * the entries that it added, so the windows up to one give all that it needs.
 */
#pragma once

#include "profile/merge.h"
#include "store/lists.h"

typedef struct DictionaryWriter DictionaryWriter;

DictionaryWriter *dictionary_writer_new(void);
void dictionary_writer_free(DictionaryWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DictionaryWriter, dictionary_writer_free)

/* Each gives the number of every sample's thread or stack, and puts the new entries in `blob`. */
void dictionary_add_threads(DictionaryWriter *writer, const Profile *window, guint64 *numbers,
			    BlobWriter *blob);
void dictionary_add_stacks(DictionaryWriter *writer, const Profile *window, guint64 *numbers,
			   BlobWriter *blob);

/* About how many bytes of memory it holds. */
gsize dictionary_writer_size(const DictionaryWriter *writer);

typedef struct {
	LabelsId labels;
	guint32 pid, tid, unused;
} StoredThread;

/* The kind of a frame, and the frame of a stack, that was in a window which could not be read. */
#define FRAME_LOST G_MAXUINT32
#define STACK_LOST G_MAXUINT32

/* A dictionary read back. Stacks lie in plain arrays: hashing them would slow every query. */
typedef struct {
	guint version;	  /* of the file's format */
	guint32 may_lose; /* how many more entries may be made up for windows that were damaged */
	LabelSets labels;
	GArray *threads; /* StoredThread, with ids of `labels.profile` */
	GStringChunk *text;
	GPtrArray *strings;
	GArray *frames; /* Frame */
	GArray *stacks; /* StackNode */
} Dictionary;

Dictionary *dictionary_new(guint version);
void dictionary_free(Dictionary *dictionary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Dictionary, dictionary_free)

/*
 * Each takes in an unpacked blob. The entries of windows that were left out read as STORE_DAMAGED.
 * After FALSE, which means that the blob is malformed, the dictionary is of no use.
 */
gboolean dictionary_read_threads(Dictionary *dictionary, Cursor cursor);
gboolean dictionary_read_stacks(Dictionary *dictionary, Cursor cursor);
