/* Reads the names of Ruby's strings, methods and classes. */
#pragma once

#include "runtime/memory.h"
#include "runtime/ruby/build.h"

typedef struct {
	RubyBuild build;
	Memory memory;
	guint64 bias;
} RubyHeap;

/* Each returns new, valid UTF-8, or NULL. `hash` gets what the walker makes of the same string. */
char *ruby_read_string(const RubyHeap *heap, guint64 string, guint64 *hash);
char *ruby_read_id(const RubyHeap *heap, guint64 id);
/* What goes before the name of a method of this class: "Foo#" or "Foo.". NULL if it has no name. */
char *ruby_read_owner(const RubyHeap *heap, guint64 class);
