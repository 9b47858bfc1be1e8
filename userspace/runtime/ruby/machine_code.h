/* What a CPU's instructions show in the few functions of Ruby's that build.c looks into. */
#pragma once

#include "base/cursor.h"
#include "bpf/runtime/ruby_types.h"

#define RUBY_MAX_FUNCTION_SIZE 8192

/* Addresses are as linked. */
typedef struct {
	guint64 address;
	gsize size;
	guint8 code[RUBY_MAX_FUNCTION_SIZE];
} RubyFunction;

typedef enum {
	FLOW_GOES_ON,
	FLOW_MAY_START, /* it goes on, and is padding or the start of a prologue */
	FLOW_CALLS,
	FLOW_BRANCHES,
	FLOW_JUMPS,
	FLOW_ENDS, /* a return, a trap, or a jump to no known place */
} RubyFlow;

typedef struct {
	RubyFlow flow;
	gsize end;    /* where the next instruction is in the function */
	gsize target; /* likewise of a direct call, branch or jump; it wraps around for earlier code
		       */
} RubyInstruction;

/* Each finder gives 0 if the code is not what it knows. */
typedef struct {
	RubyInstruction (*decode)(const RubyFunction *function, gsize at);
	/* In a function that reads a thread-local variable: what the loader fills in for that. */
	guint64 (*find_tls_slot)(const RubyFunction *function);
	/* In the function that looks up an ID: the variable that holds the table. */
	guint64 (*find_ids)(const RubyFunction *function);
	/* In rb_during_gc(): sets vm_heap and heap_flags. */
	void (*find_collector)(const RubyFunction *function, struct ruby_layout *walker);
	/* In rb_shape_get_shape_by_id(): where the VM has its list. */
	guint32 (*find_shapes)(const RubyFunction *function);
} RubyCpu;

/* Where in ruby_global_symbols the table is. */
#define RUBY_SYMBOLS_IDS 16

extern const RubyCpu ruby_x86_64, ruby_arm64;
