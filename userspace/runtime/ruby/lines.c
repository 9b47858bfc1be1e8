#include "runtime/ruby/lines.h"

#include "bpf/runtime/ruby_types.h"

#define MAX_CODE_SIZE (1 << 20)

typedef struct {
	gint32 line, node;
	guint32 events;
} InstructionInfo;

/*
 * An index says at which positions the next InstructionInfo starts. It has 7-bit running counts for
 * the first positions, and then blocks with a bit for each.
 */
#define COUNTS_PER_WORD 9
#define COUNTED_POSITIONS 54
#define BLOCK_POSITIONS 512
#define BLOCK_HEAD_WORDS 2
#define BLOCK_WORDS (BLOCK_HEAD_WORDS + BLOCK_POSITIONS / 64)

static gsize index_words(guint32 size)
{
	guint32 counted = MIN(size, COUNTED_POSITIONS);

	return (counted + COUNTS_PER_WORD - 1) / COUNTS_PER_WORD +
	       (size - counted + BLOCK_POSITIONS - 1) / BLOCK_POSITIONS * BLOCK_WORDS;
}

/* How many infos start at or before `position`, of which `before` start before it. */
static guint32 count_at(const guint64 *index, guint32 position, guint32 before)
{
	if (position < COUNTED_POSITIONS)
		return index[position / COUNTS_PER_WORD] >> 7 * (position % COUNTS_PER_WORD) & 127;

	guint32 bit = position - COUNTED_POSITIONS;
	gsize block = index_words(COUNTED_POSITIONS) + (gsize)bit / BLOCK_POSITIONS * BLOCK_WORDS;

	return before +
	       (index[block + BLOCK_HEAD_WORDS + bit % BLOCK_POSITIONS / 64] >> bit % 64 & 1);
}

void ruby_lines_read(RubyLines *lines, const Memory *memory, guint64 address, guint32 code_size)
{
	struct {
		guint64 infos, positions;
		guint32 count;
		guint64 index;
	} table;

	if (!memory_read(memory, address, &table, sizeof(table)) || code_size > MAX_CODE_SIZE ||
	    !table.count || table.count > code_size)
		return;

	g_autofree InstructionInfo *infos = g_new(InstructionInfo, table.count);
	g_autofree guint64 *index = g_new(guint64, index_words(code_size));

	if (!memory_read(memory, table.infos, infos, table.count * sizeof(*infos)) ||
	    (table.count > 1 &&
	     !memory_read(memory, table.index, index, 8 * index_words(code_size))))
		return;

	GArray *starts = g_array_new(FALSE, FALSE, sizeof(RubyLine));
	RubyLine last = {0, 0};

	for (guint32 position = 0, count = 0; position < code_size; position++) {
		count = table.count > 1 ? count_at(index, position, count) : 1;

		guint32 line = count && count <= table.count ? MAX(infos[count - 1].line, 0) : 0;

		if (line != last.line) {
			last = (RubyLine){position, line};
			g_array_append_val(starts, last);
		}
	}
	lines->count = starts->len;
	lines->starts = (RubyLine *)g_array_free(starts, FALSE);
}

void ruby_lines_clear(RubyLines *lines)
{
	g_free(lines->starts);
}

guint32 ruby_line_at(const RubyLines *lines, guint32 position)
{
	guint after = position == RUBY_NO_POSITION ? 0 : lines->count;

	while (after && lines->starts[after - 1].position >= MAX(position, 1))
		after--;
	return after ? lines->starts[after - 1].line : 0;
}
