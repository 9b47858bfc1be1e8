#include "jit/blocks.h"

#define FIRST_BLOCK_SIZE (32 * 1024U)
#define MAX_BLOCKS 4096

/* It ends where the next one starts. */
typedef struct {
	guint64 offset;
	guint64 oldest, newest;	 /* bounds on its records' times */
	guint64 lowest, highest; /* the numbers of its loads */
	JitRegions regions;
} Block;

struct JitBlocks {
	gboolean is_dump, unreadable, has_rules;
	Jitdump dump;
	GArray *blocks;
	guint64 block_size;
	guint64 end, last_record, newest;
};

typedef struct {
	JitBlocks *blocks;
	const JitReading *reading;
	JitWindow *window;
	JitEpoch *epoch;
	guint64 time; /* of the look */
	JitRegions wanted;
	gboolean again; /* over what has been read before */
} BlockScan;

JitBlocks *jit_blocks_new(gboolean is_dump, guint64 offset)
{
	JitBlocks *blocks = g_new0(JitBlocks, 1);

	blocks->is_dump = is_dump;
	blocks->blocks = g_array_new(FALSE, FALSE, sizeof(Block));
	blocks->block_size = FIRST_BLOCK_SIZE;
	blocks->end = offset;
	return blocks;
}

void jit_blocks_free(JitBlocks *blocks)
{
	if (!blocks)
		return;
	g_array_unref(blocks->blocks);
	g_free(blocks);
}

guint64 jit_blocks_end(const JitBlocks *blocks)
{
	return blocks->end;
}

gboolean jit_blocks_are_empty(const JitBlocks *blocks)
{
	return blocks->blocks->len == 0;
}

static Block *block_at(const JitBlocks *blocks, guint i)
{
	return &g_array_index(blocks->blocks, Block, i);
}

static guint64 block_end(const JitBlocks *blocks, guint i)
{
	return i + 1 < blocks->blocks->len ? block_at(blocks, i + 1)->offset : blocks->end;
}

static void halve_blocks(JitBlocks *blocks)
{
	for (guint i = 0; i < MAX_BLOCKS / 2; i++) {
		Block both = *block_at(blocks, 2 * i);
		const Block *second = block_at(blocks, 2 * i + 1);

		both.newest = second->newest;
		both.lowest = MIN(both.lowest, second->lowest);
		both.highest = MAX(both.highest, second->highest);
		jit_regions_merge(&both.regions, &second->regions);
		*block_at(blocks, i) = both;
	}
	g_array_set_size(blocks->blocks, MAX_BLOCKS / 2);
	blocks->block_size *= 2;
}

/* The block for a record that was found by scanning from `offset`. */
static Block *open_block(JitBlocks *blocks, guint64 offset)
{
	guint count = blocks->blocks->len;

	if (!count || offset - block_at(blocks, count - 1)->offset >= blocks->block_size) {
		Block block = {offset, blocks->newest, .lowest = G_MAXUINT64};

		if (count == MAX_BLOCKS)
			halve_blocks(blocks);
		g_array_append_val(blocks->blocks, block);
	}
	return block_at(blocks, blocks->blocks->len - 1);
}

static JitScan next_record(const BlockScan *pass, guint64 *offset, JitRecord *record)
{
	if (g_atomic_int_get(&pass->reading->shared->stopping))
		return JIT_SCAN_END;
	return (pass->blocks->is_dump ? jitdump_next : perf_map_next)(pass->window, offset, record);
}

static JitRegions regions_of(const JitRecord *record)
{
	JitRegions regions = {0};

	jit_regions_add(&regions, record->start, record->size);
	if (record->moved_from)
		jit_regions_add(&regions, record->moved_from, record->size);
	return regions;
}

/* FALSE if the stamp cannot be the time of a record that has been written. */
static gboolean time_of(const BlockScan *pass, const JitRecord *record, guint64 *time)
{
	const JitReading *reading = pass->reading;
	clockid_t clock = pass->blocks->dump.clock;

	return record->stamp &&
	       clocks_convert(reading->clocks, clock, &reading->shift, record->stamp, time) &&
	       *time <= pass->time + SECOND &&
	       (clock != CLOCK_MONOTONIC || *time + SECOND >= reading->since);
}

/* Loads are numbered in order, so few blocks can hold the one that a move names. */
static gboolean find_load(const BlockScan *pass, const JitRecord *move, JitRecord *load)
{
	guint tries = 4;

	for (guint i = pass->blocks->blocks->len; i-- > 0 && tries > 0;) {
		const Block *block = block_at(pass->blocks, i);
		guint64 offset = block->offset;
		guint64 end = MIN(block_end(pass->blocks, i), move->offset);
		JitRecord record;
		JitScan scan;

		if (offset >= end || move->number < block->lowest || move->number > block->highest)
			continue;
		*load = (JitRecord){0};
		while (offset < end && (scan = next_record(pass, &offset, &record)))
			if (scan == JIT_SCAN_RECORD && !record.moved_from &&
			    record.number == move->number && record.size == move->size)
				*load = record;
		if (load->size)
			return TRUE;
		tries--;
	}
	return FALSE;
}

/* Code that cannot be named still replaces what was there. */
static JitCode *load_code(const BlockScan *pass, const JitRecord *record)
{
	JitRecord load = *record;
	JitCode *code = NULL;
	gboolean damaged = FALSE;

	if (!pass->blocks->is_dump)
		code = perf_map_load(pass->window, record);
	else if (!record->moved_from || find_load(pass, record, &load))
		code = jitdump_load(pass->window, &pass->blocks->dump, &load, record->start,
				    &damaged);
	if (damaged || !code)
		jit_count(pass->reading->shared, JIT_BAD_RECORD);
	return code ? code : jit_code_new(record->start, record->size, NULL, 0);
}

static gboolean takes(const BlockScan *pass, guint64 start, guint64 size)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(pass->reading->lock);

	return jit_index_takes(pass->epoch->index, start, size, pass->again);
}

/* Takes `code`. */
static void add(const BlockScan *pass, JitCode *code, guint64 order, guint64 version)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(pass->reading->lock);

	code->order = order;
	code->version = version;
	jit_index_add(pass->epoch->index, code, pass->again);
	jit_code_unref(code);
}

static void index_record(const BlockScan *pass, const JitRecord *record, guint64 time)
{
	/* A record that was half written at a sample describes code that was already there. */
	guint64 version = pass->epoch->timed ? time : record->offset + 1;

	if (record->moved_from && takes(pass, record->moved_from, record->size))
		add(pass, jit_code_new(record->moved_from, record->size, NULL, 0), record->offset,
		    version);
	if (takes(pass, record->start, record->size))
		add(pass, load_code(pass, record), record->offset + 1, version);
}

static void read_again(const BlockScan *pass, guint number)
{
	const Block *block = block_at(pass->blocks, number);
	guint64 offset = block->offset, time = block->oldest;
	JitRecord record;
	JitScan scan;

	while (offset < block_end(pass->blocks, number) &&
	       (scan = next_record(pass, &offset, &record))) {
		if (scan == JIT_SCAN_BAD || offset > pass->blocks->end)
			continue;

		JitRegions regions = regions_of(&record);
		guint64 stamped;

		/* An old stamp may convert differently by now. */
		if (pass->epoch->timed && time_of(pass, &record, &stamped))
			time = MIN(stamped, block->newest);
		if (jit_regions_meet(&regions, &pass->wanted))
			index_record(pass, &record, time);
	}
}

static void take_new(const BlockScan *pass, guint64 from, const JitRecord *record)
{
	JitBlocks *blocks = pass->blocks;
	JitRegions regions = regions_of(record);
	guint64 time = 0;
	gboolean stamped = blocks->is_dump && time_of(pass, record, &time);

	if (jit_blocks_are_empty(blocks)) {
		g_autoptr(GMutexLocker) locker = g_mutex_locker_new(pass->reading->lock);

		pass->epoch->timed = stamped;
		jit_index_set_horizon(pass->epoch->index, 0);
	}

	Block *block = open_block(blocks, from);

	time = stamped ? time : blocks->newest;
	block->newest = blocks->newest = MAX(blocks->newest, time);
	if (!record->moved_from) {
		block->lowest = MIN(block->lowest, record->number);
		block->highest = MAX(block->highest, record->number);
	}
	jit_regions_merge(&block->regions, &regions);
	blocks->last_record = record->offset;
	blocks->has_rules |= record->unwind != 0;
	if (jit_regions_meet(&regions, &pass->wanted))
		index_record(pass, record, time);
}

static void read_new(const BlockScan *pass)
{
	JitBlocks *blocks = pass->blocks;
	JitRecord record;
	JitScan scan;

	if (blocks->is_dump && !blocks->dump.first_record && !blocks->unreadable) {
		scan = jitdump_open(pass->window, &blocks->dump);
		blocks->end = MAX(blocks->end, blocks->dump.first_record);
		blocks->unreadable = scan == JIT_SCAN_BAD;
		if (blocks->unreadable)
			jit_count(pass->reading->shared, JIT_BAD_RECORD);
	}
	if (blocks->is_dump && !blocks->dump.first_record)
		return;
	for (guint64 from = blocks->end; (scan = next_record(pass, &blocks->end, &record));
	     from = blocks->end) {
		if (scan == JIT_SCAN_BAD)
			jit_count(pass->reading->shared, JIT_BAD_RECORD);
		else
			take_new(pass, from, &record);
	}
}

void jit_blocks_read(JitBlocks *blocks, const JitReading *reading, JitWindow *window,
		     JitEpoch *epoch, JitLook *look)
{
	BlockScan filling = {blocks, reading, window, epoch, look->time, .again = TRUE};
	BlockScan following = {blocks, reading, window, epoch, look->time, .again = FALSE};

	g_mutex_lock(reading->lock);
	jit_index_begin_fill(epoch->index, &filling.wanted, &following.wanted);
	g_mutex_unlock(reading->lock);

	for (guint i = 0; i < blocks->blocks->len; i++)
		if (jit_regions_meet(&block_at(blocks, i)->regions, &filling.wanted))
			read_again(&filling, i);
	read_new(&following);
	look->last_record = blocks->last_record;
	look->has_rules = blocks->has_rules;
	look->whole = blocks->end;
	look->newest = blocks->newest;

	g_mutex_lock(reading->lock);
	jit_index_end_fill(epoch->index);
	jit_epoch_note(epoch, look);
	g_mutex_unlock(reading->lock);
}
