/* A JitProcess for this very process, whose perf map and jitdump a test writes. */
#pragma once

#include "jit/jit.h"
#include "jvmti/jitdump_format.h"

typedef struct {
	Clocks *clocks;
	Jit *jit;
	Root *root;
	JitProcess *process;
	char *folder, *map, *dump;
	JitName name; /* of the last answer */
	JitCode *code;
	JitCause cause;
} JitRig;

void jit_rig_set_up(JitRig *rig, const void *unused);
void jit_rig_tear_down(JitRig *rig, const void *unused);
#define jit_rig_test(path, function) \
	g_test_add(path, JitRig, NULL, jit_rig_set_up, function, jit_rig_tear_down)

void jit_rig_append(const char *path, const void *bytes, gsize size);
/* Appends to the map, and returns a question about a sample taken then. */
JitQuery jit_rig_write_map(JitRig *rig, const char *text);
/* A question about a sample taken now, which carries no length. */
JitQuery jit_rig_sample(const JitRig *rig);
/* Has the process map its jitdump. */
void jit_rig_map_dump(JitRig *rig);

/* The function, once the files have been read; or "pending", or "none". */
const char *jit_rig_ask(JitRig *rig, JitProcess *process, JitQuery query, guint64 address);
#define assert_named(rig, query, address, function) \
	g_assert_cmpstr(jit_rig_ask(rig, (rig)->process, query, address), ==, function)
#define assert_counted(rig, cause, count) \
	g_assert_cmpuint(jit_counters((rig)->jit).values[cause], ==, count)
