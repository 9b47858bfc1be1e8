#include "collector/jit_frames.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

struct JitFrames {
	Place *unnamed;
};
JitFrames *jit_frames_new(Capture *capture, Clocks *clocks, Notices *notices, gboolean continuous,
			  GError **error)
{
	JitFrames *jit = g_new0(JitFrames, 1);

	jit->unnamed = place_new(&(PlaceFrame){.name = "[jit]", .kind = FRAME_JIT}, 1);
	return jit;
}
void jit_frames_free(JitFrames *jit)
{
	if (jit)
		place_unref(jit->unnamed);
	g_free(jit);
}
void jit_frames_forked(JitFrames *jit, Process *parent, Process *child)
{
}
void jit_frames_mapped(JitFrames *jit, Process *process, const ProcessEvent *event)
{
}
gboolean jit_frames_sampled(JitFrames *jit, Process *process, const struct sample_record *record)
{
	return FALSE;
}
void jit_frames_record(JitFrames *jit, Process *process, const void *record, gsize size)
{
}
void jit_frames_hint(JitFrames *jit, Process *process, struct perf_map_hint *hint)
{
}
gboolean jit_frames_has_rules(JitFrames *jit, Process *process)
{
	return FALSE;
}
Answer jit_frames_rule(JitFrames *jit, Process *process, const struct sample_record *record,
		       guint64 address, gboolean hurry, struct unwind_rule *rule)
{
	return ANSWER_NONE;
}
Place *jit_frames_place(JitFrames *jit, Process *process, const struct sample_record *record,
			guint64 address, gboolean hurry)
{
	return place_ref(jit->unnamed);
}
void jit_frames_tidy(JitFrames *jit, guint64 settled)
{
}
void jit_frames_stop(JitFrames *jit)
{
}
Counters jit_frames_counters(const JitFrames *jit)
{
	return (Counters){0};
}
int jit_frames_fd(const JitFrames *jit)
{
	return -1;
}
gboolean jit_frames_dispatch(JitFrames *jit)
{
	return FALSE;
}
void jit_frames_flush(JitFrames *jit)
{
}
