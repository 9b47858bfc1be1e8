/*
 * Where in a function a uprobe costs least. The kernel emulates an x86 push, jump or call, and
 * single-steps all else, which takes a second trap.
 */
#pragma once

#include "base/cursor.h"

/*
 * Given all of a function's code, the distance to an emulated instruction that each call passes
 * exactly once, with the stack as it was at the entry. 0 if none is certain.
 */
guint32 x86_probe_point(Cursor function);
