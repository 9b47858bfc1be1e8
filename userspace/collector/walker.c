#include "collector/walker.h"

#include "bpf/step.h"
#include "collector/roster.h"
#include "collector/stack_copy.h"

/* A step's own result, beside those of enum walk_stop. */
#define WALK_WAITING (-1)

struct Walker {
	StackCopy copy;
	Pending *pending;
	/* Frames above this depth are stepped by full rows, which keep all registers up to date. */
	guint32 full_depth;
	CfiRegisters registers;
};

static void sync_registers(Walker *walker)
{
	const struct frame *frame = &walker->copy.walk.frame;
	CfiRegisters *registers = &walker->registers;

	G_STATIC_ASSERT(sizeof(registers->value) == sizeof(frame->regs));
	memcpy(registers->value, frame->regs, sizeof(registers->value));
	registers->value[REGISTER_SP] = frame->sp;
	registers->value[REGISTER_FP] = frame->fp;
	registers->known = frame->exact ? (1ULL << CFI_REGISTERS) - 1
					: 1ULL << REGISTER_SP | 1ULL << REGISTER_FP;
	registers->pc = frame->pc;
}

Walker *walker_new(Pending *pending, const struct runtime_entry *runtime)
{
	Walker *walker = g_new0(Walker, 1);
	const __u64 *words = pending_user_words(pending);

	walker->pending = pending;
	walker->copy.process = pending->process;
	walker->copy.rest = (const struct stack_rest *)(words + pending->record.user_words);
	walker->copy.words = g_array_new(FALSE, FALSE, sizeof(__u64));
	walker->copy.walk.frame = walker->copy.rest->missed;
	if (runtime)
		walker->copy.walk.runtime = *runtime;
	g_array_append_vals(walker->copy.words, words, pending->record.user_words);
	return walker;
}

void walker_free(Walker *walker)
{
	if (!walker)
		return;
	g_array_unref(walker->copy.words);
	g_free(walker);
}

static gboolean read_word(void *context, guint64 address, guint64 *word)
{
	struct walk *walk = context;

	walk->unreadable = 0;
	*word = walk_stack_word(walk, address);
	return !walk->unreadable;
}

/* Steps by the full CFI row. WALK_COMPLEX if there is none, or it cannot be worked out. */
static int step_by_row(Walker *walker, const Mapping *mapping, guint64 address)
{
	struct walk *walk = &walker->copy.walk;
	CfiRegisters *registers = &walker->registers;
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

static int step_by_either(Walker *walker, const Mapping *mapping, guint64 address,
			  const struct unwind_rule *rule)
{
	struct walk *walk = &walker->copy.walk;
	gboolean is_full = walk->frame.depth < walker->full_depth;
	int stop = is_full && rule->kind != RULE_SIGNAL ? step_by_row(walker, mapping, address)
							: WALK_COMPLEX;

	if (stop != WALK_COMPLEX)
		return stop;
	stop = step_by_rule(walk, walk, rule);
	if (is_full) {
		sync_registers(walker);
	} else if (stop == WALK_COMPLEX) {
		sync_registers(walker);
		stop = step_by_row(walker, mapping, address);
	}
	return stop;
}

static Answer find_file_rule(RuleCache *rules, const Mapping *mapping, guint64 address,
			     struct unwind_rule *rule)
{
	guint64 offset = mapping_offset(mapping, address);
	guint32 id = object_id(mapping->object);
	const struct unwind_rule *found = rule_cache_find(rules, id, offset);

	if (!found) {
		RuleChunk chunk;
		Answer answer = object_rules(mapping->object, offset >> CHUNK_SHIFT, &chunk);

		if (answer == ANSWER_PENDING || answer == ANSWER_FAILED)
			return answer;
		rule_cache_add(rules, id, offset >> CHUNK_SHIFT,
			       answer == ANSWER_READY ? &chunk : NULL);
		found = rule_cache_find(rules, id, offset);
	}
	*rule = *found;
	return ANSWER_READY;
}

static int step_by_runtime(Walker *walker)
{
	int stop = walker->pending->runtime->step(&walker->copy.walk);

	sync_registers(walker);
	return stop == WALK_COMPLEX ? WALK_BAD_FRAME : stop;
}

static int step(Walker *walker, const WalkerTools *tools, gboolean hurry)
{
	struct walk *walk = &walker->copy.walk;
	Pending *pending = walker->pending;
	guint64 address = step_address(walk);

	walk->bare = BARE_NO;
	if (step_is_claimed(&walk->runtime, address))
		return step_by_runtime(walker);

	const Mapping *mapping = space_find(pending->process->space, address, pending->record.time);

	if (!mapping)
		return WALK_NO_MAPPING;
	roster_note(pending->process, mapping);

	struct unwind_rule rule = {.kind = RULE_FRAME_POINTER};
	Answer answer = mapping_is_generated(mapping);

	if (answer == ANSWER_READY && walk->runtime.flags & RUNTIME_CLAIMS_GENERATED)
		return step_by_runtime(walker);
	if (answer == ANSWER_READY)
		answer = jit_frames_rule(tools->jit, pending->process, &pending->record, address,
					 hurry, &rule);
	else if (answer == ANSWER_NONE)
		answer = find_file_rule(tools->rules, mapping, address, &rule);
	if (mapping->object)
		walk->bare = step_bareness(&walk->runtime, object_id(mapping->object), &rule);
	if (walk->bare)
		return step_by_runtime(walker);
	if (step_emit(walk))
		return WALK_TOO_DEEP;
	return answer == ANSWER_PENDING ? WALK_WAITING
					: step_by_either(walker, mapping, address, &rule);
}

/* A rule needs a register that only the frames nearer the leaf can give: go over them again. */
static gboolean restart_in_full(Walker *walker)
{
	StackCopy *copy = &walker->copy;
	struct walk *walk = &copy->walk;

	if (walk->frame.exact || walk->frame.depth < walker->full_depth ||
	    !stack_copy_holds(copy, copy->rest->leaf.sp))
		return FALSE;
	walker->full_depth = walk->frame.depth + 1;
	walk->frame = copy->rest->leaf;
	memset(walk->runtime_state, 0, sizeof(walk->runtime_state));
	g_array_set_size(copy->words, 0);
	sync_registers(walker);
	walker->pending->record.user_words = 0; /* none of the kernel's steps is left to doubt */
	return TRUE;
}

gboolean walker_run(Walker *walker, const WalkerTools *tools, gboolean hurry)
{
	StackCopy *copy = &walker->copy;
	struct walk *walk = &copy->walk;
	int stop = WALK_GOING;

	while (stop == WALK_GOING && walk->frame.depth < MAX_FRAMES) {
		guint length = copy->words->len;

		walk->unreadable = copy->outrun = 0;
		stop = step(walker, tools, hurry);
		if (stop == WALK_WAITING && !hurry) {
			g_array_set_size(copy->words, length);
			return FALSE;
		}
		if (stop == WALK_COMPLEX && restart_in_full(walker))
			stop = WALK_GOING;
		else
			walk->frame.depth += stop == WALK_GOING;
	}
	if (stop == WALK_WAITING)
		walker->pending->cut = CUT_LATE_RULES;
	else if (copy->outrun && (stop == WALK_UNREADABLE || stop == WALK_COMPLEX))
		walker->pending->cut = CUT_BEYOND_COPY;
	else
		walker->pending->cut = walker_truncation(stop);
	return TRUE;
}

const GArray *walker_words(const Walker *walker)
{
	return walker->copy.words;
}

Truncation walker_truncation(enum walk_stop stop)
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
