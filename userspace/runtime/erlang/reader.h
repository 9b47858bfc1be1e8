/* Turns the walker's words into an Erlang process's frames, among its scheduler's native ones. */
#pragma once

#include "runtime/erlang/code.h"

void erlang_reader_read(const ErlangNode *node, const RuntimeSample *sample, RuntimeStack *stack);
