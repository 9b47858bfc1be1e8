/*
 * An attempt supposes a frame at one address and carries it along every path from there. It is
 * contradicted if it reaches a return, or code whose frame is known, with the stack at the wrong
 * depth, and confirmed if at the right one. A contradicted attempt leaves nothing behind. An
 * unconfirmed one is kept only if there is other evidence that a function starts there.
 *
 * A call may never return, and then unrelated code follows it. Where that looks possible, what
 * follows is an attempt of its own, nested in the first.
 */
#include "unwind/x86_flow.h"

/* Attempts overlap, so hostile code could make the work quadratic. */
#define STEPS_PER_BYTE 8
#define NESTING_MAX 200

/* Frames are numbered from 1, and shared by all the instructions that leave them unchanged. */
typedef guint32 FrameIndex;

typedef struct {
	guint64 address;
	FrameIndex frame;
} FlowPoint;

/* Most of the work is pushing and popping these, which costs a GArray several times as much. */
typedef struct {
	guint64 *at;
	guint length, room;
} Addresses;

static inline void addresses_push(Addresses *list, guint64 address)
{
	if (list->length == list->room) {
		list->room = 2 * list->room + 64;
		list->at = g_renew(guint64, list->at, list->room);
	}
	list->at[list->length++] = address;
}

typedef enum {
	OPEN,
	CONFIRMED,
	CONTRADICTED,
} FlowResult;

/* What is on the flow's lists from these indexes on belongs to the attempt. */
typedef struct {
	guint64 start;
	FrameIndex first_frame;
	guint first_reached, first_call;
	FlowResult verdict;
	FrameIndex oldest_joined; /* of the frames of enclosing attempts that it has run into */
	gboolean has_looped;	  /* back to its start */
	gboolean has_exit;	  /* a return or a jump away, where a frame can be judged */
	gboolean has_misfit;	  /* an inner attempt was contradicted, or the alignment changed */
} Attempt;

struct X86Flow {
	const X86Code *code;
	FrameIndex *frame_at; /* by byte */
	guint8 *is_dead_end;  /* likewise: an attempt came by, and got no verdict */
	GArray *frames;
	gint64 steps_left;

	Attempt *outermost, *innermost;
	gboolean doubts_every_call, has_passed_call;
	/* The ABI aligns the stack at calls, which tells a function's start from its middle. */
	gboolean has_aligned_call, has_misaligned_call;
	Addresses reached, pending;
	GArray *after_calls; /* places */
};

static FrameIndex *id_at(const X86Flow *flow, guint64 address)
{
	return &flow->frame_at[address - flow->code->span.start];
}

static guint8 marks_at(const X86Flow *flow, guint64 address)
{
	return flow->code->marks[address - flow->code->span.start];
}

static const X86Frame *frame_of(const X86Flow *flow, FrameIndex id)
{
	return &g_array_index(flow->frames, X86Frame, id - 1);
}

static FrameIndex add_frame(X86Flow *flow, const X86Frame *frame, FrameIndex likely)
{
	if (likely && memcmp(frame, frame_of(flow, likely), sizeof(*frame)) == 0)
		return likely;
	g_array_append_vals(flow->frames, frame, 1);
	return flow->frames->len;
}

static void judge(X86Flow *flow, FlowResult verdict)
{
	flow->innermost->verdict = MAX(flow->innermost->verdict, verdict);
}

/* For a return, or a jump to another function. */
static void expect_depth(X86Flow *flow, const X86Frame *frame, gint32 depth)
{
	if (frame->depth[X86_RSP] == X86_UNKNOWN)
		return;
	flow->innermost->has_exit = TRUE;
	if (frame->depth[X86_RSP] != depth)
		judge(flow, CONTRADICTED);
	else if (frame->intact == X86_PRESERVED)
		judge(flow, CONFIRMED);
}

static gboolean has_prologue(Cursor code)
{
	guint32 bytes = cursor_u32(&code);

	return bytes == 0xfa1e0ff3 || bytes == 0xe5894855; /* endbr64; push %rbp, mov %rsp,%rbp */
}

static G_GNUC_NO_INLINE void leave_code(X86Flow *flow, guint64 target, const X86Frame *frame)
{
	const Gap *gap = flow->code->gap;
	struct unwind_rule rule = gap->rule_at(gap, target);
	Cursor code = image_at(gap->image, target);

	if (rule.kind == RULE_CFA && rule.cfa_register == X86_RSP) {
		if (frame->depth[X86_RSP] != X86_UNKNOWN)
			judge(flow,
			      frame->depth[X86_RSP] == rule.cfa_offset ? CONFIRMED : CONTRADICTED);
	} else if (rule.kind == RULE_CFA && rule.cfa_register == X86_RBP) {
		judge(flow, frame->depth[X86_RBP] == rule.cfa_offset ? CONFIRMED : CONTRADICTED);
	} else if (rule.kind == RULE_PLT ||
		   (rule.kind == RULE_NONE &&
		    (has_prologue(code) || x86_decode(code).operation == X86_JUMP_GOT))) {
		expect_depth(flow, frame, X86_ENTRY_DEPTH);
	}
}

static G_GNUC_NO_INLINE void join(X86Flow *flow, guint64 address, FrameIndex id,
				  gboolean after_call)
{
	FrameIndex *known = id_at(flow, address);
	X86Frame both = *frame_of(flow, *known);

	if (!x86_frame_meet(&both, frame_of(flow, id))) {
		/* Branches were followed first, so it is the call that does not return. */
		if (!after_call)
			judge(flow, CONTRADICTED);
	} else if (*known >= flow->innermost->first_frame) {
		FrameIndex met = add_frame(flow, &both, *known);

		if (met != *known)
			addresses_push(&flow->pending, address);
		*known = met;
		if (address == flow->innermost->start)
			flow->innermost->has_looped = TRUE;
	} else if (*known >= flow->outermost->first_frame) {
		flow->innermost->oldest_joined = MIN(flow->innermost->oldest_joined, *known);
	} else if (memcmp(both.slot, frame_of(flow, *known)->slot, sizeof(both.slot)) == 0 &&
		   (!after_call || both.depth[X86_RSP] != X86_ENTRY_DEPTH)) {
		judge(flow, CONFIRMED);
	}
}

static void visit(X86Flow *flow, guint64 address, FrameIndex id)
{
	*id_at(flow, address) = id;
	addresses_push(&flow->reached, address);
	addresses_push(&flow->pending, address);
}

static inline void arrive(X86Flow *flow, guint64 address, FrameIndex id, gboolean after_call)
{
	if (!span_has(flow->code->span, address))
		leave_code(flow, address, frame_of(flow, id));
	else if (marks_at(flow, address) & (MARK_ENTRY | MARK_SIGNAL))
		return;
	else if (marks_at(flow, address) & MARK_CALLED)
		expect_depth(flow, frame_of(flow, id), X86_ENTRY_DEPTH);
	else if (*id_at(flow, address))
		join(flow, address, id, after_call);
	else
		visit(flow, address, id);
}

/* The head of a lazy PLT pushes a word of the GOT, on top of its entry's word, and jumps. */
static gboolean is_plt_head(const X86Code *code, guint64 jump)
{
	if (jump - code->span.start < 6)
		return FALSE;
	X86Instruction before = x86_code_decode(code, jump - 6);

	return before.operation == X86_PUSH && before.reg == X86_RIP && before.length == 6;
}

static void step(X86Flow *flow, guint64 address)
{
	X86Instruction instruction = x86_code_decode(flow->code, address);
	FlowPoint next = {address + instruction.length, *id_at(flow, address)};

	if (instruction.operation == X86_INVALID || --flow->steps_left < 0) {
		judge(flow, CONTRADICTED);
		return;
	}
	if (x86_frame_may_change(frame_of(flow, next.frame), &instruction)) {
		X86Frame frame = *frame_of(flow, next.frame);

		if (!x86_frame_execute(&frame, &instruction))
			return;
		next.frame = add_frame(flow, &frame, next.frame);
	}
	if (instruction.operation == X86_RETURN)
		expect_depth(flow, frame_of(flow, next.frame), X86_ENTRY_DEPTH);
	else if (instruction.operation == X86_JUMP_GOT)
		expect_depth(flow, frame_of(flow, next.frame),
			     X86_ENTRY_DEPTH + 16 * is_plt_head(flow->code, address));
	else if (instruction.operation == X86_CALL)
		g_array_append_val(flow->after_calls, next);
	else if (instruction.operation < X86_JUMP && next.address < flow->code->span.end)
		arrive(flow, next.address, next.frame, FALSE);
	if (instruction.operation == X86_BRANCH || instruction.operation == X86_JUMP)
		arrive(flow, next.address + instruction.number, next.frame, FALSE);
}

static gboolean is_known_function(const X86Flow *flow, guint64 address)
{
	const Gap *gap = flow->code->gap;

	return marks_at(flow, address) & MARK_CALLED || gap->starts_function(gap, address);
}

/* What must be shown of the code after a call, for it to count as the same function's. */
typedef enum {
	NEEDS_NOTHING,
	NEEDS_CONSISTENCY,
	NEEDS_PROOF,
	NEEDS_JOIN,
	NEEDS_TOO_MUCH,
} Doubt;

static Doubt doubt_after_call(X86Flow *flow, FlowPoint after)
{
	const X86Code *code = flow->code;
	X86Instruction next = {0};
	guint64 address = after.address;
	gint32 depth = frame_of(flow, after.frame)->depth[X86_RSP];

	if (flow->innermost == flow->outermost && depth != X86_UNKNOWN)
		*(depth % 16 ? &flow->has_misaligned_call : &flow->has_aligned_call) = TRUE;
	if (depth % 16 != 0 && flow->has_aligned_call)
		flow->innermost->has_misfit = TRUE;
	for (; address < code->span.end && !marks_at(flow, address); address += next.length) {
		next = x86_code_decode(code, address);
		if (next.operation != X86_NOP || --flow->steps_left < 0)
			break;
	}
	if (address >= code->span.end || marks_at(flow, address) || next.operation == X86_ENDBR ||
	    (address != after.address && next.operation == X86_PUSH))
		return NEEDS_TOO_MUCH;
	/* With nothing on the stack, running on into the next function would pass for a proof. */
	if (depth == X86_ENTRY_DEPTH) {
		if (!is_known_function(flow, flow->outermost->start) &&
		    (next.operation != X86_RETURN || address != after.address))
			return NEEDS_JOIN;
		if (is_known_function(flow, address))
			return NEEDS_TOO_MUCH;
	}
	if (address % 16 == 0 && is_known_function(flow, address))
		return NEEDS_TOO_MUCH;
	if (flow->doubts_every_call || next.operation == X86_PUSH ||
	    (address != after.address && address % 8 == 0))
		return NEEDS_PROOF;
	return address % 16 == 0 ? NEEDS_CONSISTENCY : NEEDS_NOTHING;
}

static void begin(X86Flow *flow, Attempt *attempt, guint64 start, X86Frame frame)
{
	*attempt = (Attempt){
		.start = start,
		.first_frame = add_frame(flow, &frame, 0),
		.first_reached = flow->reached.length,
		.first_call = flow->after_calls->len,
		.oldest_joined = G_MAXUINT32,
	};
	flow->innermost = attempt;
	visit(flow, start, attempt->first_frame);
}

static void undo(X86Flow *flow, const Attempt *attempt)
{
	for (guint i = attempt->first_reached; i < flow->reached.length; i++) {
		gsize at = flow->reached.at[i] - flow->code->span.start;

		flow->frame_at[at] = 0;
		flow->is_dead_end[at] = attempt->verdict == OPEN && !attempt->has_exit;
	}
	flow->reached.length = attempt->first_reached;
	g_array_set_size(flow->frames, attempt->first_frame - 1);
}

static void explore(X86Flow *flow, guint nesting);

static gboolean dispels(const Attempt *attempt, Doubt doubt)
{
	if (attempt->verdict == CONTRADICTED)
		return FALSE;
	if (attempt->oldest_joined < attempt->first_frame)
		return TRUE;
	if (doubt == NEEDS_JOIN)
		return FALSE;
	/* The padding before an endless loop is there to align it. */
	return attempt->verdict == CONFIRMED ||
	       (!attempt->has_misfit && (attempt->has_looped || doubt == NEEDS_CONSISTENCY));
}

static void attempt_after_call(X86Flow *flow, FlowPoint after, Doubt doubt, guint nesting)
{
	Attempt *outer = flow->innermost, inner;

	begin(flow, &inner, after.address, *frame_of(flow, after.frame));
	explore(flow, nesting + 1);
	flow->innermost = outer;
	outer->has_exit |= inner.has_exit;
	outer->has_misfit |= inner.has_misfit || inner.verdict == CONTRADICTED;
	if (!dispels(&inner, doubt)) {
		undo(flow, &inner);
		return;
	}
	judge(flow, inner.verdict);
	outer->oldest_joined = MIN(outer->oldest_joined, inner.oldest_joined);
	outer->has_looped |= inner.oldest_joined == outer->first_frame;
}

/* Follows the innermost attempt's branches first, and then what comes after its calls. */
static void explore(X86Flow *flow, guint nesting)
{
	const Attempt *attempt = flow->innermost;
	guint call = attempt->first_call;

	while (attempt->verdict != CONTRADICTED) {
		if (flow->pending.length > 0) {
			step(flow, flow->pending.at[--flow->pending.length]);
			continue;
		}
		if (call == flow->after_calls->len)
			break;
		FlowPoint after = g_array_index(flow->after_calls, FlowPoint, call++);
		Doubt doubt = doubt_after_call(flow, after);

		if (doubt == NEEDS_TOO_MUCH)
			continue;
		flow->has_passed_call = TRUE;
		if (doubt == NEEDS_NOTHING || *id_at(flow, after.address))
			arrive(flow, after.address, after.frame, TRUE);
		else if (nesting < NESTING_MAX)
			attempt_after_call(flow, after, doubt, nesting);
	}
	flow->pending.length = 0;
	g_array_set_size(flow->after_calls, attempt->first_call);
}

typedef enum {
	START_OF_FUNCTION,
	START_AFTER_CALL, /* where a push is more likely an argument than a prologue */
	START_OF_CASE,
} StartKind;

static gboolean looks_like_function(const X86Flow *flow, guint64 address, StartKind kind)
{
	X86Instruction first = x86_code_decode(flow->code, address);

	if (flow->has_misaligned_call)
		return FALSE;
	if (has_prologue(image_at(flow->code->gap->image, address)))
		return TRUE;
	return address % 16 == 0 && (flow->has_aligned_call ||
				     (kind == START_OF_FUNCTION && first.operation == X86_PUSH &&
				      X86_PRESERVED >> first.reg & 1));
}

static gboolean attempt_at(X86Flow *flow, guint64 start, X86Frame frame, StartKind kind)
{
	Attempt attempt;

	flow->outermost = &attempt;
	for (flow->doubts_every_call = FALSE;; flow->doubts_every_call = TRUE) {
		flow->has_aligned_call = flow->has_misaligned_call = flow->has_passed_call = FALSE;
		flow->reached.length = 0;
		begin(flow, &attempt, start, frame);
		explore(flow, 0);
		if (flow->doubts_every_call || !flow->has_passed_call ||
		    attempt.verdict == CONFIRMED ||
		    (attempt.verdict == OPEN && !attempt.has_misfit))
			break;
		undo(flow, &attempt);
	}
	flow->outermost = flow->innermost = NULL;
	if (attempt.verdict == CONFIRMED ||
	    (attempt.verdict == OPEN && kind != START_OF_CASE &&
	     (looks_like_function(flow, start, kind) || is_known_function(flow, start))))
		return TRUE;
	undo(flow, &attempt);
	return FALSE;
}

/* From a dead end nothing can be confirmed, and trying each of its blocks would be quadratic. */
static gboolean is_worth_attempt(const X86Flow *flow, guint64 address)
{
	return !flow->is_dead_end[address - flow->code->span.start] || address % 16 == 0 ||
	       has_prologue(image_at(flow->code->gap->image, address)) ||
	       is_known_function(flow, address);
}

/* Code that nothing reached is a function, or a case of the jump table before it. */
static void attempt_unreached(X86Flow *flow)
{
	const X86Code *code = flow->code;
	FrameIndex at_table = 0;
	gboolean may_start = TRUE;
	StartKind kind = START_OF_FUNCTION;
	X86Instruction instruction;

	for (guint64 address = code->span.start; address < code->span.end && flow->steps_left > 0;
	     address += instruction.length) {
		const FrameIndex *id = id_at(flow, address);

		instruction = x86_code_decode(code, address);
		if (marks_at(flow, address) & (MARK_ENTRY | MARK_SIGNAL) ||
		    (!*id && x86_is_padding(code, address, &instruction))) {
			may_start = TRUE;
			kind = START_OF_FUNCTION;
			continue;
		}
		if (!*id && may_start && is_worth_attempt(flow, address) &&
		    !attempt_at(flow, address, x86_frame_at_entry(flow->frames->len + 1), kind) &&
		    at_table)
			attempt_at(flow, address, *frame_of(flow, at_table), START_OF_CASE);
		may_start = *id || instruction.operation == X86_INVALID ||
			    instruction.operation == X86_CALL || instruction.operation >= X86_JUMP;
		kind = instruction.operation == X86_CALL ? START_AFTER_CALL : START_OF_FUNCTION;
		if (instruction.operation == X86_JUMP_COMPUTED && *id &&
		    frame_of(flow, *id)->depth[X86_RSP] != X86_ENTRY_DEPTH)
			at_table = *id;
		/* Data among the code puts this pass out of step with the instructions. */
		for (guint i = 1; !*id && i < instruction.length; i++) {
			if (id[i]) {
				instruction.length = i;
				break;
			}
		}
	}
}

X86Flow *x86_flow_new(const X86Code *code)
{
	X86Flow *flow = g_new0(X86Flow, 1);
	gsize size = code->span.end - code->span.start;

	flow->code = code;
	flow->frame_at = g_new0(FrameIndex, size);
	flow->is_dead_end = g_malloc0(size);
	flow->steps_left = (gint64)size * STEPS_PER_BYTE;
	flow->frames = g_array_new(FALSE, FALSE, sizeof(X86Frame));
	flow->after_calls = g_array_new(FALSE, FALSE, sizeof(FlowPoint));
	for (gsize i = 0; i < size; i++)
		if (code->marks[i] == MARK_CALLED)
			attempt_at(flow, code->span.start + i,
				   x86_frame_at_entry(flow->frames->len + 1), START_OF_FUNCTION);
	attempt_unreached(flow);
	return flow;
}

void x86_flow_free(X86Flow *flow)
{
	if (!flow)
		return;
	g_free(flow->frame_at);
	g_free(flow->is_dead_end);
	g_array_unref(flow->frames);
	g_free(flow->reached.at);
	g_free(flow->pending.at);
	g_array_unref(flow->after_calls);
	g_free(flow);
}

const X86Frame *x86_flow_frame(const X86Flow *flow, guint64 address)
{
	FrameIndex id = *id_at(flow, address);

	return id ? frame_of(flow, id) : NULL;
}
