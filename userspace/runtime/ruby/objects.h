/* The walker's view of Ruby's objects, over a process's memory. */
#pragma once

#include "runtime/memory.h"

typedef const Memory ruby_memory;
#define ruby_read(memory, buffer, size, address) memory_read(memory, address, buffer, size)

#include "bpf/runtime/ruby_objects.h"
