#include "unwind/chunk.h"

#define FIRST_ROWS 2048

/* Rows start at different bytes, so a chunk's rules cannot outnumber the indexes. */
static void append(ChunkBuilder *builder, guint32 end, guint16 rule)
{
	RuleRow row = {builder->end, rule};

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
		append(builder, offset,
		       interner_add(&builder->rules, &(struct unwind_rule){.kind = RULE_NONE}));
}

static guint16 add_rule(ChunkBuilder *builder, const Row *row, const guint8 *expressions)
{
	struct unwind_rule rule = row_compact(row, expressions, builder->cpu);

	if (rule.kind == RULE_CFA)
		rule.is_inferred = (gint16)builder->sink.is_inferring;
	return interner_add(&builder->rules, &rule);
}

/* All that the rule of an ordinary row depends on, or 0 for any other row. */
static guint64 shape_of(const ChunkBuilder *builder, const Row *row)
{
	const Cpu *cpu = builder->cpu;
	const Value *fp = &row->columns[cpu->fp], *ra = &row->columns[cpu->return_column];

	if (row->kind != ROW_CALL || row->return_column != cpu->return_column ||
	    row->cfa.kind != VALUE_REGISTER || row->columns[cpu->sp].kind != VALUE_DEFAULT ||
	    (fp->kind | ra->kind) > VALUE_AT_CFA || builder->sink.is_inferring ||
	    ((guint32)row->cfa.operand | -(guint32)fp->operand | -(guint32)ra->operand) >> 16)
		return 0;
	return 1ULL << 63 | (guint64)row->cfa.column << 52 |
	       (guint64)(fp->kind << 2 | ra->kind) << 48 | (guint64)(guint16)ra->operand << 32 |
	       (guint64)(guint16)fp->operand << 16 | row->cfa.operand;
}

/* Thousands of rows have a few dozen shapes. */
static guint16 rule_for(ChunkBuilder *builder, const Row *row, const guint8 *expressions)
{
	guint64 shape = shape_of(builder, row);
	guint slot = shape * 0x9e3779b97f4a7c15 >> (64 - CHUNK_SHAPE_BITS);

	if (!shape || builder->shapes[slot] != shape) {
		builder->shapes[slot] = shape;
		builder->shape_rules[slot] = add_rule(builder, row, expressions);
	}
	return builder->shape_rules[slot];
}

static void take_row(RowSink *sink, Span span, const Row *row, const guint8 *expressions)
{
	ChunkBuilder *builder = (ChunkBuilder *)sink;
	guint32 end = span.end - builder->base;

	if (end <= builder->end)
		return;
	skip_to(builder, span.start - builder->base);
	if (row)
		append(builder, end, rule_for(builder, row, expressions));
	else if (builder->row_count)
		builder->end = end; /* padding costs no row */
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
	memset(builder->shapes, 0, sizeof(builder->shapes));
	interner_init(&builder->rules, sizeof(struct unwind_rule), sizeof(struct unwind_rule));
}

RuleChunk chunk_builder_finish(ChunkBuilder *builder)
{
	skip_to(builder, CHUNK_SIZE);
	return (RuleChunk){builder->rows, interner_at(&builder->rules, 0), builder->row_count,
			   builder->rules.length};
}
