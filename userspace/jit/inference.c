#include "jit/inference.h"

#include "base/clock.h"
#include "base/machine.h"
#include "jit/code_pages.h"
#include "unwind/x86_ahead.h"
#include "unwind/x86_decode.h"

#define CACHED_PLACES 1024
/* Code can be replaced, but a stale rule seldom leads to a return address. */
#define PLACE_LIFE SECOND
/* The frames that prove a habit, and how many of them may go against it. */
#define HABIT_PROOF 256
#define HABIT_EXCEPTIONS 64
/* How much a trace may add to the frame of its interpreter. */
#define TRACE_FRAME_MAX 1024

typedef enum {
	ASKED_LEAF = 1,
	ASKED_CALLER,
	ASKED_CALL, /* whether a call comes before it */
} Asked;

typedef struct {
	pid_t pid;
	guint8 asked, is_after_call;
	guint64 born, address, found_at;
	X86Ahead ahead;
	guint64 callee; /* of a direct call */
} InferredPlace;

struct JitInference {
	CodePages *pages;
	InferredPlace *places; /* NULL until there is one */
};

/* One question. */
typedef struct {
	JitInference *inference;
	const JitFrameQuery *query;
	struct walk *walk;
} FrameInquiry;

JitInference *jit_inference_new(void)
{
	return g_memdup2(&(JitInference){.pages = code_pages_new()}, sizeof(JitInference));
}

void jit_inference_free(JitInference *inference)
{
	if (!inference)
		return;
	code_pages_free(inference->pages);
	g_free(inference->places);
	g_free(inference);
}

gboolean jit_habit_is_framed(const JitHabit *habit)
{
	return HOST_MACHINE != EM_X86_64 ||
	       habit->framed >= HABIT_PROOF + habit->frameless * HABIT_EXCEPTIONS;
}

static const Mapping *mapping_at(const FrameInquiry *inquiry, guint64 address)
{
	return space_find(inquiry->query->process->space, address, inquiry->query->time);
}

static Cursor bytes_at(const FrameInquiry *inquiry, guint64 address)
{
	const JitFrameQuery *query = inquiry->query;

	return code_pages_at(inquiry->inference->pages, query->process, address, query->time,
			     query->now);
}

static Cursor fetch_generated(void *context, guint64 address)
{
	const Mapping *mapping = mapping_at(context, address);

	return mapping && mapping_is_generated(mapping) == ANSWER_READY ? bytes_at(context, address)
									: cursor_of(NULL, 0);
}

static void look_for_call(const FrameInquiry *inquiry, InferredPlace *place)
{
	Cursor before = bytes_at(inquiry, place->address - X86_CALL_MAX);
	gint32 distance = 0;

	/* Once the process has gone, it must do that the address is one of code. */
	place->is_after_call =
		cursor_left(&before) < X86_CALL_MAX || x86_ends_with_call(before.at, &distance);
	place->callee = distance ? place->address + distance : 0;
}

/* From the cache, if that was found no earlier than `since`. */
static InferredPlace place_at(FrameInquiry *inquiry, guint64 address, Asked asked, guint64 since)
{
	const Process *process = inquiry->query->process;
	InferredPlace *place =
		&inquiry->inference->places[(address * 4 + asked) * 0x9e3779b97f4a7c15 >> 40 &
					    (CACHED_PLACES - 1)];

	if (place->address == address && place->asked == asked && place->pid == process->pid &&
	    place->born == process->born && (place->found_at >= since || process->ended))
		return *place;
	*place = (InferredPlace){process->pid,	asked,	 FALSE,
				 process->born, address, .found_at = inquiry->query->now};
	if (asked == ASKED_CALL)
		look_for_call(inquiry, place);
	else
		place->ahead =
			x86_read_ahead(address, asked == ASKED_CALLER, fetch_generated, inquiry);
	return *place;
}

/* The call that made the frame which ends at `cfa`, if the word there is a return address. */
static InferredPlace call_below(FrameInquiry *inquiry, guint64 cfa, guint64 since)
{
	inquiry->walk->unreadable = 0;

	guint64 address = walk_stack_word(inquiry->walk, cfa - 8);

	return mapping_at(inquiry, address - 1) ? place_at(inquiry, address, ASKED_CALL, since)
						: (InferredPlace){0};
}

static Answer file_rule(const FrameInquiry *inquiry, guint64 address, struct unwind_rule *rule)
{
	const Mapping *mapping = mapping_at(inquiry, address);

	if (!mapping || mapping_is_generated(mapping) != ANSWER_NONE)
		return ANSWER_NONE;
	return inquiry->query->files.find(inquiry->query->files.context, mapping, address, rule);
}

/*
 * A trace that leaves by a jump into its interpreter, as LuaJIT's do, runs in the interpreter's
 * frame and has added to it. The interpreter has one rule throughout, so the frame ends at the
 * first return address up the stack, provided that follows a call of code with the same rule.
 */
static Answer extend_frame(FrameInquiry *inquiry, guint64 since, struct unwind_rule *rule)
{
	const struct unwind_rule interpreters = *rule;
	guint64 sp = inquiry->walk->frame.sp;

	rule->cfa_offset += (gint32)(-(sp + rule->cfa_offset) % 16);
	for (guint added = 0; added <= TRACE_FRAME_MAX; added += 16, rule->cfa_offset += 16) {
		InferredPlace call = call_below(inquiry, sp + rule->cfa_offset, since);
		struct unwind_rule callees;

		if (!call.is_after_call)
			continue;

		Answer answer = file_rule(inquiry, call.callee, &callees);

		if (answer == ANSWER_READY && memcmp(&callees, &interpreters, sizeof(callees)) != 0)
			return ANSWER_NONE;
		return answer;
	}
	return ANSWER_NONE;
}

static guint64 cfa_of(const struct frame *frame, const struct unwind_rule *rule)
{
	return (rule->cfa_register == X86_RSP ? frame->sp : frame->fp) + rule->cfa_offset;
}

static Answer infer(FrameInquiry *inquiry, guint64 since, struct unwind_rule *rule)
{
	const struct frame *frame = &inquiry->walk->frame;
	X86Ahead ahead =
		place_at(inquiry, frame->pc, frame->exact ? ASKED_LEAF : ASKED_CALLER, since).ahead;

	if (ahead.exit) {
		Answer answer = file_rule(inquiry, ahead.exit, rule);

		if (answer != ANSWER_READY)
			return answer;
		if (rule->kind != RULE_PLT &&
		    (rule->kind != RULE_CFA || rule->cfa_register != X86_RSP))
			return ANSWER_NONE;
		/* Otherwise it is a tail call. */
		if (rule->cfa_offset > 8 && rule->cfa_offset < TRACE_FRAME_MAX)
			return extend_frame(inquiry, since, rule);
	}
	*rule = ahead.rule;

	guint64 cfa = cfa_of(frame, rule);

	if (rule->kind != RULE_CFA || cfa <= frame->sp)
		return ANSWER_NONE;
	/* Where the copy of the stack ends, the step is left to fail for that reason. */
	return call_below(inquiry, cfa, since).is_after_call || inquiry->walk->unreadable
		       ? ANSWER_READY
		       : ANSWER_NONE;
}

static void note_habit(JitHabit *habit, const struct frame *frame, guint64 cfa)
{
	if (frame->fp + 16 == cfa)
		habit->framed++;
	else if (!frame->exact || cfa - frame->sp > 16) /* or else it may be in its prologue */
		habit->frameless++;
}

Answer jit_infer_rule(JitInference *inference, const JitFrameQuery *query, struct walk *walk,
		      struct unwind_rule *rule)
{
	FrameInquiry inquiry = {inference, query, walk};
	guint64 lately = MAX(query->time, PLACE_LIFE) - PLACE_LIFE;

	if (!inference->places)
		inference->places = g_new0(InferredPlace, CACHED_PLACES);

	Answer answer = infer(&inquiry, lately, rule);

	if (answer == ANSWER_NONE)
		answer = infer(&inquiry, query->time, rule);
	if (answer == ANSWER_READY)
		note_habit(query->habit, &walk->frame, cfa_of(&walk->frame, rule));
	if (answer == ANSWER_READY || answer == ANSWER_PENDING)
		return answer;
	*rule = (struct unwind_rule){.kind = RULE_FRAME_POINTER};
	return query->habit->frameless <= query->habit->framed &&
			       call_below(&inquiry, walk->frame.fp + 16, lately).is_after_call
		       ? ANSWER_READY
		       : ANSWER_NONE;
}
