/*
 * The numbered lists of a dictionary. Each window continues a list, and says where: if an earlier
 * window could not be read, the reader knows how many entries it lacks, and can go on.
 */
#pragma once

#include "profile/profile.h"
#include "store/blob.h"

/* Stands for each name and each stack that was in a window which could not be read. */
#define STORE_DAMAGED "[damaged]"

typedef struct {
	guint32 lost;  /* entries that should have come before these */
	guint32 count; /* entries that follow */
} ListPart;

void list_put_part(BlobWriter *blob, guint32 first, guint32 end);
/* `known` entries have been read. Lost ones are taken from `may_lose`, and fail beyond it. */
ListPart list_read_part(Cursor *cursor, guint32 known, guint32 *may_lose);

/* Puts the strings of `profile` from `first` on, and returns their length. */
gsize list_put_strings(BlobWriter *blob, const Profile *profile, StringId first);
void list_put_label_sets(BlobWriter *blob, const Profile *profile, LabelsId first);

/* Label sets read back. */
typedef struct {
	Profile *profile;
	GArray *strings, *sets; /* for each stored number, the id in `profile` */
} LabelSets;

LabelSets label_sets_new(void);
void label_sets_clear(LabelSets *sets);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LabelSets, label_sets_clear)

/* Reads a part of the strings, and then one of the sets. */
void label_sets_read(LabelSets *sets, Cursor *cursor, guint32 *may_lose);
