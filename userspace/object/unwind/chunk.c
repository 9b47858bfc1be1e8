#include "object/unwind/chunk.h"

typedef struct {
	struct unwind_rule rule;
	guint16 index;
} IndexedRule;

static guint hash_rule(const void *key)
{
	guint64 words[2];

	memcpy(words, key, sizeof(words));
	return (words[0] * 0x9e3779b97f4a7c15 + words[1] * 0xc2b2ae3d27d4eb4f) >> 32;
}

static gboolean same_rule(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct unwind_rule)) == 0;
}

/* Rows start at different bytes, so a chunk's rules cannot outnumber the indexes. */
static void append(ChunkBuilder *builder, guint32 end, const struct unwind_rule *rule)
{
	IndexedRule *known = g_hash_table_lookup(builder->indexes, rule);

	if (!known) {
		known = g_new(IndexedRule, 1);
		*known = (IndexedRule){*rule, builder->rules->len};
		g_hash_table_add(builder->indexes, known);
		g_array_append_vals(builder->rules, rule, 1);
	}
	RuleRow row = {builder->end, known->index};
	guint count = builder->rows->len;

	if (count == 0 || g_array_index(builder->rows, RuleRow, count - 1).rule != row.rule)
		g_array_append_val(builder->rows, row);
	builder->end = end;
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
	} else if (builder->rows->len > 0) {
		builder->end = end; /* padding costs no row */
	}
}

void chunk_builder_init(ChunkBuilder *builder, const Cpu *cpu)
{
	*builder = (ChunkBuilder){.sink.take = take_row, .cpu = cpu};
}

void chunk_builder_clear(ChunkBuilder *builder)
{
	g_clear_pointer(&builder->rows, g_array_unref);
	g_clear_pointer(&builder->rules, g_array_unref);
}

void chunk_builder_begin(ChunkBuilder *builder)
{
	chunk_builder_clear(builder);
	builder->end = 0;
	builder->rows = g_array_new(FALSE, FALSE, sizeof(RuleRow));
	builder->rules = g_array_new(FALSE, FALSE, sizeof(struct unwind_rule));
	builder->indexes = g_hash_table_new_full(hash_rule, same_rule, g_free, NULL);
}

RuleChunk chunk_builder_finish(ChunkBuilder *builder)
{
	skip_to(builder, CHUNK_SIZE);
	g_clear_pointer(&builder->indexes, g_hash_table_unref);
	return (RuleChunk){
		.rows = (const RuleRow *)builder->rows->data,
		.rules = (const struct unwind_rule *)builder->rules->data,
		.row_count = builder->rows->len,
		.rule_count = builder->rules->len,
	};
}
