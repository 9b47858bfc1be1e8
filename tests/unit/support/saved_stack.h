/* A stack that a test writes word by word, to be walked by bpf/step.h for any CPU. */
#pragma once

#include "collector/stack_copy.h"

/* The stack spans two pages from here. The tests' code is in this process's own memory. */
#define STACK 0x7000000000ULL
#define STACK_SIZE (2ULL * COPY_PAGE)

/* A walk that stands in a leaf. Every word of its stack is junk. */
struct walk *saved_stack_new(guint64 pc, guint64 sp, guint64 fp);
void saved_stack_free(struct walk *walk);
typedef struct walk SavedStack;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SavedStack, saved_stack_free)

void saved_stack_put(struct walk *walk, guint64 address, guint64 word);

#define RULE(...) (&(struct unwind_rule){.kind = RULE_CFA, __VA_ARGS__})
#define RULE_OF_KIND(name) (&(struct unwind_rule){.kind = (name)})

#define assert_stop(walk, rule, stop) g_assert_cmpint(step_by_rule(walk, walk, rule), ==, stop)
#define assert_step(walk, rule, caller_pc, caller_sp) \
	do { \
		assert_stop(walk, rule, WALK_GOING); \
		g_assert_cmphex((walk)->frame.pc, ==, caller_pc); \
		g_assert_cmphex((walk)->frame.sp, ==, caller_sp); \
	} while (0)
