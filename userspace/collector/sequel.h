/* The words for what follows a wait's stack: that it lacked only a CPU, or who ended it. */
#pragma once

#include "collector/sample.h"
#include "profile/profile.h"

/* A new name for the frame. `is_handler` says that the waker's stack is an interrupt handler's. */
char *sequel_marker(const Sequel *sequel, gboolean is_handler);

/* How many of these FrameIds, from the leaf, lie within a hardware interrupt. */
guint sequel_handler_frames(const Profile *profile, const GArray *frames);
