/*
 * An attempt supposes a frame at one address and carries it along every path from there. It is
 * contradicted if it reaches a return, or code whose frame is known, with the stack at the wrong
 * depth, and confirmed if at the right one. A contradicted attempt leaves nothing behind. An
 * unconfirmed one is kept only if there is other evidence that a function starts there.
 */
#include "object/unwind/x86_flow.h"

/* Attempts overlap, so hostile code could make the work quadratic. */
#define STEPS_PER_BYTE 8

/* Frames are numbered from 1, and shared by all the instructions that leave them unchanged. */
typedef guint32 FrameId;

typedef struct {
	guint64 address;
	FrameId frame;
} Place;

typedef enum {
	OPEN,
	CONFIRMED,
	CONTRADICTED,
} Verdict;

struct X86Flow {
	const X86Code *code;
	FrameId *frame_at; /* by byte */
	GArray *frames;
	gint64 steps_left;

	/* The attempt under way. */
	FrameId first_frame;
	Verdict verdict;
	gboolean is_wary; /* takes padding after a call to mean that the call never returns */
	gboolean has_doubt;
	GArray *reached, *pending; /* addresses */
	GArray *after_calls;	   /* places */
};

static FrameId *id_at(const X86Flow *flow, guint64 address)
{
	return &flow->frame_at[address - flow->code->span.start];
}

static guint8 marks_at(const X86Flow *flow, guint64 address)
{
	return flow->code->marks[address - flow->code->span.start];
}

static const X86Frame *frame_of(const X86Flow *flow, FrameId id)
{
	return &g_array_index(flow->frames, X86Frame, id - 1);
}

static FrameId add_frame(X86Flow *flow, const X86Frame *frame, FrameId likely)
{
	if (likely && memcmp(frame, frame_of(flow, likely), sizeof(*frame)) == 0)
		return likely;
	g_array_append_vals(flow->frames, frame, 1);
	return flow->frames->len;
}

static void judge(X86Flow *flow, Verdict verdict)
{
	flow->verdict = MAX(flow->verdict, verdict);
}

/* For a return, or a jump to another function. */
static void expect_depth(X86Flow *flow, const X86Frame *frame, gint32 depth)
{
	if (frame->depth[X86_RSP] == X86_UNKNOWN)
		return;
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

static void leave_code(X86Flow *flow, guint64 target, const X86Frame *frame)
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

static void join(X86Flow *flow, guint64 address, FrameId id, gboolean after_call)
{
	FrameId *known = id_at(flow, address);
	X86Frame both = *frame_of(flow, *known);

	if (!x86_frame_meet(&both, frame_of(flow, id))) {
		/* Branches were followed first, so it is the call that does not return. */
		if (!after_call)
			judge(flow, CONTRADICTED);
	} else if (*known >= flow->first_frame) {
		FrameId met = add_frame(flow, &both, *known);

		if (met != *known)
			g_array_append_val(flow->pending, address);
		*known = met;
	} else if (memcmp(both.slot, frame_of(flow, *known)->slot, sizeof(both.slot)) == 0 &&
		   (!after_call || both.depth[X86_RSP] != X86_ENTRY_DEPTH)) {
		judge(flow, CONFIRMED);
	}
}

static void visit(X86Flow *flow, guint64 address, FrameId id)
{
	*id_at(flow, address) = id;
	g_array_append_val(flow->reached, address);
	g_array_append_val(flow->pending, address);
}

static void arrive(X86Flow *flow, guint64 address, FrameId id, gboolean after_call)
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
	Place next = {address + instruction.length, *id_at(flow, address)};
	X86Frame frame = *frame_of(flow, next.frame);

	if (instruction.operation == X86_INVALID || --flow->steps_left < 0) {
		judge(flow, CONTRADICTED);
		return;
	}
	if (instruction.written & (X86_PRESERVED | 1U << X86_RSP) ||
	    instruction.operation != X86_OTHER || frame.return_register != X86_NO_REGISTER) {
		if (!x86_frame_execute(&frame, &instruction))
			return;
		next.frame = add_frame(flow, &frame, next.frame);
	}
	if (instruction.operation == X86_RETURN)
		expect_depth(flow, &frame, X86_ENTRY_DEPTH);
	else if (instruction.operation == X86_JUMP_GOT)
		expect_depth(flow, &frame, X86_ENTRY_DEPTH + 16 * is_plt_head(flow->code, address));
	else if (instruction.operation == X86_CALL)
		g_array_append_val(flow->after_calls, next);
	else if (instruction.operation < X86_JUMP && next.address < flow->code->span.end)
		arrive(flow, next.address, next.frame, FALSE);
	if (instruction.operation == X86_BRANCH || instruction.operation == X86_JUMP)
		arrive(flow, next.address + instruction.number, next.frame, FALSE);
}

/* Whether what follows a call is its own function's code. It is not if the callee never returns. */
static gboolean call_returns(X86Flow *flow, Place after)
{
	const X86Code *code = flow->code;
	const X86Frame *frame = frame_of(flow, after.frame);
	X86Instruction next = {0};
	guint64 address = after.address;

	for (; address < code->span.end && !marks_at(flow, address); address += next.length) {
		next = x86_code_decode(code, address);
		if (next.operation != X86_NOP || --flow->steps_left < 0)
			break;
	}
	if (address >= code->span.end || marks_at(flow, address) || next.operation == X86_ENDBR ||
	    (next.operation == X86_PUSH && next.reg < X86_REGISTERS && frame->slot[next.reg] &&
	     address % 16 == 0))
		return FALSE;
	/* With nothing on the stack, running on into the next function would pass for a proof. */
	if (frame->depth[X86_RSP] == X86_ENTRY_DEPTH && next.operation != X86_RETURN &&
	    (address % 16 == 0 || next.operation == X86_PUSH))
		return code->gap->starts_function(code->gap,
						  g_array_index(flow->reached, guint64, 0)) &&
		       !code->gap->starts_function(code->gap, address);
	if (address % 16 != 0 && address == after.address)
		return TRUE;
	flow->has_doubt = TRUE;
	return !flow->is_wary;
}

static void explore(X86Flow *flow)
{
	guint calls_done = 0;

	while (flow->verdict != CONTRADICTED) {
		if (flow->pending->len > 0) {
			guint64 address =
				g_array_index(flow->pending, guint64, flow->pending->len - 1);

			g_array_remove_index_fast(flow->pending, flow->pending->len - 1);
			step(flow, address);
		} else if (calls_done < flow->after_calls->len) {
			Place after = g_array_index(flow->after_calls, Place, calls_done++);

			if (call_returns(flow, after))
				arrive(flow, after.address, after.frame, TRUE);
		} else {
			break;
		}
	}
}

static void start_attempt(X86Flow *flow, guint64 address, const X86Frame *frame)
{
	g_array_set_size(flow->reached, 0);
	g_array_set_size(flow->pending, 0);
	g_array_set_size(flow->after_calls, 0);
	flow->verdict = OPEN;
	flow->has_doubt = FALSE;
	flow->first_frame = add_frame(flow, frame, 0);
	visit(flow, address, flow->first_frame);
	explore(flow);
}

static void undo_attempt(X86Flow *flow)
{
	for (guint i = 0; i < flow->reached->len; i++)
		*id_at(flow, g_array_index(flow->reached, guint64, i)) = 0;
	g_array_set_size(flow->frames, flow->first_frame - 1);
}

static gboolean starts_function(const X86Flow *flow, guint64 address)
{
	const X86Code *code = flow->code;
	X86Instruction first = x86_code_decode(code, address);

	return marks_at(flow, address) & MARK_CALLED ||
	       has_prologue(image_at(code->gap->image, address)) ||
	       (address % 16 == 0 && first.operation == X86_PUSH &&
		X86_PRESERVED >> first.reg & 1) ||
	       code->gap->starts_function(code->gap, address);
}

/* `like` is the frame to suppose, or 0 for a function's start. */
static gboolean attempt(X86Flow *flow, guint64 address, FrameId like)
{
	X86Frame frame = like ? *frame_of(flow, like) : x86_frame_at_entry();

	flow->is_wary = FALSE;
	start_attempt(flow, address, &frame);
	if (flow->verdict != CONFIRMED && flow->has_doubt) {
		undo_attempt(flow);
		flow->is_wary = TRUE;
		start_attempt(flow, address, &frame);
	}
	if (flow->verdict == CONFIRMED ||
	    (flow->verdict == OPEN && !like && starts_function(flow, address)))
		return TRUE;
	undo_attempt(flow);
	return FALSE;
}

/* Code that nothing reached is a function, a case of a jump table, or follows a doubtful call. */
static void attempt_unreached(X86Flow *flow)
{
	const X86Code *code = flow->code;
	FrameId at_table = 0, at_call = 0;
	gboolean may_start = TRUE;
	X86Instruction instruction;

	for (guint64 address = code->span.start; address < code->span.end && flow->steps_left > 0;
	     address += instruction.length) {
		const FrameId *id = id_at(flow, address);

		instruction = x86_code_decode(code, address);
		if (marks_at(flow, address) & (MARK_ENTRY | MARK_SIGNAL) ||
		    (!*id && x86_is_padding(code, address, &instruction))) {
			may_start = TRUE;
			continue;
		}
		if (!*id && may_start && !attempt(flow, address, 0) &&
		    !(at_call && attempt(flow, address, at_call)) && at_table)
			attempt(flow, address, at_table);
		may_start = *id || instruction.operation == X86_INVALID ||
			    instruction.operation == X86_CALL || instruction.operation >= X86_JUMP;
		at_call = instruction.operation == X86_CALL ? *id : 0;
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
	flow->frame_at = g_new0(FrameId, size);
	flow->steps_left = (gint64)size * STEPS_PER_BYTE;
	flow->frames = g_array_new(FALSE, FALSE, sizeof(X86Frame));
	flow->reached = g_array_new(FALSE, FALSE, sizeof(guint64));
	flow->pending = g_array_new(FALSE, FALSE, sizeof(guint64));
	flow->after_calls = g_array_new(FALSE, FALSE, sizeof(Place));
	for (gsize i = 0; i < size; i++)
		if (code->marks[i] == MARK_CALLED)
			attempt(flow, code->span.start + i, 0);
	attempt_unreached(flow);
	return flow;
}

void x86_flow_free(X86Flow *flow)
{
	if (!flow)
		return;
	g_free(flow->frame_at);
	g_array_unref(flow->frames);
	g_array_unref(flow->reached);
	g_array_unref(flow->pending);
	g_array_unref(flow->after_calls);
	g_free(flow);
}

const X86Frame *x86_flow_frame(const X86Flow *flow, guint64 address)
{
	FrameId id = *id_at(flow, address);

	return id ? frame_of(flow, id) : NULL;
}
