/*
 * The size of an Erlang function's frame. A new frame keeps what earlier calls left there until the
 * function's own first call, and only its size tells those return addresses from the true one.
 */
#pragma once

#include "runtime/interleave.h"
#include "runtime/memory.h"

/* In words, by what the code frees between `pc` and leaving `function`. 0 if that is not known. */
guint erlang_read_frame_size(const Memory *memory, AddressRange function, guint64 pc);
