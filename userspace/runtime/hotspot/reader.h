/* Turns the walker's words into names. What it has seen lately needs no read of the JVM. */
#pragma once

#include "runtime/hotspot/reuse.h"

typedef struct JvmReader JvmReader;

/* Copies `layout` and `memory`. `budget` is the bytes that its names may take. */
JvmReader *jvm_reader_new(const JvmLayout *layout, const Memory *memory,
			  const guint64 reuse_symbols[REUSE_SYMBOLS], gsize budget);
void jvm_reader_free(JvmReader *reader);

/* The bytes that its names take, and forgetting the colder of them. */
gsize jvm_reader_size(const JvmReader *reader);
void jvm_reader_shed(JvmReader *reader);

void jvm_reader_read(JvmReader *reader, const RuntimeSample *sample, RuntimeStack *stack);

/* The time of the last sample with a frame that could no longer be read, or 0. */
guint64 jvm_reader_last_loss(const JvmReader *reader);
