/* Gathers rows into one chunk's compact rules, each of which is stored once. */
#pragma once

#include "base/interner.h"
#include "unwind/cpu.h"
#include "unwind/rule_chunk.h"

#define CHUNK_SHAPE_BITS 7

typedef struct {
	RowSink sink;
	const Cpu *cpu;
	guint64 base; /* the address that the chunk's first byte has, in the segment at hand */
	guint32 end;  /* of the rows so far */
	RuleRow *rows;
	guint32 row_count, row_room;
	Interner rules;
	guint64 shapes[1 << CHUNK_SHAPE_BITS]; /* of recent rows, and then their rules */
	guint16 shape_rules[1 << CHUNK_SHAPE_BITS];
} ChunkBuilder;

void chunk_builder_init(ChunkBuilder *builder, const Cpu *cpu);
void chunk_builder_clear(ChunkBuilder *builder);

void chunk_builder_begin(ChunkBuilder *builder);
/* Code that got no row gets RULE_NONE. The result is valid until the next beginning. */
RuleChunk chunk_builder_finish(ChunkBuilder *builder);
