#include "runtime/interleave.h"

static gboolean evaluates(const StackFrame *frame, const ScriptStack *script, guint index)
{
	if (index == script->count)
		return FALSE;

	guint64 anchor = script->calls[index].anchor;

	return anchor ? anchor - frame->sp < frame->size : frame->is_loop;
}

/* `below` is how many calls lie nearer the leaf. */
static Plumbing plumbing_of(const StackFrame *frame, const ScriptStack *script, guint below)
{
	if (!address_range_holds(script->code, frame->address))
		return frame->plumbing;
	if (!script->count)
		return PLUMBING_NO;
	if (frame->is_loop || evaluates(frame, script, below))
		return PLUMBING_YES;
	/* Between two calls, a stripped interpreter's addresses would tell nothing. */
	return below && below < script->count ? PLUMBING_IF_UNNAMED : PLUMBING_BY_NAME;
}

void interleave(const RuntimeSample *sample, const ScriptStack *script, RuntimeStack *stack)
{
	guint next = 0;

	for (guint i = 0; i < sample->frame_count; i++) {
		StackFrame frame = sample->frames[i];

		frame.plumbing = plumbing_of(&frame, script, next);
		runtime_stack_keep(stack, &frame);
		while (evaluates(&frame, script, next))
			runtime_stack_add_place(stack, script->calls[next++].place, PLUMBING_NO);
		/* What lies beyond a gap would pass for the caller. */
		if (!script->is_complete && next == script->count && (next || frame.is_loop)) {
			stack->is_whole = FALSE;
			return;
		}
	}
	stack->is_whole &= next == script->count;
	while (next < script->count)
		runtime_stack_add_place(stack, script->calls[next++].place, PLUMBING_NO);
}
