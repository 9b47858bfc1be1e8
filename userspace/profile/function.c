#include "profile/function.h"

#include <stdlib.h>
#include <string.h>

#include "base/interner.h"

/* Each of a name's variants is compared with all the others, so there is a limit. */
#define MAX_VARIANTS 64

/* The frames that agree in all but their line, address and flags. */
typedef struct {
	StringId name, place;
	guint32 kind, start_line;
	StringId file, unused;
	FrameId frame; /* the first of them; not part of the key */
	guint32 number;
} FunctionVariant;

const char *path_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

const char *path_with_folder(const char *path)
{
	const char *name = path_name(path);
	const char *slash = name > path ? memrchr(path, '/', name - 1 - path) : NULL;

	return slash ? slash + 1 : path;
}

static StringId place_of(const Frame *frame)
{
	return frame_kind_is_language(frame->kind) || !frame->module ? frame->file : frame->module;
}

/* Other files, such as headers and grammars, can hold a part of any function's body. */
static gboolean is_translation_unit(const char *path)
{
	static const char *const extensions[] = {".c", ".cc", ".cpp", ".cxx", ".C", NULL};
	const char *dot = strrchr(path, '.');

	return dot && g_strv_contains(extensions, dot);
}

FunctionKey function_key(const Profile *profile, const Frame *frame)
{
	const char *file = profile_string(profile, frame->file);
	gboolean has_unit = place_of(frame) != frame->file && is_translation_unit(file);

	return (FunctionKey){
		profile_string(profile, frame->name), profile_string(profile, place_of(frame)),
		has_unit ? path_with_folder(file) : "", frame->start_line, frame->kind};
}

static int compare_variants(const void *a, const void *b)
{
	return memcmp(a, b, G_STRUCT_OFFSET(FunctionVariant, frame));
}

static gboolean are_namesakes(const FunctionVariant *a, const FunctionVariant *b)
{
	return a->name == b->name && a->place == b->place && a->kind == b->kind;
}

/* Whether `fuller` agrees with all that is known of `key`. */
static gboolean could_be(const FunctionKey *key, const FunctionKey *fuller)
{
	return (!key->start_line || key->start_line == fuller->start_line) &&
	       (!*key->unit || g_str_equal(key->unit, fuller->unit));
}

/* The first of the fullest keys that keys[index] could be, unless it could be several. */
static guint complete(const FunctionKey *keys, guint count, guint index)
{
	guint best = index, first = 0;

	for (guint i = 0; i < count; i++)
		if (could_be(&keys[best], &keys[i]))
			best = i;
	for (guint i = 0; i < count; i++)
		if (could_be(&keys[index], &keys[i]) && !could_be(&keys[i], &keys[best]))
			best = index;
	while (!could_be(&keys[best], &keys[first]) || !could_be(&keys[first], &keys[best]))
		first++;
	return first;
}

static void join_namesakes(const Profile *profile, const FunctionVariant *variants, guint count,
			   FrameId *chosen)
{
	FunctionKey keys[MAX_VARIANTS];
	gboolean is_joined = count > 1 && count <= MAX_VARIANTS;

	for (guint i = 0; is_joined && i < count; i++)
		keys[i] = function_key(profile, profile_frame(profile, variants[i].frame));
	for (guint i = 0; i < count; i++)
		chosen[variants[i].number] =
			variants[is_joined ? complete(keys, count, i) : i].frame;
}

FrameId *function_frames(const Profile *profile)
{
	guint32 *frames = g_new(guint32, profile_frame_count(profile));
	Interner seen;

	interner_init(&seen, sizeof(FunctionVariant), G_STRUCT_OFFSET(FunctionVariant, frame));
	for (FrameId id = 0; id < profile_frame_count(profile); id++) {
		const Frame *frame = profile_frame(profile, id);

		frames[id] =
			interner_add(&seen, &(FunctionVariant){frame->name, place_of(frame),
							       frame->kind, frame->start_line,
							       frame->file, 0, id, seen.length});
	}

	FunctionVariant *variants = interner_at(&seen, 0);
	g_autofree FrameId *chosen = g_new0(FrameId, seen.length);

	qsort(variants, seen.length, sizeof(*variants), compare_variants);
	for (guint32 first = 0, end = 0; first < seen.length; first = end) {
		while (end < seen.length && are_namesakes(&variants[first], &variants[end]))
			end++;
		join_namesakes(profile, variants + first, end - first, chosen);
	}
	for (FrameId id = 0; id < profile_frame_count(profile); id++)
		frames[id] = chosen[frames[id]];
	interner_clear(&seen);
	return frames;
}
