/*
 * Which frames are one function. A function is a name, a place and a first line: overloads, lambdas
 * and two modules' `run` are different functions, wherever in them a frame is.
 */
#pragma once

#include "profile/profile.h"

/* The strings are the profile's. */
typedef struct {
	const char *name;
	const char *place; /* the binary or, for a language's function, the source file */
	const char *unit;  /* within a binary, the C or C++ file: each can have a static `run` */
	guint32 start_line;
	guint32 kind;
} FunctionKey;

FunctionKey function_key(const Profile *profile, const Frame *frame);

/*
 * A new array that gives, for each frame, the one frame that stands for its function. A frame that
 * was named before its line was known joins the function that it can only be.
 */
FrameId *function_frames(const Profile *profile);

static inline gboolean frame_kind_is_language(guint kind)
{
	return kind > FRAME_MARKER && kind < FRAME_KIND_COUNT;
}

/* The end of `path`: the file's name, or that and its folder. */
const char *path_name(const char *path);
const char *path_with_folder(const char *path);
