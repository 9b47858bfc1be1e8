/* Where a Go program keeps its goroutines, and which of its code only waits for work. */
#pragma once

#include "elf/go/function.h"

/* Shows it each of the file's functions, in order. `scheduler` starts as zeroes. */
void go_scheduler_note(GoScheduler *scheduler, const Image *image, const GoFunction *function);
/* The address of runtime.waitReasonStrings, or 0. */
guint64 go_find_wait_reasons(const Image *image);
