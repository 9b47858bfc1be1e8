#include "format/counterparts.h"

#include <string.h>

#include "base/order.h"

/* A side's functions of one name and place, in order of line. */
typedef struct {
	Counterpart *first;
	guint count;
	gboolean is_paired;
} Namesakes;

/* What two places must share to be taken for one, from the strictest test to the loosest. */
typedef enum {
	SAME_PATH,
	SAME_FOLDER_AND_FILE,
	SAME_FILE,
	SAME_BUT_FOR_VERSION,
	SAME_SOURCE,
	ONLY_ONE_LEFT,
	LIKENESS_COUNT
} PlaceLikeness;

char *name_without_version(const char *name)
{
	g_auto(GStrv) words = g_strsplit_set(name, "-_. ", -1);
	GString *out = g_string_new(NULL);

	for (char **word = words; *word; word++) {
		gsize letters = strcspn(*word, G_CSET_DIGITS);

		if (word == words || !(*word)[letters])
			g_string_append_len(out, *word, (gssize)letters);
	}
	return g_string_free(out, FALSE);
}

static int compare_names(const Counterpart *a, const Counterpart *b)
{
	return (a->key.name == b->key.name ? 0 : strcmp(a->key.name, b->key.name))
		       ?: ORDER(a->key.kind == FRAME_KERNEL, b->key.kind == FRAME_KERNEL);
}

static int compare_places(const Counterpart *a, const Counterpart *b)
{
	return ORDER(a->side, b->side)
		       ?: strcmp(a->key.place, b->key.place) ?: strcmp(a->key.unit, b->key.unit);
}

static int compare_functions(const void *left, const void *right)
{
	const Counterpart *a = left, *b = right;

	return compare_names(a, b)
		       ?: compare_places(a, b) ?: ORDER(a->key.start_line, b->key.start_line);
}

static void join(Counterpart *function, Counterpart *leader)
{
	leader = leader->leader ?: leader;
	if (function != leader)
		function->leader = leader;
}

/* Whether an edit moved them all: by the same number of lines, or each to a line that was none's.
 */
static gboolean have_moved(const Namesakes *new, const Namesakes *old)
{
	gboolean is_even = TRUE, shares_line = FALSE;

	if (new->count != old->count ||
	    (*new->first->build_id &&g_str_equal(new->first->build_id, old->first->build_id)))
		return FALSE;
	for (guint i = 0, j = 0; i < new->count; i++) {
		guint32 line = new->first[i].key.start_line;

		while (j + 1 < old->count && old->first[j].key.start_line < line)
			j++;
		shares_line |= old->first[j].key.start_line == line;
		is_even &= line - old->first[i].key.start_line ==
			   new->first->key.start_line - old->first->key.start_line;
	}
	return is_even || !shares_line;
}

static gboolean has_lines(const Namesakes *namesakes)
{
	return namesakes->first[namesakes->count - 1].key.start_line != 0;
}

static gboolean is_same(const Counterpart *a, const Counterpart *b)
{
	return !compare_places(a, b) && a->key.start_line == b->key.start_line &&
	       g_str_equal(a->full_name, b->full_name);
}

static gboolean is_one(const Namesakes *namesakes)
{
	for (guint i = 1; i < namesakes->count; i++)
		if (!is_same(namesakes->first, &namesakes->first[i]))
			return FALSE;
	return TRUE;
}

/* What one side cannot tell apart is compared as one, under that side's name. */
static void join_all(const Namesakes *new, const Namesakes *old)
{
	Counterpart *leader = is_one(new) ? new->first : is_one(old) ? old->first : NULL;

	for (guint i = 0; leader && i < new->count; i++)
		join(&new->first[i], leader);
	for (guint i = 0; leader && i < old->count; i++)
		join(&old->first[i], leader);
}

static void pair(Namesakes *new, Namesakes *old)
{
	gboolean in_order = have_moved(new, old);

	new->is_paired = old->is_paired = TRUE;
	if (!has_lines(new) || !has_lines(old)) {
		join_all(new, old);
		return;
	}
	for (guint i = 0, j = 0; i < old->count; i++) {
		guint32 line = old->first[i].key.start_line;

		while (j + 1 < new->count &&new->first[j].key.start_line < line)
			j++;
		if (in_order || new->first[j].key.start_line == line)
			join(&old->first[i], &new->first[in_order ? i : j]);
	}
}

static char *likeness_key(const FunctionKey *key, PlaceLikeness likeness)
{
	switch (likeness) {
	case SAME_PATH:
		return g_strconcat(key->place, "\n", key->unit, NULL);
	case SAME_FOLDER_AND_FILE:
		return g_strconcat(path_with_folder(key->place), "\n", path_name(key->unit), NULL);
	case SAME_FILE:
		return g_strdup(path_name(key->place));
	case SAME_BUT_FOR_VERSION:
		return name_without_version(path_name(key->place));
	case SAME_SOURCE:
		return g_strdup(path_name(key->unit));
	default:
		return g_strdup("");
	}
}

/*
 * Two modules can each have a `run`, and only one of them be seen on each side. So a source file is
 * not taken for another while it is still there; nor for one of another name, on the strength of a
 * single function. `places` counts each side's functions by place.
 */
static gboolean may_pair(const FunctionKey *new, const FunctionKey *old, PlaceLikeness likeness,
			 GHashTable *const *places)
{
	if (likeness <= SAME_FOLDER_AND_FILE || !*new->place || !*old->place ||
	    !frame_kind_is_language(new->kind))
		return TRUE;
	if (g_hash_table_contains(places[SIDE_NEW], old->place) ||
	    g_hash_table_contains(places[SIDE_OLD], new->place))
		return FALSE;
	return likeness <= SAME_BUT_FOR_VERSION ||
	       (GPOINTER_TO_UINT(g_hash_table_lookup(places[SIDE_NEW], new->place)) > 1 &&
		GPOINTER_TO_UINT(g_hash_table_lookup(places[SIDE_OLD], old->place)) > 1);
}

typedef struct {
	Namesakes *last[SIDE_COUNT];
	guint count[SIDE_COUNT];
} AlikePlaces;

/* Pairs the places that are alike, where there is just one such on each side. */
static void pair_alike(GArray *groups, PlaceLikeness likeness, GHashTable *const *places)
{
	g_autoptr(GHashTable) by_key =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	GHashTableIter iter;
	AlikePlaces *alike;

	for (guint i = 0; i < groups->len; i++) {
		Namesakes *group = &g_array_index(groups, Namesakes, i);
		g_autofree char *key =
			group->is_paired ? NULL : likeness_key(&group->first->key, likeness);

		if (!key)
			continue;
		alike = g_hash_table_lookup(by_key, key);
		if (!alike)
			g_hash_table_insert(by_key, g_steal_pointer(&key),
					    alike = g_new0(AlikePlaces, 1));
		alike->last[group->first->side] = group;
		alike->count[group->first->side]++;
	}
	g_hash_table_iter_init(&iter, by_key);
	while (g_hash_table_iter_next(&iter, NULL, (void **)&alike))
		if (alike->count[SIDE_NEW] == 1 && alike->count[SIDE_OLD] == 1 &&
		    may_pair(&alike->last[SIDE_NEW]->first->key, &alike->last[SIDE_OLD]->first->key,
			     likeness, places))
			pair(alike->last[SIDE_NEW], alike->last[SIDE_OLD]);
}

/* All the functions of one name. */
static void match_name(Counterpart *functions, guint count, GHashTable *const *places)
{
	g_autoptr(GArray) groups = g_array_new(FALSE, FALSE, sizeof(Namesakes));
	gboolean has_place[SIDE_COUNT] = {FALSE};
	guint new_count = 0;

	if (functions->side == functions[count - 1].side)
		return;
	for (guint i = 0; i < count; i++) {
		if (!i || compare_places(&functions[i - 1], &functions[i]))
			g_array_append_vals(groups, &(Namesakes){.first = &functions[i]}, 1);
		else if (is_same(&functions[i - 1], &functions[i]))
			join(&functions[i], &functions[i - 1]); /* `f` and `f_[j]`, when folded */
		g_array_index(groups, Namesakes, groups->len - 1).count++;
		new_count += functions[i].side == SIDE_NEW;
		has_place[functions[i].side] |= *functions[i].key.place != '\0';
	}
	if (!has_place[SIDE_NEW] || !has_place[SIDE_OLD]) {
		join_all(&(Namesakes){functions, .count = new_count},
			 &(Namesakes){functions + new_count, .count = count - new_count});
		return;
	}
	if (groups->len == 2 && g_str_equal(functions->key.place, functions[count - 1].key.place))
		pair(&g_array_index(groups, Namesakes, 0), &g_array_index(groups, Namesakes, 1));
	else
		for (PlaceLikeness likeness = 0; likeness < LIKENESS_COUNT; likeness++)
			pair_alike(groups, likeness, places);
}

void counterparts_match(GArray *functions)
{
	g_autoptr(GHashTable) new_places = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GHashTable) old_places = g_hash_table_new(g_str_hash, g_str_equal);
	GHashTable *const places[SIDE_COUNT] = {new_places, old_places};
	Counterpart *all = (Counterpart *)functions->data;

	g_array_sort(functions, compare_functions);
	for (guint i = 0; i < functions->len; i++) {
		char *place = (char *)all[i].key.place;
		guint seen = GPOINTER_TO_UINT(g_hash_table_lookup(places[all[i].side], place));

		g_hash_table_insert(places[all[i].side], place, GUINT_TO_POINTER(seen + 1));
	}
	for (guint first = 0, end = 0; first < functions->len; first = end) {
		while (end < functions->len && !compare_names(&all[first], &all[end]))
			end++;
		match_name(all + first, end - first, places);
	}
	for (guint i = 0; i < functions->len; i++)
		while (all[i].leader && all[i].leader->leader)
			all[i].leader = all[i].leader->leader;
}
