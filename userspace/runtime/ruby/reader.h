/* Turns the words of Ruby's walker into frames, and puts them among the native ones. */
#pragma once

#include "runtime/ruby/names.h"

/* What all Ruby processes share. */
typedef struct {
	Place *unknown, *collector, *jit;
	GArray *calls; /* the ScriptCalls of the sample in hand */
} RubyShared;

void *ruby_shared_new(void);
void ruby_shared_free(void *data);

typedef struct {
	RubyHeap heap;
	RubyShared *shared;
	NameCache *names;
} RubyReader;

void ruby_reader_read(const RubyReader *reader, const RuntimeSample *sample, RuntimeStack *stack);
