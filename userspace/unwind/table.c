/*
 * Sources of rows are asked in order of trust. Each describes the code that it has entries for, and
 * hands the stretches in between to the next.
 */
#include "unwind/table.h"

#include "base/order.h"
#include "unwind/chunk.h"
#include "unwind/fibers.h"
#include "unwind/go_rules.h"
#include "unwind/greenlet.h"
#include "unwind/program.h"
#include "unwind/starts.h"

/* A signal trampoline's entry is no longer than this. */
#define TRAMPOLINE_MAX 32

typedef enum {
	SOURCE_GO,
	SOURCE_EH_FRAME,
	SOURCE_DEBUG_FRAME,
	SOURCE_DEBUG_FILE,
	SOURCE_CODE,
} RuleSource;

struct UnwindTable {
	const Image *image, *debug;
	Image *raw;	/* which `image` is, for code in no file */
	const Cpu *cpu; /* NULL if the file is not understood */
	GoTable *go;
	guint opened; /* a bit per source */
	Entries *entries[SOURCE_CODE];
	GHashTable *starts;
	GArray *greenlet_roots; /* spans; NULL until they are looked for */
	GHashTable *found;	/* by chunk, the spans of the functions that have no entries */
	ChunkBuilder builder;
};

/* One function, as a source has it. */
typedef struct {
	Span span;
	union {
		Fde fde;
		GoFunction go;
	};
} CodeRange;

UnwindTable *unwind_table_new(const Image *image, const Image *debug)
{
	UnwindTable *table = g_new0(UnwindTable, 1);

	table->image = image;
	table->cpu = cpu_of(table->image->machine);
	table->debug = debug;
	chunk_builder_init(&table->builder, table->cpu);
	return table;
}

UnwindTable *unwind_table_new_raw(guint16 machine, const void *eh_frame, gsize size,
				  guint64 eh_frame_address, guint64 code_address, guint64 code_size)
{
	UnwindTable *table = g_new0(UnwindTable, 1);

	table->image = table->raw = image_of_code(code_address, code_size);
	table->cpu = cpu_of(machine);
	table->opened = G_MAXUINT;
	table->entries[SOURCE_EH_FRAME] =
		entries_from_bytes(cursor_of(eh_frame, size), eh_frame_address);
	chunk_builder_init(&table->builder, table->cpu);
	return table;
}

void unwind_table_free(UnwindTable *table)
{
	if (!table)
		return;
	go_table_free(table->go);
	image_free(table->raw);
	for (RuleSource source = 0; source < SOURCE_CODE; source++)
		entries_free(table->entries[source]);
	g_clear_pointer(&table->starts, g_hash_table_unref);
	g_clear_pointer(&table->greenlet_roots, g_array_unref);
	g_clear_pointer(&table->found, g_hash_table_unref);
	chunk_builder_clear(&table->builder);
	g_free(table);
}

static void open_source(UnwindTable *table, RuleSource source)
{
	if (table->opened >> source & 1)
		return;
	table->opened |= 1U << source;
	if (source == SOURCE_GO)
		table->go = go_table_new(table->image);
	else if (source == SOURCE_EH_FRAME)
		table->entries[source] = entries_from_eh_frame(table->image);
	else
		table->entries[source] = entries_from_debug_frame(
			source == SOURCE_DEBUG_FRAME ? table->image : table->debug);
}

/* The indexes of a source's functions, from the last that starts at or below an address. */
static Span functions_from(UnwindTable *table, RuleSource source, guint64 address)
{
	open_source(table, source);
	const Entries *entries = table->entries[source];

	if (source == SOURCE_GO && table->go)
		return (Span){go_table_find(table->go, address), go_table_count(table->go)};
	return entries ? (Span){entries_find(entries, address), entries_count(entries)} : (Span){0};
}

static gboolean get_function(UnwindTable *table, RuleSource source, guint32 index,
			     CodeRange *function)
{
	if (source == SOURCE_GO ? !go_table_get(table->go, index, &function->go)
				: !entries_get(table->entries[source], index, &function->fde))
		return FALSE;
	function->span = source == SOURCE_GO ? function->go.span : function->fde.span;
	return TRUE;
}

/* The source that describes an address, which is SOURCE_CODE if no table does. */
static RuleSource find_function(UnwindTable *table, guint64 address, CodeRange *function)
{
	for (RuleSource source = 0; source < SOURCE_CODE; source++) {
		Span indexes = functions_from(table, source, address);

		for (guint32 i = indexes.start; i < indexes.end; i++) {
			if (!get_function(table, source, i, function))
				continue;
			if (span_has(function->span, address))
				return source;
			if (function->span.start > address)
				break;
		}
	}
	return SOURCE_CODE;
}

/* A trampoline's own entry, where it has one, may be missing its mark or be plain wrong. */
static void describe_trampoline(UnwindTable *table, Span span, RowSink *sink)
{
	if (span.end - span.start > TRAMPOLINE_MAX)
		return;
	Cursor code = image_at(table->image, span.start);
	gsize padding = table->cpu->padding(cursor_of(code.at, MIN(cursor_left(&code), 4)));

	cursor_bytes(&code, padding);
	gsize length = table->cpu->trampoline(code);

	/* Return addresses are looked up a byte early; in x86's system call, the PC is past the
	 * end. */
	Span covered = {span.start - !padding,
			span.start + padding + length + !table->cpu->has_link};

	if (length > 0)
		cpu_emit_signal(table->cpu, covered, sink);
}

static void describe_function(UnwindTable *table, RuleSource source, const CodeRange *function,
			      RowSink *sink)
{
	if (table->image->is_program && function->span.start == table->image->entry) {
		row_emit(sink, function->span, &(Row){.kind = ROW_ENTRY}, NULL);
		return;
	}
	describe_trampoline(table, function->span, sink);
	if (source == SOURCE_GO)
		go_describe(&function->go, table->image, table->cpu, sink);
	else
		program_run(&function->fde, table->image, table->cpu, sink);
}

/* Keeps the first row that it is given, as a rule or whole. */
typedef struct {
	RowSink sink;
	const Cpu *cpu;
	gboolean taken, wants_row;
	struct unwind_rule rule;
	CfiRow *row;
} Probe;

static void probe_take(RowSink *sink, Span span G_GNUC_UNUSED, const Row *row,
		       const guint8 *expressions)
{
	Probe *probe = (Probe *)sink;

	if (probe->taken || !row)
		return;
	probe->taken = TRUE;
	probe->rule = row_compact(row, expressions, probe->cpu);
	if (probe->wants_row && probe->rule.kind != RULE_NONE)
		probe->row = row_flatten(row, expressions, probe->cpu);
}

static Probe probe_at(const UnwindTable *table, guint64 address)
{
	return (Probe){.sink = {.wanted = {address, address + 1}, .take = probe_take},
		       .cpu = table->cpu};
}

static struct unwind_rule gap_rule_at(const Gap *gap, guint64 address)
{
	UnwindTable *table = gap->context;
	Probe probe = probe_at(table, address);
	CodeRange function;
	RuleSource source = find_function(table, address, &function);

	if (source != SOURCE_CODE)
		describe_function(table, source, &function, &probe.sink);
	return probe.rule;
}

static gboolean gap_starts_function(const Gap *gap, guint64 address)
{
	UnwindTable *table = gap->context;

	if (!table->starts)
		table->starts = starts_read(table->image);
	return g_hash_table_contains(table->starts, GSIZE_TO_POINTER(address));
}

/* An executable segment may hold data too. Sections tell them apart, if the file has any. */
static void describe_code(UnwindTable *table, Span span, RowSink *sink)
{
	Gap gap = {table->image, span, gap_rule_at, gap_starts_function, table};
	Elf *elf = table->image->elf;
	gboolean has_sections = FALSE;
	GElf_Shdr header;

	if (!elf)
		return;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR))
			continue;
		has_sections = TRUE;
		gap.span =
			span_common(span, (Span){header.sh_addr, header.sh_addr + header.sh_size});
		Span wanted = span_common(gap.span, sink->wanted);

		if (wanted.start < wanted.end) {
			table->cpu->describe_gap(&gap, sink);
			span.start = gap.span.end;
		}
	}
	if (!has_sections)
		table->cpu->describe_gap(&gap, sink);
}

static gboolean is_padding(const UnwindTable *table, Span span)
{
	Cursor code = image_at(table->image, span.start);
	gsize size = span.end - span.start;

	return size < 256 && table->cpu->padding(cursor_slice(&code, size)) == size;
}

static void describe(UnwindTable *table, RuleSource source, Span span, RowSink *sink);

static void describe_gap(UnwindTable *table, RuleSource next, Span span, RowSink *sink)
{
	Span wanted = span_common(span, sink->wanted);

	if (wanted.start >= wanted.end)
		return;
	if (!is_padding(table, span)) {
		describe(table, next, span, sink);
		return;
	}
	/* The byte before a trampoline stands for it. */
	gboolean before_trampoline = table->cpu->trampoline(image_at(table->image, span.end)) > 0;

	row_emit(sink, (Span){span.start, span.end - before_trampoline}, NULL, NULL);
	if (before_trampoline)
		cpu_emit_signal(table->cpu, (Span){span.end - 1, span.end}, sink);
}

/* `span` is all that the sources before this one left open around the wanted code. */
static void describe(UnwindTable *table, RuleSource source, Span span, RowSink *sink)
{
	if (source == SOURCE_CODE) {
		sink->is_inferring = TRUE;
		describe_code(table, span, sink);
		sink->is_inferring = FALSE;
		return;
	}
	Span wanted = sink->wanted;
	Span indexes = functions_from(table, source, MAX(span.start, wanted.start));
	CodeRange function;

	for (guint32 i = indexes.start; i < indexes.end && span.start < MIN(span.end, wanted.end);
	     i++) {
		if (!get_function(table, source, i, &function) || function.span.end <= span.start)
			continue;
		describe_gap(table, source + 1,
			     (Span){span.start, MIN(function.span.start, span.end)}, sink);
		/* What follows the function is looked at next, to see if it is padding. */
		__builtin_prefetch(image_at(table->image, function.span.end).at);
		sink->wanted = span_common(wanted, span_common(span, function.span));
		if (sink->wanted.start < sink->wanted.end)
			describe_function(table, source, &function, sink);
		sink->wanted = wanted;
		span.start = function.span.end;
	}
	describe_gap(table, source + 1, span, sink);
}

static Span function_span(void *table, guint64 address)
{
	CodeRange function;

	return find_function(table, address, &function) == SOURCE_CODE ? (Span){0} : function.span;
}

/* Where a fiber's stack ends, whatever the file's tables say, and then all the rest. */
static void describe_segment(UnwindTable *table, const Segment *segment, RowSink *sink)
{
	Span wanted = sink->wanted, rest = wanted;
	g_autoptr(GArray) roots = fibers_find_bases(table->image, wanted);

	if (!table->greenlet_roots)
		table->greenlet_roots = greenlet_find_roots(table->image, function_span, table);
	g_array_append_vals(roots, table->greenlet_roots->data, table->greenlet_roots->len);
	g_array_sort(roots, order_u64);
	for (guint i = 0; i < roots->len; i++) {
		Span root = span_common(g_array_index(roots, Span, i), rest);

		if (root.start >= root.end)
			continue;
		sink->wanted = (Span){rest.start, root.start};
		describe(table, SOURCE_GO, segment->span, sink);
		sink->wanted = wanted;
		row_emit(sink, root, &(Row){.kind = ROW_ENTRY}, NULL);
		rest.start = root.end;
	}
	sink->wanted = rest;
	describe(table, SOURCE_GO, segment->span, sink);
	sink->wanted = wanted;
}

RuleChunk unwind_table_chunk(UnwindTable *table, guint32 chunk)
{
	ChunkBuilder *builder = &table->builder;
	Span offsets = {(guint64)chunk << CHUNK_SHIFT, ((guint64)chunk + 1) << CHUNK_SHIFT};

	chunk_builder_begin(builder);
	/* Following instructions is too slow to do again when a function's bounds are asked for. */
	if (!table->found)
		table->found =
			g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	builder->sink.functions = g_array_new(FALSE, FALSE, sizeof(Span));
	g_hash_table_insert(table->found, GUINT_TO_POINTER(chunk), builder->sink.functions);
	for (guint i = 0; table->cpu && i < table->image->segment_count; i++) {
		const Segment *segment = &table->image->segments[i];
		guint64 bias = segment->span.start - segment->offset;
		Span part = span_common(offsets, (Span){segment->offset, segment->span.end - bias});

		if (!segment->executable || part.start >= part.end)
			continue;
		builder->base = offsets.start + bias;
		builder->sink.wanted = (Span){part.start + bias, part.end + bias};
		describe_segment(table, segment, &builder->sink);
	}
	return chunk_builder_finish(builder);
}

CfiRow *unwind_table_row(UnwindTable *table, guint64 offset)
{
	const Segment *segment = table->cpu ? image_code_segment(table->image, offset) : NULL;

	if (!segment)
		return NULL;
	Probe probe = probe_at(table, segment_address(segment, offset));

	probe.wants_row = TRUE;
	describe_segment(table, segment, &probe.sink);
	return probe.row;
}

static gboolean find_in_code(UnwindTable *table, guint64 offset, guint64 address, Span *span)
{
	gpointer chunk = GUINT_TO_POINTER(offset >> CHUNK_SHIFT);

	if (!table->found || !g_hash_table_contains(table->found, chunk))
		unwind_table_chunk(table, GPOINTER_TO_UINT(chunk));

	const GArray *spans = g_hash_table_lookup(table->found, chunk);

	for (guint i = 0; i < spans->len; i++) {
		*span = g_array_index(spans, Span, i);
		if (span_has(*span, address))
			return TRUE;
	}
	return FALSE;
}

gboolean unwind_table_function(UnwindTable *table, guint64 offset, guint64 *start, guint64 *end)
{
	const Segment *segment = table->cpu ? image_code_segment(table->image, offset) : NULL;
	CodeRange function;

	if (!segment)
		return FALSE;
	guint64 address = segment_address(segment, offset);
	gsize trampoline = table->cpu->trampoline(image_at(table->image, address + 1))
				   ?: fibers_base_length(table->image, address + 1);

	if (trampoline > 0)
		function.span = (Span){address + 1, address + 1 + trampoline};
	else if (find_function(table, address, &function) == SOURCE_CODE &&
		 !find_in_code(table, offset, address, &function.span))
		return FALSE;
	else if (table->cpu->trampoline(image_at(table->image, function.span.start + 1)) > 0)
		function.span.start++;
	*start = function.span.start;
	*end = function.span.end;
	return TRUE;
}
