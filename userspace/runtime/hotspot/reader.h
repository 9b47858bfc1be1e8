/* Turns the walker's words into names. What it has seen lately needs no read of the JVM. */
#pragma once

#include "runtime/hotspot/layout.h"

typedef struct JvmReader JvmReader;

/* Copies `layout` and `memory`. */
JvmReader *jvm_reader_new(const JvmLayout *layout, const JvmMemory *memory);
void jvm_reader_free(JvmReader *reader);

void jvm_reader_read(JvmReader *reader, const RuntimeSample *sample, RuntimeStack *stack);
