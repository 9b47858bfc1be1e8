#include "format/line_up.h"

#include <string.h>

#include "format/name_stems.h"
#include "format/spelling.h"
#include "profile/rewrite.h"

typedef struct {
	const Profile *profile;
	FrameId *functions;	   /* by frame */
	const Counterpart **known; /* by the frame that stands for a function */
	GHashTable *processes;	   /* name -> a gint64 for how much it has of the first event */
	const char *busiest;
	/* A folded line starts with a frame where other profiles have a process. */
	gboolean is_folded;
	FrameId only_root; /* or 0 */
} LinedSide;

typedef struct {
	LinedSide sides[SIDE_COUNT];
	GArray *counterparts;
	GStringChunk *texts;
	GHashTable *renamed; /* the old side's processes, to the new side's */
} LineUp;

static void add_functions(LineUp *line_up, DiffSide which)
{
	LinedSide *side = &line_up->sides[which];

	for (FrameId id = 1; id < profile_frame_count(side->profile); id++) {
		const Frame *frame = profile_frame(side->profile, id);

		if (side->functions[id] != id)
			continue;

		Counterpart function = {function_key(side->profile, frame),
					profile_string(side->profile, frame->build_id), which,
					.frame = id};

		if (!*function.key.place)
			spelling_parse_folded(&function.key, line_up->texts);
		g_array_append_val(line_up->counterparts, function);
	}
}

static void find_only_root(LinedSide *side)
{
	guint roots = 0;

	for (StackId id = 1; id < profile_stack_count(side->profile); id++) {
		StackNode node = profile_stack(side->profile, id);

		if (!node.caller)
			side->only_root = roots++ ? 0 : node.frame;
	}
	if (profile_stack_count(side->profile) <= 2)
		side->only_root = 0;
}

static void survey(LinedSide *side, const Profile *profile)
{
	g_autofree double *weights = g_new0(double, profile_labels_count(profile));
	double most = -1;

	side->profile = profile;
	side->functions = function_frames(profile);
	side->known = g_new0(const Counterpart *, profile_frame_count(profile));
	side->processes = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
	for (guint32 i = 0; i < profile_sample_count(profile); i++)
		weights[profile_sample(profile, i)->labels] +=
			MAX(profile_sample(profile, i)->count, 1);
	for (LabelsId id = 1; id < profile_labels_count(profile); id++) {
		const char *name = profile_label(profile, id, LABEL_PROCESS);
		double *sum = g_hash_table_lookup(side->processes, name);

		if (!*name || !weights[id])
			continue;
		if (!sum)
			g_hash_table_insert(side->processes, (char *)name, sum = g_new0(double, 1));
		*sum += weights[id];
		if (*sum > most) {
			most = *sum;
			side->busiest = name;
		}
	}
	side->is_folded = !side->busiest;
	for (FrameId id = 1; id < profile_frame_count(profile); id++)
		side->is_folded &= !*function_key(profile, profile_frame(profile, id)).place;
	if (side->is_folded)
		find_only_root(side);
}

static const char *frame_name(const LinedSide *side, FrameId id)
{
	return profile_string(side->profile, profile_frame(side->profile, id)->name);
}

static gboolean has_function(const LinedSide *side, const char *name)
{
	for (FrameId id = 1; id < profile_frame_count(side->profile); id++)
		if (g_str_equal(frame_name(side, id), name))
			return TRUE;
	return FALSE;
}

/* The processes that the other side lacks, by their names without a version. "" if two share one.
 */
static GHashTable *list_unmatched(const LinedSide *side, const LinedSide *other)
{
	GHashTable *unmatched = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	GHashTableIter iter;
	char *name;

	g_hash_table_iter_init(&iter, side->processes);
	while (g_hash_table_iter_next(&iter, (void **)&name, NULL)) {
		if (g_hash_table_contains(other->processes, name))
			continue;

		char *stem = name_without_version(name);

		g_hash_table_insert(unmatched, stem,
				    g_hash_table_contains(unmatched, stem) ? "" : name);
	}
	return unmatched;
}

static void match_processes(LineUp *line_up)
{
	const LinedSide *new = &line_up->sides[SIDE_NEW], *old = &line_up->sides[SIDE_OLD];
	g_autoptr(GHashTable) came = list_unmatched(new, old), went = list_unmatched(old, new);
	GHashTableIter iter;
	char *stem, *name;

	g_hash_table_iter_init(&iter, went);
	while (g_hash_table_iter_next(&iter, (void **)&stem, (void **)&name)) {
		char *successor = g_hash_table_lookup(came, stem);

		if (*name && successor && *successor)
			g_hash_table_insert(line_up->renamed, name, successor);
	}
	/* Two runs of one command, whatever its builds are called. */
	if (g_hash_table_size(came) == 1 && g_hash_table_size(went) == 1 &&
	    !g_hash_table_contains(old->processes, new->busiest) &&
	    !g_hash_table_contains(new->processes, old->busiest))
		g_hash_table_insert(line_up->renamed, (char *)old->busiest, (char *)new->busiest);
}

/* Makes processes of a folded file's first fields, where the other side shows that they are. */
static void lift_roots(LinedSide *side, const LinedSide *other)
{
	const char *root = frame_name(side, side->only_root);
	gboolean is_lone_process = side->only_root && !has_function(other, root) &&
				   (other->busiest || other->only_root);

	for (StackId id = 1; side->is_folded && id < profile_stack_count(side->profile); id++) {
		StackNode node = profile_stack(side->profile, id);
		const char *name = frame_name(side, node.frame);

		if (node.caller ||
		    (!is_lone_process && !g_hash_table_contains(other->processes, name)))
			continue;
		g_hash_table_insert(side->processes, (char *)name, NULL);
		side->busiest = name;
	}
}

static void follow_leader(const LineUp *line_up, Profile *target, const Counterpart *function,
			  Frame *frame)
{
	const Counterpart *leader = function->leader ?: function;
	const LinedSide *side = &line_up->sides[leader->side];
	const Frame *model = profile_frame(side->profile, leader->frame);
	const Profile *source = line_up->sides[function->side].profile;

	if (!frame->file || frame_kind_is_language(model->kind) || !model->module ||
	    g_str_equal(profile_string(target, frame->file),
			profile_string(source, profile_frame(source, function->frame)->file)))
		frame->file =
			profile_add_string(target, profile_string(side->profile, model->file));
	/* Lines count from the function's first, so that they move with it. */
	if (frame->start_line && model->start_line && frame->line >= frame->start_line)
		frame->line += model->start_line - frame->start_line;
	frame->start_line = model->start_line;
	if (!function->leader)
		return;
	frame->name = profile_add_string(target, frame_name(side, leader->frame));
	frame->module = profile_add_string(target, profile_string(side->profile, model->module));
	frame->build_id = profile_add_string(target, leader->build_id);
	if (!g_str_equal(leader->build_id, function->build_id))
		frame->address = 0;
}

static void rewrite_frames(const LineUp *line_up, const LinedSide *side, Profile *target,
			   Rewrite *rewrite)
{
	for (FrameId id = 1; id < profile_frame_count(side->profile); id++) {
		const Counterpart *function = side->known[side->functions[id]];
		Frame frame = rewrite_copy_frame(rewrite, id);
		guint kind = function ? (function->leader ?: function)->key.kind : frame.kind;

		if (function)
			follow_leader(line_up, target, function, &frame);
		if (frame.kind == FRAME_JIT && kind != FRAME_JIT)
			frame.flags |= FRAME_COMPILED;
		frame.kind = kind;
		rewrite_set_frame(rewrite, id, &frame);
	}
}

/* For each stack, the name of the process that its first frame stands for, or NULL. */
static const char **find_lifted(const LinedSide *side)
{
	const char **lifted = g_new0(const char *, profile_stack_count(side->profile));

	for (StackId id = 1; side->is_folded && id < profile_stack_count(side->profile); id++) {
		StackNode node = profile_stack(side->profile, id);
		const char *name = frame_name(side, node.frame);

		if (node.caller)
			lifted[id] = lifted[node.caller];
		else if (g_hash_table_contains(side->processes, name))
			lifted[id] = name;
	}
	return lifted;
}

static Profile *rewrite_side(const LineUp *line_up, DiffSide which)
{
	const LinedSide *side = &line_up->sides[which];
	Profile *target = profile_new_like(side->profile, profile_mode(side->profile));
	g_autoptr(Rewrite) rewrite = rewrite_new(target, side->profile);
	g_autofree const char **lifted = find_lifted(side);

	rewrite_frames(line_up, side, target, rewrite);
	for (StackId id = 1; id < profile_stack_count(side->profile); id++)
		if (lifted[id] && !profile_stack(side->profile, id).caller)
			rewrite_drop_root(rewrite, id);
	for (guint32 i = 0; i < profile_sample_count(side->profile); i++) {
		const Sample *from = profile_sample(side->profile, i);
		Sample sample = rewrite_sample(rewrite, from);
		const char *process =
			lifted[from->stack] ?: profile_label(target, sample.labels, LABEL_PROCESS);
		const char *renamed =
			which == SIDE_OLD ? g_hash_table_lookup(line_up->renamed, process) : NULL;

		if (renamed || lifted[from->stack])
			sample.labels = profile_add_label(target, sample.labels, LABEL_PROCESS,
							  renamed ?: process);
		sample.stack = rewrite_stack(rewrite, 0, from->stack);
		profile_add_sample(target, &sample, profile_counters(side->profile, from));
	}
	return target;
}

void profiles_line_up(Profile **profile, Profile **base)
{
	g_autoptr(GArray) functions = g_array_new(FALSE, FALSE, sizeof(Counterpart));
	g_autoptr(GStringChunk) texts = g_string_chunk_new(4096);
	g_autoptr(GHashTable) renamed = g_hash_table_new(g_str_hash, g_str_equal);
	LineUp line_up = {.counterparts = functions, .texts = texts, .renamed = renamed};
	Profile **profiles[SIDE_COUNT] = {profile, base}, *lined[SIDE_COUNT];

	for (DiffSide side = 0; side < SIDE_COUNT; side++) {
		survey(&line_up.sides[side], *profiles[side]);
		add_functions(&line_up, side);
	}
	name_stems_apply(functions, texts);
	counterparts_match(functions);
	for (guint i = 0; i < functions->len; i++) {
		Counterpart *function = &g_array_index(functions, Counterpart, i);

		line_up.sides[function->side].known[function->frame] = function;
		/* A folded file knows of a compiled frame only that it was compiled. */
		if (function->leader && function->leader->key.kind == FRAME_JIT)
			function->leader->key.kind = function->key.kind;
	}
	lift_roots(&line_up.sides[SIDE_NEW], &line_up.sides[SIDE_OLD]);
	lift_roots(&line_up.sides[SIDE_OLD], &line_up.sides[SIDE_NEW]);
	match_processes(&line_up);
	for (DiffSide side = 0; side < SIDE_COUNT; side++)
		lined[side] = rewrite_side(&line_up, side);
	for (DiffSide side = 0; side < SIDE_COUNT; side++) {
		g_free(line_up.sides[side].functions);
		g_free(line_up.sides[side].known);
		g_hash_table_unref(line_up.sides[side].processes);
		profile_free(*profiles[side]);
		*profiles[side] = lined[side];
	}
}
