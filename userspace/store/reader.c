#include "store/reader.h"

#include "base/error.h"
#include "store/coverage.h"
#include "store/file.h"
#include "store/folder.h"
#include "store/rows.h"
#include "store/transfer.h"

#define REPEATED_COMMENT \
	"the clock was set back, so part of this range passed twice; both passes are " \
	"included"

#define THINNED_COMMENT \
	"this range has too many stacks for a picture, so a sample of the rarest stands for them " \
	"all; to find a rare function, focus on it or take a shorter range"

struct StoreReader {
	char *directory;
	Rows rows; /* how far store_next_window() has read */
	guint64 file;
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
	rows_clear(&reader->rows);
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

typedef struct {
	StoreExtent extent;
	Profile *names; /* may be NULL */
} StoreSurvey;

/* An agent begins a file when it starts, and keeps its events while it runs: one window tells. */
static void add_events(StoreFile *file, guint64 last, Profile *names)
{
	g_autofree Window *window = g_new(Window, 1);
	g_auto(PackedWindow) row = {0};

	if (store_file_read(file, last - 1, PART_BIT(PART_SAMPLES), &(Selection){0}, &row, NULL) &&
	    window_open(window, &row, store_file_version(file), FALSE))
		for (guint i = 0; i < window->event_count; i++)
			profile_add_event(names, &window->events[i]);
}

static gboolean add_to_survey(void *context, StoreFile *file, guint64 last,
			      G_GNUC_UNUSED GError **error)
{
	StoreSurvey *survey = context;
	StoreExtent *extent = &survey->extent;
	const FileSummary *summary = store_file_summary(file);

	extent->start = extent->first ? MIN(extent->start, summary->earliest) : summary->earliest;
	extent->end = MAX(extent->end, summary->latest);
	extent->newest_end = summary->newest_end;
	extent->first = extent->first ?: summary->first;
	extent->last = last;
	extent->samples += summary->samples;
	if (survey->names)
		add_events(file, last, survey->names);
	return TRUE;
}

gboolean store_survey(StoreReader *reader, StoreExtent *extent, Profile *names, GError **error)
{
	/* Asked first: a writer that is gone by now has nothing more to add. */
	StoreSurvey survey = {{.has_writer = folder_is_claimed(reader->directory)}, names};
	Walk walk = {.visit = add_to_survey, .context = &survey, .detail = FOLDER_SIZES};

	if (!walk_files(reader, &walk, error))
		return FALSE;
	*extent = survey.extent;
	extent->bytes = walk.bytes;
	extent->files = walk.files;
	extent->damaged_files = walk.damaged + walk.set_aside_before;
	return TRUE;
}

gboolean store_extent(StoreReader *reader, StoreExtent *extent, GError **error)
{
	return store_survey(reader, extent, NULL, error);
}

typedef struct {
	StoreQuery query;
	Profile *target;
	StoreVisit visit;
	void *context;
	Tally tally;
	guint files; /* in the range; counted only if stacks may be thinned */
	gboolean is_thinned;
} RangeScan;

static gboolean has_event(const Window *window, const char *name)
{
	for (guint i = 0; i < window->event_count; i++)
		if (g_str_equal(window->events[i].name, name))
			return TRUE;
	return FALSE;
}

/* Times cost most. They are needed only where the range or a step ends inside the window. */
static gboolean needs_times(const StoreQuery *query, guint parts, const PackedWindow *row)
{
	const Selection *range = &query->selection;

	return parts & PART_BIT(PART_TIMES) || !selection_holds(range, row->earliest) ||
	       !selection_holds(range, row->latest) ||
	       (query->step && (row->earliest - range->from) / query->step !=
				       (row->latest - range->from) / query->step);
}

/* FALSE means damage. */
static gboolean search_window(RangeScan *search, Transfer *transfer, StoreFile *file,
			      PackedWindow *row, Window *window)
{
	const StoreQuery *query = &search->query;
	gboolean timed = needs_times(query, transfer_parts(transfer), row);

	if (timed && !row->parts[PART_TIMES] &&
	    !store_file_read(file, row->number - 1, PART_BIT(PART_TIMES), &query->selection, row,
			     NULL))
		return FALSE;
	if (!window_open(window, row, store_file_version(file), timed))
		return FALSE;
	if (query->event && !has_event(window, query->event))
		return TRUE;
	if (!transfer_window(transfer, window, &search->tally.found.samples))
		return FALSE;
	tally_add(&search->tally, window);
	return TRUE;
}

static void report_damage(RangeScan *search, const Rows *rows)
{
	g_autofree char *comment = g_strdup_printf("%s: %u window(s) of it are left out",
						   rows->damage->message, rows->damaged);

	profile_add_comment(search->target, comment);
	search->tally.found.damaged_windows += rows->damaged;
}

static gboolean touches(const RangeScan *search, const FileSummary *summary)
{
	return summary->latest >= search->tally.from && summary->earliest < search->tally.to;
}

static gboolean count_file(void *context, StoreFile *file, G_GNUC_UNUSED guint64 last,
			   G_GNUC_UNUSED GError **error)
{
	RangeScan *search = context;

	search->files += touches(search, store_file_summary(file));
	return TRUE;
}

static gboolean search_file(void *context, StoreFile *file, guint64 last, GError **error)
{
	RangeScan *search = context;
	const Selection *selection = &search->query.selection;
	const FileSummary *summary = store_file_summary(file);

	if (!touches(search, summary))
		return TRUE;
	if (summary->latest >= search->tally.to)
		last = MIN(last, store_file_last_in(file, selection));

	g_auto(Rows) rows = rows_of(file);
	g_autoptr(Transfer) transfer = transfer_new(rows.dictionary, &search->query, search->target,
						    search->visit, search->context);
	g_autofree Window *window = g_new(Window, 1);

	while (rows.after < last) {
		g_auto(PackedWindow) row = {0};

		if (search->query.cancel && g_atomic_int_get(search->query.cancel))
			return error_failed(error, "the query was cancelled");
		if (!rows_next(&rows, file, transfer_parts(transfer), selection, &row, error)) {
			search->is_thinned |= transfer_finish(transfer, search->files);
			return FALSE;
		}
		if (row.parts[PART_SAMPLES] && row.number <= last &&
		    !search_window(search, transfer, file, &row, window))
			rows_note_malformed(&rows, file);
	}
	search->is_thinned |= transfer_finish(transfer, search->files);
	if (rows.damaged)
		report_damage(search, &rows);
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
	search->tally.recorded = search->query.recorded;

	Walk count = walk;

	count.visit = count_file;

	gboolean done = (!search->query.max_stacks || walk_files(reader, &count, error)) &&
			walk_files(reader, &walk, error);

	tally_finish(&search->tally);
	tally_clear(&search->tally);
	if (!done)
		return FALSE;
	search->tally.found.damaged_files = count.damaged + walk.damaged;
	profile_set_span(search->target, (ProfileSpan){found->start, found->end - found->start});
	if (found->repeated)
		profile_add_comment(search->target, REPEATED_COMMENT);
	if (search->is_thinned)
		profile_add_comment(search->target, THINNED_COMMENT);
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

static Profile *window_to_profile(Dictionary *dictionary, const PackedWindow *row)
{
	g_autoptr(Profile) profile = profile_new(PROFILE_TIMED);
	g_autofree Window *window = g_new(Window, 1);
	const StoreQuery all = {0};
	g_autoptr(Transfer) transfer = transfer_new(dictionary, &all, profile, NULL, NULL);
	guint64 count = 0;

	if (!window_open(window, row, dictionary->version, TRUE) ||
	    !transfer_window(transfer, window, &count))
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
	Rows *rows = &reader->rows;
	guint64 first = store_file_summary(file)->first;

	if (last <= fetch->after)
		return TRUE;

	if (!rows->dictionary || reader->file != first || rows->after > fetch->after) {
		rows_clear(rows);
		*rows = rows_of(file);
		reader->file = first;
	}
	while (!fetch->done && rows->after < last) {
		g_auto(PackedWindow) row = {0};

		if (!rows_next(rows, file, PARTS_ALL, &(Selection){0}, &row, error)) {
			rows_clear(rows);
			return FALSE;
		}
		if (!row.parts[PART_SAMPLES] || row.number <= fetch->after || row.number > last)
			continue;
		fetch->found.number = row.number;
		fetch->found.is_newest = row.number == last;
		fetch->found.profile = window_to_profile(rows->dictionary, &row);
		fetch->done = fetch->found.profile != NULL;
	}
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
