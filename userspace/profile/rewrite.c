#include "profile/rewrite.h"

#include "base/interner.h"

typedef struct {
	StackId root, source;
	StackId target;
	gboolean is_known;
} RewrittenStack;

struct Rewrite {
	Profile *target;
	const Profile *source;
	Merge *merge;
	FrameId *frames;
	Interner stacks;
	GArray *path; /* numbers in `stacks`, on their way to being known */
};

Profile *profile_new_like(const Profile *source, ProfileMode mode)
{
	Profile *profile = profile_new(mode);

	profile_set_span(profile, profile_span(source));
	profile_set_bound(profile, profile_bound(source));
	for (const char *const *comment = profile_comments(source); *comment; comment++)
		profile_add_comment(profile, *comment);
	for (guint32 i = 0; i < profile_event_count(source); i++)
		profile_add_event(profile, profile_event(source, i));
	return profile;
}

Rewrite *rewrite_new(Profile *target, const Profile *source)
{
	Rewrite *rewrite = g_new0(Rewrite, 1);

	rewrite->target = target;
	rewrite->source = source;
	rewrite->merge = merge_new(target, source, &(Selection){.drop = MERGE_DROP_STACKS});
	rewrite->frames = g_new0(FrameId, profile_frame_count(source));
	rewrite->path = g_array_new(FALSE, FALSE, sizeof(guint32));
	interner_init(&rewrite->stacks, sizeof(RewrittenStack),
		      G_STRUCT_OFFSET(RewrittenStack, target));
	return rewrite;
}

void rewrite_free(Rewrite *rewrite)
{
	if (!rewrite)
		return;
	merge_free(rewrite->merge);
	g_free(rewrite->frames);
	g_array_unref(rewrite->path);
	interner_clear(&rewrite->stacks);
	g_free(rewrite);
}

static void copy_string(Rewrite *rewrite, StringId *id)
{
	*id = merge_string(rewrite->merge, *id);
}

Frame rewrite_copy_frame(Rewrite *rewrite, FrameId id)
{
	Frame frame = *profile_frame(rewrite->source, id);

	copy_string(rewrite, &frame.name);
	copy_string(rewrite, &frame.file);
	copy_string(rewrite, &frame.module);
	copy_string(rewrite, &frame.build_id);
	return frame;
}

void rewrite_set_frame(Rewrite *rewrite, FrameId id, const Frame *frame)
{
	rewrite->frames[id] = profile_add_frame(rewrite->target, frame);
}

void rewrite_drop_root(Rewrite *rewrite, StackId id)
{
	interner_add(&rewrite->stacks, &(RewrittenStack){.source = id, .is_known = TRUE});
}

StackId rewrite_stack(Rewrite *rewrite, StackId root, StackId stack)
{
	StackId result = root;

	for (; stack; stack = profile_stack(rewrite->source, stack).caller) {
		guint32 number = interner_add(&rewrite->stacks,
					      &(RewrittenStack){.root = root, .source = stack});
		const RewrittenStack *seen = interner_at(&rewrite->stacks, number);

		if (seen->is_known) {
			result = seen->target;
			break;
		}
		g_array_append_val(rewrite->path, number);
	}
	for (guint i = rewrite->path->len; i--;) {
		RewrittenStack *step =
			interner_at(&rewrite->stacks, g_array_index(rewrite->path, guint32, i));
		FrameId frame = rewrite->frames[profile_stack(rewrite->source, step->source).frame];

		if (frame)
			result = profile_add_call(rewrite->target, result, frame);
		step->target = result;
		step->is_known = TRUE;
	}
	g_array_set_size(rewrite->path, 0);
	return result;
}

Sample rewrite_sample(Rewrite *rewrite, const Sample *sample)
{
	Sample translated;

	merge_translate(rewrite->merge, sample, &translated);
	return translated;
}
