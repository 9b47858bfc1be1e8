/* Where a call of a function ends, for probes that must leave its return address alone. */
#pragma once

#include "worker/binary.h"

/*
 * The file offsets of the x86-64 `ret`s of the function at `offset`, and of those that it jumps to.
 * A new array of guint64, which is empty unless all of them are certain.
 */
GArray *returns_of(Binary *binary, guint64 offset);
