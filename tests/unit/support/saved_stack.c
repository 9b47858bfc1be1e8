#include "tests/unit/support/saved_stack.h"

#include <unistd.h>

typedef struct {
	StackCopy copy;
	Process process;
	struct stack_rest rest;
	guint64 words[STACK_SIZE / 8];
} Saved;

struct walk *saved_stack_new(guint64 pc, guint64 sp, guint64 fp)
{
	Saved *saved = g_new0(Saved, 1);

	saved->process.thread = getpid();
	saved->rest.extents[0] = (struct stack_extent){STACK, STACK_SIZE / COPY_PAGE, 0};
	for (guint i = 0; i < G_N_ELEMENTS(saved->words); i++)
		saved->words[i] = 0xbad0000 + i * 4;
	saved->copy = (StackCopy){
		.walk.frame = {.pc = pc, .sp = sp, .fp = fp, .exact = 1},
		.rest = &saved->rest,
		.process = &saved->process,
	};
	return &saved->copy.walk;
}

void saved_stack_free(struct walk *walk)
{
	g_free(walk);
}

void saved_stack_put(struct walk *walk, guint64 address, guint64 word)
{
	g_assert_cmphex(address - STACK, <, STACK_SIZE);
	((Saved *)walk)->words[(address - STACK) / 8] = word;
}
