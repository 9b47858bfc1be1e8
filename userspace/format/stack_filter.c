#include "format/stack_filter.h"

#include <string.h>

#include "base/error.h"
#include "format/read_limits.h"
#include "format/spelling.h"
#include "profile/rewrite.h"

/* Bounds backtracking, so that a careless expression cannot hold a thread for seconds. */
#define REGEX_LIMIT "(*LIMIT_MATCH=100000)"
#define HIDDEN_STACK "[hidden]"

typedef enum {
	HOLDS_FOCUS = 1,
	HOLDS_IGNORED = 2,
	IS_JUDGED = 4,
} StackVerdict;

struct StackFilter {
	GPtrArray *focus, *ignore; /* GRegexes */
	guint hidden_kinds;	   /* a bit for each FrameKind */
	gboolean hides_inlined;
	char *by;
};

static gboolean add_patterns(GPtrArray *patterns, char **texts, GError **error)
{
	for (; texts && *texts; texts++) {
		g_autofree char *text = g_utf8_make_valid(*texts, -1);
		g_autofree char *limited = g_strconcat(REGEX_LIMIT, text, NULL);
		g_autoptr(GError) cause = NULL;
		g_autoptr(GRegex) plain = g_regex_new(text, 0, 0, &cause);
		GRegex *regex = plain ? g_regex_new(limited, 0, 0, &cause) : NULL;

		if (!regex)
			return error_usage(error, "%s; \\Q at its start takes it literally",
					   cause->message);
		g_ptr_array_add(patterns, regex);
	}
	return TRUE;
}

static gboolean add_hidden(StackFilter *filter, const char *list, GError **error)
{
	g_auto(GStrv) words = g_strsplit(list, ",", -1);

	for (char **word = words; *word; word++) {
		g_strstrip(*word);
		if (!g_ascii_strcasecmp(*word, "inlined"))
			filter->hides_inlined = TRUE;
		else if (!g_ascii_strcasecmp(*word, "kernel"))
			filter->hidden_kinds |= 1U << FRAME_KERNEL;
		else if (!g_ascii_strcasecmp(*word, "native"))
			filter->hidden_kinds |= 1U << FRAME_NATIVE;
		else
			return error_usage(
				error,
				"cannot hide \"%s\"; the choices are kernel, native and inlined",
				*word);
	}
	return TRUE;
}

StackFilter *stack_filter_new(const StackFilterText *text, GError **error)
{
	g_autoptr(StackFilter) filter = g_new0(StackFilter, 1);

	filter->focus = g_ptr_array_new_with_free_func((GDestroyNotify)g_regex_unref);
	filter->ignore = g_ptr_array_new_with_free_func((GDestroyNotify)g_regex_unref);
	if (!add_patterns(filter->focus, text->focus, error) ||
	    !add_patterns(filter->ignore, text->ignore, error))
		return NULL;
	for (char **list = text->hide; list && *list; list++)
		if (!add_hidden(filter, *list, error))
			return NULL;
	if (text->by && *text->by && !g_str_equal(text->by, "function"))
		filter->by = g_utf8_make_valid(text->by, -1);
	return g_steal_pointer(&filter);
}

void stack_filter_free(StackFilter *filter)
{
	if (!filter)
		return;
	g_ptr_array_unref(filter->focus);
	g_ptr_array_unref(filter->ignore);
	g_free(filter->by);
	g_free(filter);
}

const char *stack_filter_by(const StackFilter *filter)
{
	return filter->by;
}

const char *stack_filter_label(const StackFilter *filter)
{
	return g_strcmp0(filter->by, REPORT_BY_LINE) ? filter->by : NULL;
}

/*
 * A match has to begin in the name, so that `wait` does not match all of waitress/server.py. A name
 * that is pasted from a report matches itself, whatever its brackets mean to an expression.
 */
static gboolean matches(const GRegex *regex, const char *name, const char *spelled)
{
	const char *literal = g_regex_get_pattern(regex) + strlen(REGEX_LIMIT);
	g_autoptr(GMatchInfo) match = NULL;
	int start;

	return g_str_equal(literal, name) || g_str_equal(literal, spelled) ||
	       g_regex_match(regex, name, 0, NULL) ||
	       (g_regex_match(regex, spelled, 0, &match) &&
		g_match_info_fetch_pos(match, 0, &start, NULL) && (gsize)start < strlen(name));
}

static gboolean matches_any(const GPtrArray *patterns, const char *name, const char *spelled)
{
	for (guint i = 0; i < patterns->len; i++)
		if (matches(patterns->pdata[i], name, spelled))
			return TRUE;
	return FALSE;
}

static StackVerdict judge_function(const StackFilter *filter, const Profile *profile, FrameId id)
{
	const Frame *frame = profile_frame(profile, id);
	FunctionKey key = function_key(profile, frame);
	g_autofree char *where = spelling_of_place(&(TreeFunction){
		key.name, key.place, .kind = key.kind, .file = profile_string(profile, frame->file),
		.start_line = key.start_line});
	g_autofree char *spelled =
		*where ? g_strconcat(key.name, " (", where, ")", NULL) : g_strdup(key.name);

	return IS_JUDGED | (matches_any(filter->focus, key.name, spelled) ? HOLDS_FOCUS : 0) |
	       (matches_any(filter->ignore, key.name, spelled) ? HOLDS_IGNORED : 0);
}

/* A StackVerdict for each stack. */
static guint8 *judge_stacks(const StackFilter *filter, const Profile *profile)
{
	guint8 *stacks = g_new0(guint8, profile_stack_count(profile));

	if (!filter->focus->len && !filter->ignore->len)
		return stacks;

	g_autofree FrameId *functions = function_frames(profile);
	g_autofree guint8 *verdicts = g_new0(guint8, profile_frame_count(profile));

	for (StackId id = 1; id < profile_stack_count(profile); id++) {
		StackNode node = profile_stack(profile, id);
		FrameId function = functions[node.frame];

		if (!verdicts[function])
			verdicts[function] = judge_function(filter, profile, function);
		stacks[id] = stacks[node.caller] | verdicts[function];
	}
	return stacks;
}

static StackId add_marker(Profile *profile, StackId caller, const char *name)
{
	Frame frame = {.name = profile_add_string(profile, name), .kind = FRAME_MARKER};

	return profile_add_call(profile, caller, profile_add_frame(profile, &frame));
}

/* `roots` remembers the stack for each value. */
static StackId add_root(Profile *target, const Sample *sample, const char *key, GHashTable *roots)
{
	char digits[PROFILE_NUMBER_ROOM];
	/* Selection.keep makes a label of a pid that it drops. */
	const char *kept = profile_label(target, sample->labels, key);
	const char *value = *kept ? kept : profile_sample_label(target, sample, key, digits);
	StackId root = GPOINTER_TO_UINT(g_hash_table_lookup(roots, value));

	if (!root) {
		g_autofree char *name = g_strconcat(key, "=", value, NULL);

		root = add_marker(target, 0, name);
		g_hash_table_insert(roots, g_strdup(value), GUINT_TO_POINTER(root));
	}
	return root;
}

static void keep_shown_frames(const StackFilter *filter, Rewrite *rewrite, const Profile *source)
{
	for (FrameId id = 1; id < profile_frame_count(source); id++) {
		Frame frame = rewrite_copy_frame(rewrite, id);

		if (!(filter->hidden_kinds & 1U << frame.kind) &&
		    !(filter->hides_inlined && frame.flags & FRAME_INLINED))
			rewrite_set_frame(rewrite, id, &frame);
	}
}

gboolean stack_filter_apply(const StackFilter *filter, Profile **profile, GError **error)
{
	const char *label = stack_filter_label(filter);

	if (!filter->focus->len && !filter->ignore->len && !filter->hidden_kinds &&
	    !filter->hides_inlined && !label)
		return TRUE;

	const Profile *source = *profile;
	g_autoptr(Profile) target = profile_new_like(source, profile_mode(source));
	g_autoptr(Rewrite) rewrite = rewrite_new(target, source);
	g_autoptr(GHashTable) roots = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autofree guint8 *verdicts = judge_stacks(filter, source);

	keep_shown_frames(filter, rewrite, source);
	for (guint32 i = 0; i < profile_sample_count(source); i++) {
		const Sample *from = profile_sample(source, i);
		StackVerdict verdict = verdicts[from->stack];

		if (verdict & HOLDS_IGNORED || (filter->focus->len && !(verdict & HOLDS_FOCUS)))
			continue;

		Sample sample = rewrite_sample(rewrite, from);
		StackId root = label ? add_root(target, &sample, label, roots) : 0;

		sample.stack = rewrite_stack(rewrite, root, from->stack);
		if (from->stack && sample.stack == root)
			sample.stack = add_marker(target, root, HIDDEN_STACK);
		profile_add_sample(target, &sample, profile_counters(source, from));
		if (label && !read_limits_check_stack(target, 0, error))
			return FALSE;
	}
	profile_free(*profile);
	*profile = g_steal_pointer(&target);
	return TRUE;
}
