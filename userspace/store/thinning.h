/*
 * Fewer stacks for a picture of a long range, which could not show them all. Stacks above a
 * threshold keep their weights. The others are sampled again, in the order of the call tree: one is
 * kept for each threshold's worth of weight, and stands for that much. So each group's total stays
 * exact, and that of any subtree is off by less than twice the threshold.
 */
#pragma once

#include "store/subtotals.h"

/* Leaves about `limit` sums of each event, and empties the rest. */
void subtotals_thin(Subtotals *subtotals, const Dictionary *dictionary, guint32 limit);
