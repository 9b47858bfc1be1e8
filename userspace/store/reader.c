#include "store/reader.h"

#include "base/error.h"
#include "store/coverage.h"
#include "store/file.h"
#include "store/folder.h"
#include "store/transfer.h"

#define REPEATED_COMMENT \
	"the clock was set back, so part of this range passed twice; both passes are " \
	"included"

struct StoreReader {
	char *directory;
	/* What store_next_window() has loaded: of which file, and up to which window. */
	Dictionary *dictionary;
	guint64 file, loaded;
};

/* Reads the windows of `file` up to number `last`. */
typedef gboolean (*FileVisit)(void *context, StoreFile *file, guint64 last, GError **error);

/* A walk over the files that may hold windows with after < number < before. */
typedef struct {
	guint64 after, before;
	FileVisit visit;
	void *context;
	const gboolean *done; /* may be NULL */
	Profile *comments;    /* may be NULL; hears of damage */
	FolderDetail detail;
	guint64 bytes;	    /* with FOLDER_SIZES */
	gboolean in_newest; /* the file that is being visited */
	guint files, damaged, set_aside_before;
} Walk;

StoreReader *store_reader_new(const char *directory)
{
	StoreReader *reader = g_new0(StoreReader, 1);

	reader->directory = g_strdup(directory);
	return reader;
}

void store_reader_free(StoreReader *reader)
{
	if (!reader)
		return;
	dictionary_free(reader->dictionary);
	g_free(reader->directory);
	g_free(reader);
}

static gboolean visit_file(const StoreReader *reader, Walk *walk, guint64 first, guint64 last,
			   GError **error)
{
	g_autofree char *path = folder_path(reader->directory, first, FALSE);
	g_autoptr(GError) cause = NULL;
	g_autoptr(StoreFile) file = store_file_open(path, &cause);
	const FileSummary *summary = file ? store_file_summary(file) : NULL;

	/* Only the newest file can be waiting for its first window. */
	if (summary && summary->first != first && (summary->first || !walk->in_newest))
		store_file_damaged(file, "it lacks the windows that it is named for", &cause);
	else if (summary && summary->first)
		walk->visit(walk->context, file, MIN(last, summary->last), &cause);
	if (!cause) {
		walk->files++;
		return TRUE;
	}
	if (!g_error_matches(cause, FILE_ERROR, FILE_DAMAGED))
		return g_error_matches(cause, FILE_ERROR, FILE_GONE) ||
		       store_error_forward(error, cause);

	g_autofree char *message = folder_set_aside(reader->directory, first, cause);

	walk->damaged++;
	if (walk->comments)
		profile_add_comment(walk->comments, message);
	return TRUE;
}

static gboolean walk_files(const StoreReader *reader, Walk *walk, GError **error)
{
	g_autoptr(GArray) entries = folder_list(reader->directory, walk->detail, error);

	for (guint i = 0; entries && i < entries->len && !(walk->done && *walk->done); i++) {
		const FolderEntry *entry = &g_array_index(entries, FolderEntry, i);
		/* A commit that seemed to fail is made again in the next file, and counts there. */
		guint64 end = i + 1 < entries->len ? entry[1].first : G_MAXUINT64;

		if (walk->before)
			end = MIN(end, walk->before);
		walk->in_newest = i + 1 == entries->len;
		walk->bytes += entry->bytes;
		walk->set_aside_before += entry->damaged;
		if (!entry->damaged && end > entry->first && end - 1 > walk->after &&
		    !visit_file(reader, walk, entry->first, end - 1, error))
			return FALSE;
	}
	return entries != NULL;
}

static gboolean add_to_extent(void *context, StoreFile *file, guint64 last,
			      G_GNUC_UNUSED GError **error)
{
	StoreExtent *extent = context;
	const FileSummary *summary = store_file_summary(file);

	extent->start = extent->first ? MIN(extent->start, summary->earliest) : summary->earliest;
	extent->end = MAX(extent->end, summary->latest);
	extent->newest_end = summary->newest_end;
	extent->first = extent->first ?: summary->first;
	extent->last = last;
	extent->samples += summary->samples;
	return TRUE;
}

gboolean store_extent(StoreReader *reader, StoreExtent *extent, GError **error)
{
	/* Asked first: a writer that is gone by now has nothing more to add. */
	StoreExtent found = {.has_writer = folder_is_claimed(reader->directory)};
	Walk walk = {.visit = add_to_extent, .context = &found, .detail = FOLDER_SIZES};

	if (!walk_files(reader, &walk, error))
		return FALSE;
	found.bytes = walk.bytes;
	found.files = walk.files;
	found.damaged_files = walk.damaged + walk.set_aside_before;
	*extent = found;
	return TRUE;
}

static Cursor cursor_on(GBytes *bytes)
{
	return cursor_of(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

static gboolean malformed(const StoreFile *file, GError **error)
{
	return store_file_damaged(file, "a window is malformed", error);
}

/* Reads the first window above `after`, and adds its entries to the dictionary. */
static gboolean advance(StoreFile *file, Dictionary *dictionary, guint64 after, WindowParts parts,
			const Selection *selection, PackedWindow *row, GError **error)
{
	if (!store_file_read(file, after, parts | PART_THREADS, selection, row, error))
		return FALSE;
	return (dictionary_read_threads(dictionary, cursor_on(row->threads)) &&
		(!row->stacks || dictionary_read_stacks(dictionary, cursor_on(row->stacks)))) ||
	       malformed(file, error);
}

typedef struct {
	StoreQuery query;
	Profile *target;
	StoreVisit visit;
	void *context;
	Tally tally;
} RangeScan;

static gboolean search_file(void *context, StoreFile *file, guint64 last, GError **error)
{
	RangeScan *search = context;
	const Selection *selection = &search->query.selection;
	const FileSummary *summary = store_file_summary(file);
	WindowParts parts = PART_SAMPLES | (selection->drop & MERGE_DROP_STACKS ? 0 : PART_STACKS);

	if (summary->latest < search->tally.from || summary->earliest >= search->tally.to)
		return TRUE;

	g_autoptr(Dictionary) dictionary = dictionary_new();
	g_autoptr(Transfer) transfer =
		transfer_new(dictionary, selection, search->target, search->visit, search->context);
	g_autofree Window *window = g_new(Window, 1);

	for (guint64 after = 0; after < last;) {
		g_auto(PackedWindow) row = {0};

		if (search->query.cancel && g_atomic_int_get(search->query.cancel))
			return error_failed(error, "the query was cancelled");
		if (!advance(file, dictionary, after, parts, selection, &row, error))
			return FALSE;
		after = row.number;
		if (!row.samples || row.number > last)
			continue;
		if (!window_open(window, cursor_on(row.samples)) ||
		    !transfer_window(transfer, window, &search->tally.found.samples))
			return malformed(file, error);
		tally_add(&search->tally, window);
	}
	return TRUE;
}

static gboolean run_search(const StoreReader *reader, RangeScan *search, StoreCoverage *coverage,
			   GError **error)
{
	Walk walk = {.before = search->query.before,
		     .visit = search_file,
		     .context = search,
		     .comments = search->target};
	const StoreCoverage *found = &search->tally.found;

	search->tally = tally_of(&search->query.selection);

	gboolean done = walk_files(reader, &walk, error);

	tally_finish(&search->tally);
	tally_clear(&search->tally);
	if (!done)
		return FALSE;
	search->tally.found.damaged_files = walk.damaged;
	profile_set_span(search->target, (ProfileSpan){found->start, found->end - found->start});
	if (found->repeated)
		profile_add_comment(search->target, REPEATED_COMMENT);
	if (coverage)
		*coverage = *found;
	return TRUE;
}

gboolean store_read(StoreReader *reader, const StoreQuery *query, Profile *target,
		    StoreCoverage *coverage, GError **error)
{
	return run_search(reader, &(RangeScan){.query = *query, .target = target}, coverage, error);
}

gboolean store_scan(StoreReader *reader, const StoreQuery *query, Profile *names, StoreVisit visit,
		    void *context, StoreCoverage *coverage, GError **error)
{
	RangeScan search = {.query = *query, .target = names, .visit = visit, .context = context};

	search.query.selection.drop |= MERGE_DROP_STACKS;
	return run_search(reader, &search, coverage, error);
}

static Profile *window_to_profile(Dictionary *dictionary, GBytes *samples)
{
	g_autoptr(Profile) profile = profile_new(PROFILE_TIMED);
	g_autofree Window *window = g_new(Window, 1);
	const Selection all = {0};
	g_autoptr(Transfer) transfer = transfer_new(dictionary, &all, profile, NULL, NULL);
	guint64 count = 0;

	if (!window_open(window, cursor_on(samples)) || !transfer_window(transfer, window, &count))
		return NULL;
	profile_set_span(profile, window->span);
	while (cursor_left(&window->comments))
		profile_add_comment(profile, cursor_string(&window->comments));
	return g_steal_pointer(&profile);
}

typedef struct {
	StoreReader *reader;
	guint64 after;
	gboolean done;
	StoreWindow found;
} NextWindow;

static gboolean fetch_from_file(void *context, StoreFile *file, guint64 last, GError **error)
{
	NextWindow *fetch = context;
	StoreReader *reader = fetch->reader;
	guint64 first = store_file_summary(file)->first;

	if (last <= fetch->after)
		return TRUE;

	/* It goes back to the reader only if all goes well. */
	g_autoptr(Dictionary) dictionary = g_steal_pointer(&reader->dictionary);

	if (!dictionary || reader->file != first || reader->loaded > fetch->after) {
		dictionary_free(dictionary);
		dictionary = dictionary_new();
		reader->file = first;
		reader->loaded = 0;
	}
	while (reader->loaded <= fetch->after) {
		g_auto(PackedWindow) row = {0};

		if (!advance(file, dictionary, reader->loaded, PART_STACKS | PART_SAMPLES,
			     &(Selection){0}, &row, error))
			return FALSE;
		reader->loaded = row.number;
		if (row.number <= fetch->after || row.number > last)
			continue;
		fetch->found.number = row.number;
		fetch->found.is_newest = row.number == last;
		fetch->found.profile =
			row.samples ? window_to_profile(dictionary, row.samples) : NULL;
		fetch->done = fetch->found.profile != NULL;
		if (!fetch->done)
			return malformed(file, error);
	}
	reader->dictionary = g_steal_pointer(&dictionary);
	return TRUE;
}

gboolean store_next_window(StoreReader *reader, guint64 after, StoreWindow *window, GError **error)
{
	NextWindow fetch = {.reader = reader, .after = after};
	Walk walk = {
		.after = after, .visit = fetch_from_file, .context = &fetch, .done = &fetch.done};

	if (!walk_files(reader, &walk, error))
		return FALSE;
	fetch.found.is_newest &= walk.in_newest;
	if (fetch.done && after)
		fetch.found.skipped = fetch.found.number - after - 1;
	*window = fetch.done ? fetch.found : (StoreWindow){0};
	return TRUE;
}
