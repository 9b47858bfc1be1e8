#include "collector/unwind.h"

#include "bpf/claims.h"
#include "bpf/step.h"
#include "collector/jit_frames.h"
#include "collector/kernel_table.h"
#include "collector/stack_copy.h"
#include "collector/tracker.h"
#include "process/moved_code.h"

/* A step's own results, beside those of enum walk_stop. */
#define WALK_WAITING (-1)
#define WALK_UNKNOWN_FRAME (-2)

struct Unwinder {
	StackCopy copy;
	const Services *services;
	const SampleHead *head;
	guint kernel_count;
	/* Frames above this depth are stepped by full rows, which keep all registers up to date. */
	guint32 full_depth;
	CfiRegisters registers;
};

static void sync_registers(Unwinder *unwinder)
{
	const struct frame *frame = &unwinder->copy.walk.frame;
	CfiRegisters *registers = &unwinder->registers;

	G_STATIC_ASSERT(sizeof(registers->value) == sizeof(frame->regs));
	memcpy(registers->value, frame->regs, sizeof(registers->value));
	registers->value[REGISTER_SP] = frame->sp;
	registers->value[REGISTER_FP] = frame->fp;
	registers->known = frame->exact ? (1ULL << CFI_REGISTERS) - 1
					: 1ULL << REGISTER_SP | 1ULL << REGISTER_FP;
	registers->pc = frame->pc;
}

static Unwinder *unwinder_new(const Services *services, const SampleHead *head, const RawStack *raw)
{
	Unwinder *unwinder = g_new0(Unwinder, 1);
	StackCopy *copy = &unwinder->copy;

	unwinder->services = services;
	unwinder->head = head;
	unwinder->kernel_count = raw->record.user_words;
	copy->process = head->process;
	copy->rest = (const struct stack_rest *)(raw_user_words(raw) + raw->record.user_words);
	copy->words = g_array_new(FALSE, FALSE, sizeof(__u64));
	g_array_append_vals(copy->words, raw_user_words(raw), raw->record.user_words);
	copy->walk.frame = copy->rest->missed;
	process_runtimes_entries(&head->process->state->runtimes, copy->walk.runtimes);
	for (guint i = 0; i < PROCESS_RUNTIMES; i++)
		copy->walk.flags |= copy->walk.runtimes[i].flags;
	return unwinder;
}

void unwinder_free(Unwinder *unwinder)
{
	if (!unwinder)
		return;
	g_array_unref(unwinder->copy.words);
	g_free(unwinder);
}

static gboolean read_word(void *context, guint64 address, guint64 *word)
{
	struct walk *walk = context;

	walk->unreadable = 0;
	*word = walk_stack_word(walk, address);
	return !walk->unreadable;
}

/* Steps by the full CFI row. WALK_COMPLEX if there is none, or it cannot be worked out. */
static int step_by_row(Unwinder *unwinder, const Mapping *mapping, guint64 address)
{
	struct walk *walk = &unwinder->copy.walk;
	CfiRegisters *registers = &unwinder->registers;
	const CfiRow *row;

	if (arch_sp_is_guess(walk))
		return WALK_COMPLEX;

	Answer answer = mapping->object ? object_cfi_row(mapping->object,
							 mapping_offset(mapping, address), &row)
					: ANSWER_NONE;

	if (answer != ANSWER_READY)
		return answer == ANSWER_PENDING ? WALK_WAITING : WALK_COMPLEX;

	CfiStep step = cfi_row_step(row, registers, read_word, walk);

	walk->unreadable = 0;
	if (step == CFI_FAILED || step == CFI_ENTRY)
		return step == CFI_ENTRY ? WALK_WHOLE : WALK_COMPLEX;

	int stop = step_return(walk, registers->pc, registers->value[REGISTER_SP],
			       registers->known >> REGISTER_FP & 1 ? registers->value[REGISTER_FP]
								   : 0);

	if (step == CFI_INTERRUPTED) {
		memcpy(walk->frame.regs, registers->value,
		       MAX(32, REGISTER_LR + 1) * sizeof(__u64));
		walk->frame.exact = 1;
	}
	return stop;
}

static int step_by_either(Unwinder *unwinder, const Mapping *mapping, guint64 address,
			  const struct unwind_rule *rule)
{
	struct walk *walk = &unwinder->copy.walk;
	gboolean is_full = walk->frame.depth < unwinder->full_depth;
	int stop = is_full && rule->kind != RULE_SIGNAL ? step_by_row(unwinder, mapping, address)
							: WALK_COMPLEX;

	if (stop != WALK_COMPLEX)
		return stop;
	stop = step_by_rule(walk, walk, rule);
	if (is_full) {
		sync_registers(unwinder);
	} else if (stop == WALK_COMPLEX) {
		sync_registers(unwinder);
		stop = step_by_row(unwinder, mapping, address);
	}
	return stop;
}

static Answer find_file_rule(Capture *capture, const Mapping *mapping, guint64 address,
			     struct unwind_rule *rule)
{
	guint64 offset = mapping_offset(mapping, address);
	guint32 id = object_id(mapping->object);
	const struct unwind_rule *found = capture_find_rule(capture, id, offset);

	if (!found) {
		RuleChunk chunk;
		Answer answer = object_rules(mapping->object, offset >> CHUNK_SHIFT, &chunk);

		if (answer == ANSWER_PENDING || answer == ANSWER_FAILED)
			return answer;
		capture_add_rules(capture, id, offset >> CHUNK_SHIFT,
				  answer == ANSWER_READY ? &chunk : NULL);
		found = capture_find_rule(capture, id, offset);
	}
	*rule = *found;
	return ANSWER_READY;
}

static Answer give_file_rule(void *capture, const Mapping *mapping, guint64 address,
			     struct unwind_rule *rule)
{
	return find_file_rule(capture, mapping, address, rule);
}

static int step_by_runtime(Unwinder *unwinder, guint claimant)
{
	struct walk *walk = &unwinder->copy.walk;
	int stop = walk_take_up(walk, claimant) ? WALK_TOO_DEEP
						: runtime_of(walk->runtime.kind)->step(walk);

	sync_registers(unwinder);
	return stop == WALK_COMPLEX ? WALK_BAD_FRAME : stop;
}

static int step_generated(Unwinder *unwinder, const Mapping *mapping, Urgency urgency)
{
	const Services *services = unwinder->services;
	struct walk *walk = &unwinder->copy.walk;
	guint claimant = claimant_of_generated(walk);
	int stop = claimant ? step_by_runtime(unwinder, claimant) : WALK_NO_RULES;

	if (stop != WALK_NO_RULES) /* with which a runtime says that the code is not its own */
		return stop;
	walk->in_hand = 0;

	struct unwind_rule rule = {.kind = RULE_FRAME_POINTER};
	Answer answer = jit_frames_rule(services->jit, unwinder->head, walk, urgency,
					(FileRules){give_file_rule, services->capture}, &rule);

	if (step_emit(walk))
		return WALK_TOO_DEEP;
	if (answer != ANSWER_READY)
		return answer == ANSWER_PENDING ? WALK_WAITING : WALK_UNKNOWN_FRAME;
	walk->unreadable = unwinder->copy.outrun = 0;
	return step_by_either(unwinder, mapping, step_address(walk), &rule);
}

static int step(Unwinder *unwinder, Urgency urgency)
{
	const Services *services = unwinder->services;
	const SampleHead *head = unwinder->head;
	struct walk *walk = &unwinder->copy.walk;
	guint64 address = step_address(walk);
	guint claimant = claimant_of_address(walk, address);

	walk->bare = BARE_NO;
	if (claimant)
		return step_by_runtime(unwinder, claimant);

	const Mapping *mapping = space_find(head->process->space, address, head->time);

	if (!mapping)
		return WALK_NO_MAPPING;
	kernel_table_note(head->process, mapping);

	struct unwind_rule rule = {.kind = RULE_FRAME_POINTER};
	Answer answer = moved_code_settle(head->process, mapping, walk->frame.exact != 0,
					  tracker_time(services->tracker), urgency);

	if (answer == ANSWER_READY)
		return step_generated(unwinder, mapping, urgency);
	if (answer == ANSWER_NONE)
		answer = find_file_rule(services->capture, mapping, address, &rule);
	claimant = mapping->object ? claimant_of_bare(walk, object_id(mapping->object), &rule) : 0;
	if (claimant) {
		walk->bare = claim_bareness(&rule);
		return step_by_runtime(unwinder, claimant);
	}
	if (step_emit(walk))
		return WALK_TOO_DEEP;
	return answer == ANSWER_PENDING ? WALK_WAITING
					: step_by_either(unwinder, mapping, address, &rule);
}

/* A rule needs a register that only the frames nearer the leaf can give: go over them again. */
static gboolean restart_in_full(Unwinder *unwinder)
{
	StackCopy *copy = &unwinder->copy;
	struct walk *walk = &copy->walk;

	if (walk->frame.exact || walk->frame.depth < unwinder->full_depth ||
	    !stack_copy_holds(copy, copy->rest->leaf.sp))
		return FALSE;
	unwinder->full_depth = walk->frame.depth + 1;
	walk->frame = copy->rest->leaf;
	walk->in_hand = 0;
	g_array_set_size(copy->words, 0);
	sync_registers(unwinder);
	unwinder->kernel_count = 0;
	return TRUE;
}

static Truncation truncation_of(enum walk_stop stop)
{
	switch (stop) {
	case WALK_WHOLE:
	case WALK_NO_USER_STACK:
		return CUT_NONE;
	case WALK_GOING:
	case WALK_TOO_DEEP:
		return CUT_TOO_DEEP;
	case WALK_NO_MAPPING:
		return CUT_UNKNOWN_CODE;
	case WALK_COMPLEX:
		return CUT_COMPLEX;
	case WALK_UNREADABLE:
		return CUT_UNREADABLE;
	case WALK_32_BIT:
		return CUT_32_BIT;
	case WALK_OTHER_NAMESPACE:
		return CUT_NAMESPACE;
	default:
		return CUT_BAD_FRAME;
	}
}

static int walk_on(Unwinder *unwinder, Urgency urgency)
{
	StackCopy *copy = &unwinder->copy;
	struct walk *walk = &copy->walk;
	int stop = WALK_GOING;

	while (stop == WALK_GOING && walk->frame.depth < MAX_FRAMES) {
		guint length = copy->words->len;

		walk->unreadable = copy->outrun = 0;
		stop = step(unwinder, urgency);
		if (stop == WALK_WAITING && urgency != URGENCY_NOW)
			g_array_set_size(copy->words, length);
		else if (stop == WALK_COMPLEX && restart_in_full(unwinder))
			stop = WALK_GOING;
		else
			walk->frame.depth += stop == WALK_GOING;
	}
	return stop;
}

gboolean unwind(const Services *services, const SampleHead *head, const RawStack *raw,
		Urgency urgency, Unwinder **unwinder, WalkedStack *walked)
{
	guint count = raw->record.user_words;

	if (!WALK_IS_MISS(raw->record.stop)) {
		*walked = (WalkedStack){raw, raw_user_words(raw), count,
					raw->record.stop == WALK_32_BIT ? 0 : count,
					truncation_of(raw->record.stop)};
		return TRUE;
	}
	*unwinder = *unwinder ?: unwinder_new(services, head, raw);

	const StackCopy *copy = &(*unwinder)->copy;
	int stop = walk_on(*unwinder, urgency);

	*walked = (WalkedStack){raw, (const __u64 *)copy->words->data, copy->words->len,
				(*unwinder)->kernel_count, truncation_of(stop)};
	if (stop == WALK_WAITING)
		walked->cut = CUT_LATE_RULES;
	else if (stop == WALK_UNKNOWN_FRAME)
		walked->cut = CUT_JIT_FRAME;
	else if (copy->outrun && (stop == WALK_UNREADABLE || stop == WALK_COMPLEX))
		walked->cut = CUT_BEYOND_COPY;
	return stop != WALK_WAITING || urgency == URGENCY_NOW;
}
