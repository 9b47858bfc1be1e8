/* Turns the walker's words into names. What it has seen lately needs no read of the JVM. */
#pragma once

#include "runtime/hotspot/layout.h"

typedef struct JvmReader JvmReader;

/* Copies `layout` and `memory`. `budget` is the bytes that its names may take. */
JvmReader *jvm_reader_new(const JvmLayout *layout, const Memory *memory, gsize budget);
void jvm_reader_free(JvmReader *reader);

/* With a smaller one, it forgets its names. */
void jvm_reader_set_budget(JvmReader *reader, gsize budget);

void jvm_reader_read(JvmReader *reader, const RuntimeSample *sample, RuntimeStack *stack);

/* The time of the last sample with a frame that could no longer be read, or 0. */
guint64 jvm_reader_last_loss(const JvmReader *reader);
