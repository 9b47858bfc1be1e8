#include "cli/unnamed.h"

#include "base/order.h"
#include "cli/cli.h"
#include "format/escape.h"
#include "profile/function.h"

#define MIN_SAMPLES 20
#define MIN_PERCENT 20
#define MIN_PERCENT_OF_FILE 5
#define FILES_SHOWN 3

typedef struct {
	StringId module, build_id;
	guint64 samples;
} UnnamedFile;

/* Such a function is called `FILE+0xADDRESS`. */
static gboolean is_unnamed(const Profile *profile, const Frame *frame)
{
	const char *path = profile_string(profile, frame->module);
	const char *name = profile_string(profile, frame->name);

	return *path == '/' && g_str_has_prefix(name, path_name(path)) &&
	       g_str_has_prefix(name + strlen(path_name(path)), "+0x");
}

/* A runtime's own functions are not what a script's author is after. */
static const Frame *unnamed_leaf(const Profile *profile, StackId stack)
{
	const Frame *leaf = NULL;

	for (; stack; stack = profile_stack(profile, stack).caller) {
		const Frame *frame = profile_frame(profile, profile_stack(profile, stack).frame);

		if (!leaf && frame->kind == FRAME_KERNEL)
			continue;
		if (leaf ? frame_kind_is_language(frame->kind) : !is_unnamed(profile, frame))
			return NULL;
		leaf = leaf ?: frame;
		if (!(leaf->flags & FRAME_RUNTIME))
			break;
	}
	return leaf;
}

static int compare_files(const void *a, const void *b)
{
	const UnnamedFile *left = a, *right = b;

	return ORDER(right->samples, left->samples) ?: ORDER(left->module, right->module);
}

static gboolean is_packaged(const char *path)
{
	return g_regex_match_simple("^/(usr/)?(s?bin|lib(32|64|exec)?)/", path, 0, 0);
}

static void advise(const Profile *profile, const UnnamedFile *file, guint64 total)
{
	const char *path = profile_string(profile, file->module);
	const char *id = profile_string(profile, file->build_id);
	const char *servers = g_getenv("DEBUGINFOD_URLS");
	g_autoptr(GString) text = g_string_new("");

	escape_plain(text, path);
	/* A file that could not be read has no build id either, and its cause has been given. */
	if (*id && is_packaged(path))
		g_string_append_printf(
			text,
			": install the -dbgsym, -dbg or -debuginfo package that goes with it%s",
			servers && *servers
				? ""
				: ", or set DEBUGINFOD_URLS to your distribution's debuginfod server");
	else if (*id)
		g_string_append_printf(
			text,
			": do not strip it, or put its debug file at /usr/lib/debug/.build-id/%.2s/%s.debug",
			id, id + MIN(strlen(id), 2));
	cli_say("%.0f%% of the samples are in unnamed functions of %s",
		100.0 * (double)file->samples / (double)total, text->str);
}

void unnamed_advise(const Profile *profile)
{
	g_autofree guint64 *samples = g_new0(guint64, profile_stack_count(profile));
	g_autofree UnnamedFile *files = g_new0(UnnamedFile, profile_string_count(profile));
	guint64 total = 0, unnamed = 0;

	for (guint32 i = 0; i < profile_sample_count(profile); i++)
		samples[profile_sample(profile, i)->stack] += profile_sample(profile, i)->count;
	for (StackId stack = 0; stack < profile_stack_count(profile); stack++) {
		const Frame *leaf = samples[stack] ? unnamed_leaf(profile, stack) : NULL;

		total += samples[stack];
		if (!leaf)
			continue;
		files[leaf->module].module = leaf->module;
		files[leaf->module].build_id = leaf->build_id ?: files[leaf->module].build_id;
		files[leaf->module].samples += samples[stack];
		unnamed += samples[stack];
	}
	if (unnamed < MIN_SAMPLES || unnamed * 100 < total * MIN_PERCENT)
		return;
	qsort(files, profile_string_count(profile), sizeof(*files), compare_files);
	for (guint i = 0; i < MIN(FILES_SHOWN, profile_string_count(profile)); i++)
		if (files[i].samples * 100 >= total * MIN_PERCENT_OF_FILE)
			advise(profile, &files[i], total);
}
