/* Java threads' names, which are strings in the heap. The tables lack some of the way there. */
#pragma once

#include "runtime/hotspot/layout.h"

enum {
	THREAD_LIST,
	THREAD_NAME_FIELD,
	THREAD_VALUE_FIELD,
	THREAD_CODER_FIELD,
	THREAD_OLD_VALUE_FIELD, /* as 11 spells those two */
	THREAD_OLD_CODER_FIELD,
	THREAD_COMPRESSES_CLASSES,
	THREAD_COMPACTS_HEADERS,
	THREAD_SYMBOLS
};

extern const char *const jvm_thread_symbols[THREAD_SYMBOLS];

typedef struct JvmThreads JvmThreads;

/* The symbols are addresses, or 0. All must outlive it. */
JvmThreads *jvm_threads_new(const JvmLayout *layout, const Memory *memory, const guint64 *symbols,
			    const guint64 *chunk_symbols);
void jvm_threads_free(JvmThreads *threads);

/* A ThreadNameReader, whose context is a JvmThreads. */
char *jvm_thread_name(void *context, const RuntimeSample *sample, guint32 tid);
