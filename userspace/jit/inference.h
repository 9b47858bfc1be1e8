/*
 * Rules for generated code that nothing describes, from its instructions in the live process. Such
 * code may keep no frame pointer, and following rbp would then skip callers or invent them.
 */
#pragma once

#include "bpf/walk.h"
#include "process/process.h"

typedef struct JitInference JitInference;

JitInference *jit_inference_new(void);
void jit_inference_free(JitInference *inference);

/* How many of a process's inferred frames the frame pointer would have got right, and wrong. */
typedef struct {
	guint64 framed, frameless;
} JitHabit;

/* Whether its frame pointers have proved good enough for the kernel to follow. */
gboolean jit_habit_is_framed(const JitHabit *habit);

/* Gives the rule for an address in a file's code. */
typedef struct {
	Answer (*find)(void *context, const Mapping *mapping, guint64 address,
		       struct unwind_rule *rule);
	void *context;
} FileRules;

typedef struct {
	const Process *process;
	JitHabit *habit;
	guint64 time, now; /* of the sample, and of the question */
	FileRules files;
} JitFrameQuery;

/*
 * The rule for the walk's current frame, which leads to an address just after a call. Where the
 * instructions give none, the frame pointer serves, unless the process's code seldom keeps one.
 */
Answer jit_infer_rule(JitInference *inference, const JitFrameQuery *query, struct walk *walk,
		      struct unwind_rule *rule);
