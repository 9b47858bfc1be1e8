#include "collector/delivery.h"

void delivery_clear(Delivery *delivery)
{
	for (guint i = 0; i < MAX_SOURCES; i++)
		g_clear_pointer(&delivery->outputs[i], output_free);
}

void delivery_set_output(Delivery *delivery, guint source, Profile *profile)
{
	output_free(delivery->outputs[source]);
	delivery->outputs[source] = profile ? output_new(&delivery->naming, profile) : NULL;
	if (source && !profile)
		delivery->output_times[source] = clocks_now(delivery->clocks);
}

/* NULL if the sample is no longer wanted. */
static Output *output_for(const Delivery *delivery, const Pending *pending)
{
	guint source = pending->record.source;

	if (pending->record.time < delivery->output_times[source])
		return NULL;
	return delivery->outputs[capture_is_boost(delivery->capture, source) ? source : 0];
}

void delivery_prepare(Delivery *delivery, Pending *pending)
{
	Output *output = output_for(delivery, pending);

	if (output)
		output_pin(output, pending, PATIENCE_FULL);
}

static void count(DeliveryCounts *counts, const Pending *pending)
{
	counts->delivered++;
	counts->repeated += pending->wait.was_delivered;
	counts->unnamed[UNNAMED_LATE] += pending->late_names;
	counts->unnamed[UNNAMED_RUNTIME] += pending->unnamed_by_runtime;
	if (pending->record.stop == WALK_NO_USER_STACK)
		return;
	counts->with_user_stack++;
	counts->walked_in_kernel += !WALK_IS_MISS(pending->record.stop);
	if (pending->cut == CUT_NONE)
		counts->whole++;
	else
		counts->truncated[pending->cut]++;
}

gboolean delivery_try(Delivery *delivery, Pending *pending, Patience patience)
{
	guint source = pending->record.source;
	Output *output = output_for(delivery, pending);

	if (!output)
		return TRUE;
	if (pending->wait.is_wait) {
		if (!pending->wait.is_pinned &&
		    !(pending->wait.is_pinned = output_pin(output, pending, patience)))
			return FALSE;
		if (!pending->record.weight)
			return TRUE;
		pending->record.time = pending->wait.due;
		pending->wall = clocks_wall(delivery->clocks, pending->wait.due);
	}
	if (!output_add(output, pending, capture_event(delivery->capture, source), patience))
		return FALSE;
	if (!capture_is_boost(delivery->capture, source))
		count(&delivery->counts, pending);
	pending->record.weight = 0;
	pending->wait.was_delivered = TRUE;
	return TRUE;
}
