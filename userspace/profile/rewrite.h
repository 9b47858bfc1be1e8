/* Makes a profile from another, with its frames changed or left out. */
#pragma once

#include "profile/merge.h"

/* An empty profile with the span, bound, comments and events of `source`. */
Profile *profile_new_like(const Profile *source, ProfileMode mode);

typedef struct Rewrite Rewrite;

/* Both are borrowed. At first every frame is left out. */
Rewrite *rewrite_new(Profile *target, const Profile *source);
void rewrite_free(Rewrite *rewrite);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rewrite, rewrite_free)

/* The target's copy of one of the source's frames, for the caller to change. */
Frame rewrite_copy_frame(Rewrite *rewrite, FrameId id);
/* Says what a frame becomes. Call it before any stack is rewritten. */
void rewrite_set_frame(Rewrite *rewrite, FrameId id, const Frame *frame);
/* Leaves out the one frame of the stack `id` there, and nowhere else. For a `root` of 0. */
void rewrite_drop_root(Rewrite *rewrite, StackId id);

/* The target's stack `root`, which may be 0, followed by what the source's `stack` becomes. */
StackId rewrite_stack(Rewrite *rewrite, StackId root, StackId stack);
/* One of the source's samples in the target's ids, without its stack. */
Sample rewrite_sample(Rewrite *rewrite, const Sample *sample);
