/* Turns a stored window into what one destination is to get. */
#pragma once

#include "push/destination.h"

/*
 * A new profile with the samples of `window`, ordered by event, by labels and then as they were.
 * It has the destination's labels, and no stack that is empty or too deep for its protocol. Of
 * a gauge it has only the last snapshot, and of attributes only the ids of traces and spans.
 */
Profile *shape_window(const Profile *window, const Destination *destination);
