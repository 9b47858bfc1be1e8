#include "object/unwind/chunk.h"

#define FIRST_ROWS 2048

/* Rows start at different bytes, so a chunk's rules cannot outnumber the indexes. */
static void append(ChunkBuilder *builder, guint32 end, const struct unwind_rule *rule)
{
	RuleRow row = {builder->end, interner_add(&builder->rules, rule)};

	builder->end = end;
	if (builder->row_count && builder->rows[builder->row_count - 1].rule == row.rule)
		return;
	if (builder->row_count == builder->row_room) {
		builder->row_room = MAX(2 * builder->row_room, FIRST_ROWS);
		builder->rows = g_renew(RuleRow, builder->rows, builder->row_room);
	}
	builder->rows[builder->row_count++] = row;
}

static void skip_to(ChunkBuilder *builder, guint32 offset)
{
	if (offset > builder->end)
		append(builder, offset, &(struct unwind_rule){.kind = RULE_NONE});
}

static void take_row(RowSink *sink, Span span, const Row *row, const guint8 *expressions)
{
	ChunkBuilder *builder = (ChunkBuilder *)sink;
	guint32 end = span.end - builder->base;

	if (end <= builder->end)
		return;
	skip_to(builder, span.start - builder->base);
	if (row) {
		struct unwind_rule rule = row_compact(row, expressions, builder->cpu);

		if (rule.kind == RULE_CFA)
			rule.is_inferred = (gint16)sink->is_inferring;
		append(builder, end, &rule);
	} else if (builder->row_count) {
		builder->end = end; /* padding costs no row */
	}
}

void chunk_builder_init(ChunkBuilder *builder, const Cpu *cpu)
{
	*builder = (ChunkBuilder){.sink.take = take_row, .cpu = cpu};
}

void chunk_builder_clear(ChunkBuilder *builder)
{
	g_clear_pointer(&builder->rows, g_free);
	interner_clear(&builder->rules);
}

void chunk_builder_begin(ChunkBuilder *builder)
{
	chunk_builder_clear(builder);
	builder->end = builder->row_count = builder->row_room = 0;
	interner_init(&builder->rules, sizeof(struct unwind_rule), sizeof(struct unwind_rule));
}

RuleChunk chunk_builder_finish(ChunkBuilder *builder)
{
	skip_to(builder, CHUNK_SIZE);
	return (RuleChunk){builder->rows, interner_at(&builder->rules, 0), builder->row_count,
			   builder->rules.length};
}
