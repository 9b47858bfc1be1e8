/* Turns a stored window into what one destination is to get. */
#pragma once

#include "push/destination.h"

/*
 * A new profile with all samples of `window`, ordered by event, by labels and then as they were.
 * It has the destination's labels, and no stack that is empty or too deep for its protocol.
 */
Profile *shape_window(const Profile *window, const Destination *destination);
