/* Turns the words of V8's walker into frames, for one process. */
#pragma once

#include "runtime/v8/heap.h"
#include "runtime/v8/maps.h"

typedef enum {
	V8_UNMAPPED,
	V8_IN_FILE,
	V8_GENERATED,
} V8Region;

/* The process, as the reader sees it. */
typedef struct {
	Memory memory;
	/* It gets the memory's context. */
	V8Region (*region)(const void *context, guint64 address, guint64 time);
	V8Maps *maps; /* the reader takes it; may be NULL */
} V8Subject;

typedef struct V8Reader V8Reader;

/* `budget` is the bytes that its functions may take, and likewise its code. */
V8Reader *v8_reader_new(const V8Subject *subject, const V8Layout *layout, gsize budget);
void v8_reader_free(V8Reader *reader);

void v8_reader_read(V8Reader *reader, const RuntimeSample *sample, RuntimeStack *stack);

/* The bytes that its caches take. */
gsize v8_reader_size(const V8Reader *reader);
/* Drops its caches; without `must`, only if they were started well before `time`. */
void v8_reader_shed(V8Reader *reader, guint64 time, gboolean must);
