/* The last step of a sample: it goes to the profile of its source, and is counted. */
#pragma once

#include "capture/capture.h"
#include "collector/output.h"

/* Of the configured sources' samples. */
typedef struct {
	guint64 delivered;
	guint64 repeated; /* further stretches of a wait, which did not come through the ring */
	guint64 with_user_stack, whole, walked_in_kernel;
	guint64 truncated[TRUNCATION_COUNT];
	guint64 unnamed[UNNAMED_COUNT];
} DeliveryCounts;

/* Zeroed, but for the first three fields, it has no outputs. */
typedef struct {
	Naming naming;
	const Clocks *clocks;
	const Capture *capture;
	Output *outputs[MAX_SOURCES];
	guint64 output_times[MAX_SOURCES]; /* an earlier sample is of an earlier boost */
	DeliveryCounts counts;
} Delivery;

/* Frees the outputs. */
void delivery_clear(Delivery *delivery);

/* Where a boost's samples go, or with source 0 those of all configured sources. NULL drops them. */
void delivery_set_output(Delivery *delivery, guint source, Profile *profile);

/* Does what cannot wait for a sample whose delivery can: see output_pin(). */
void delivery_prepare(Delivery *delivery, Pending *pending);
/* FALSE if the sample has yet to get its names. */
gboolean delivery_try(Delivery *delivery, Pending *pending, Patience patience);
