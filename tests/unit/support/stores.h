/* Made-up windows, and stores in temporary folders, for the tests of the store and of merging. */
#pragma once

#include "base/clock.h"
#include "store/reader.h"
#include "store/store.h"

#define WINDOWS_EPOCH (G_GINT64_CONSTANT(1773496980) * SECOND) /* 2026-03-14T14:03:00Z */
#define WINDOW_LENGTH (10 * SECOND)

/* The same for the same arguments. Window 1 starts at WINDOWS_EPOCH. Every field varies. */
Profile *window_made_up(guint64 number, guint sample_count);

/* The same with what format 1 lacks: first lines, waits, attributes and a gauge. */
Profile *window_with_everything(guint64 number, guint sample_count);

/* A line for each sample with all that it says, and no id. */
char *samples_as_text(const Profile *profile);
/* Also the span, the events and the comments. */
char *profile_as_text(const Profile *profile);

/* A new folder's path. `g_autoptr(TempFolder)` deletes the folder and its files. */
typedef char TempFolder;
TempFolder *temp_folder_new(void);
void temp_folder_free(TempFolder *folder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TempFolder, temp_folder_free)

/* Each of these asserts that it succeeds. */
Store *store_opened(StoreConfig config);
/* Appends made-up windows, each for the number that it gets, and waits for them. */
void store_fill(Store *store, guint64 first, guint count, guint sample_count);
StoreExtent extent_of(const char *directory);
StoreWindow window_after(StoreReader *reader, guint64 after);
/* Frees the window's profile. */
void assert_made_up(const StoreWindow *window, guint sample_count);
