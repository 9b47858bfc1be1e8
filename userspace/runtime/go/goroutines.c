#include "runtime/go/goroutines.h"

#include "runtime/go/layout.h"

/* The list never shrinks, so more are looked at than are wanted: most may be dead. */
#define LOOKS_A_STACK 8
#define MAX_LOOKS 256
#define MAX_LENGTH G_MAXINT32
#define MAX_STACK ((guint64)COPY_PAGES * COPY_PAGE)
/* It may have parked somewhat deeper by the time that its stack is read. */
#define STACK_MARGIN 1024
#define ATTEMPTS 4

/* The runtime's numbers. */
enum {
	STATUS_IDLE = 0,
	STATUS_RUNNABLE = 1,
	STATUS_WAITING = 4,
	STATUS_DEAD = 6,
	STATUS_PREEMPTED = 9,
	STATUS_LEAKED = 10,
	STATUS_SCAN_BIT = 0x1000,
};

typedef struct {
	guint8 bytes[GO_G_SIZE];
} GoRecord;

typedef struct {
	guint64 address, odds;
	GoRecord record; /* as it last was */
} GoPick;

typedef struct {
	const GoProcess *go;
	GoroutineTaker *take;
	void *context;
	char reasons[G_MAXUINT8 + 1][GO_REASON_SIZE]; /* those that have been read */
} GoCensus;

gboolean goroutines_are_readable(const GoProgram *program)
{
	const GoScheduler *scheduler = &program->scheduler;

	return program->minor >= GO_OLDEST && program->minor <= GO_NEWEST && scheduler->list &&
	       scheduler->reasons && scheduler->main && scheduler->runtime_end;
}

static guint64 word_at(const GoRecord *record, guint offset)
{
	guint64 word;

	memcpy(&word, record->bytes + offset, sizeof(word));
	return word;
}

static guint32 status_of(const GoProcess *go, const GoRecord *record)
{
	return (guint32)word_at(record, go_g_status(go->program.minor)) & ~STATUS_SCAN_BIT;
}

/* The others are dead, or the runtime's: they collect garbage, or wait until there is some. */
static gboolean is_programs(const GoProcess *go, const GoRecord *record)
{
	const GoScheduler *scheduler = &go->program.scheduler;
	guint64 function = word_at(record, go_g_function(go->program.minor)) - go->bias;
	guint32 status = status_of(go, record);

	return status != STATUS_IDLE && status != STATUS_DEAD && function != -go->bias &&
	       (function == scheduler->main || function >= scheduler->runtime_end);
}

/* One that has a thread is sampled as that thread, even if the runtime marks it as waiting. */
static gboolean lacks_thread(const GoProcess *go, const GoRecord *record)
{
	guint32 status = status_of(go, record);

	return !word_at(record, GO_G_M) && (status == STATUS_RUNNABLE || status == STATUS_WAITING ||
					    status == STATUS_PREEMPTED || status == STATUS_LEAKED);
}

/* Cuts `length` things into `count` runs, and draws one thing from one of them. */
static guint64 draw(guint64 length, guint count, guint run, guint64 *odds)
{
	guint64 start = length * run / count;

	*odds = length * (run + 1) / count - start;
	return start + g_random_int_range(0, (gint32)*odds);
}

static struct iovec range_at(guint64 address, gsize size)
{
	return (struct iovec){GSIZE_TO_POINTER(address), size};
}

/* Returns how many of the program's goroutines there were among `most` of the list. */
static guint look(const GoProcess *go, GoPick *picks, guint most)
{
	guint64 list = go->bias + go->program.scheduler.list, slice[2], addresses[MAX_LOOKS];
	struct iovec ranges[MAX_LOOKS];
	guint found = 0;

	if (!process_read(go->process, list, slice, sizeof(slice)) || !slice[1] ||
	    slice[1] > MAX_LENGTH)
		return 0;

	guint count = MIN(slice[1], most);
	g_autofree GoRecord *records = g_new(GoRecord, count);

	for (guint i = 0; i < count; i++)
		ranges[i] = range_at(slice[0] + 8 * draw(slice[1], count, i, &picks[i].odds), 8);
	if (!process_gather(go->process, ranges, count, addresses))
		return 0;
	/* The list grows before its new place is filled. */
	for (guint i = 0; i < count; i++)
		ranges[i] = range_at(addresses[i] ?: addresses[0], sizeof(*records));
	if (!process_gather(go->process, ranges, count, records))
		return 0;
	for (guint i = 0; i < count; i++)
		if (addresses[i] && is_programs(go, &records[i]))
			picks[found++] = (GoPick){addresses[i], picks[i].odds, records[i]};
	return found;
}

static guint thin(GoPick *picks, guint length, guint most)
{
	guint64 odds;

	for (guint i = 0; length > most && i < most; i++) {
		picks[i] = picks[draw(length, most, i, &odds)];
		picks[i].odds *= odds;
	}
	return MIN(length, most);
}

/* Where its frames are likely to be. One that runs has no saved stack pointer. */
static struct iovec guess_stack(const GoRecord *record)
{
	guint64 low = word_at(record, GO_G_STACK_LOW), high = word_at(record, GO_G_STACK_HIGH);
	guint64 sp = word_at(record, GO_G_SP), size = high > low ? high - low : 0;

	if (sp - low >= size)
		return range_at(high - MIN(size, COPY_PAGE), MIN(size, COPY_PAGE));

	guint64 start = sp - MIN(sp - low, STACK_MARGIN);

	return range_at(start, MIN(high, (start + MAX_STACK) / COPY_PAGE * COPY_PAGE) - start);
}

static void name_reason(GoCensus *census, guint8 number, char *name)
{
	const GoProcess *go = census->go;
	guint64 table = go->bias + go->program.scheduler.reasons, string[2];
	char *known = census->reasons[number];

	if (!*known &&
	    process_read(go->process, table + sizeof(string) * number, string, sizeof(string)))
		if (!process_read(go->process, string[0], known,
				  MIN(string[1], GO_REASON_SIZE - 1)) ||
		    !g_str_is_ascii(known))
			memset(known, 0, GO_REASON_SIZE);
	memcpy(name, known, GO_REASON_SIZE);
}

static void give(GoCensus *census, const GoPick *pick, const guint8 *stack, gsize size)
{
	const GoRecord *record = &pick->record;
	guint minor = census->go->program.minor;
	guint32 status = status_of(census->go, record);
	Goroutine goroutine = {
		.odds = pick->odds,
		.is_runnable = status == STATUS_RUNNABLE || status == STATUS_PREEMPTED,
		.pc = word_at(record, GO_G_PC),
		.sp = word_at(record, GO_G_SP),
		.fp = word_at(record, go_g_fp(minor)),
		.link = word_at(record, go_g_link(minor)),
		.is_new = word_at(record, GO_G_PC) == word_at(record, go_g_function(minor)),
		.labels = word_at(record, go_g_labels(minor)),
		.stack = stack,
		.stack_size = size,
	};

	if (!goroutine.is_runnable)
		name_reason(census, record->bytes[go_g_reason(minor)], goroutine.reason);
	census->take(census->context, &goroutine);
}

/*
 * `bytes` has the goroutine's record, `range` of its stack, and the record again. The record counts
 * each time that it stops running, so it did not run between two that are equal. The first alone
 * says whether it is sampled, lest brief waits count for less. FALSE if it must be read again.
 */
static gboolean settle(GoCensus *census, GoPick *pick, struct iovec range, const guint8 *bytes)
{
	const GoRecord *record = &pick->record;
	const guint8 *stack = bytes + sizeof(*record);

	memcpy(&pick->record, bytes, sizeof(*record));
	if (!is_programs(census->go, record) || !lacks_thread(census->go, record))
		return TRUE;

	guint64 start = GPOINTER_TO_SIZE(range.iov_base), high = word_at(record, GO_G_STACK_HIGH);
	guint64 skipped = word_at(record, GO_G_SP) - start, size = MIN(range.iov_len, high - start);
	gboolean is_short = start + size < high && size <= MAX_STACK - COPY_PAGE;

	if (memcmp(record, stack + range.iov_len, sizeof(*record)) || skipped >= size || is_short)
		return FALSE;
	give(census, pick, stack + skipped, size - skipped);
	return TRUE;
}

/* Returns how many of the picks are left, which it moves to the front. */
static guint read_stacks(GoCensus *census, GoPick *picks, guint count)
{
	struct iovec ranges[MAX_LOOKS][3];
	gsize size = 0;
	guint left = 0;

	for (guint i = 0; i < count; i++) {
		ranges[i][0] = ranges[i][2] = range_at(picks[i].address, sizeof(GoRecord));
		ranges[i][1] = guess_stack(&picks[i].record);
		size += 2 * sizeof(GoRecord) + ranges[i][1].iov_len;
	}

	g_autofree guint8 *buffer = g_malloc(size);
	const guint8 *bytes = buffer;

	if (!process_gather(census->go->process, (const struct iovec *)ranges, 3 * count, buffer))
		return count;
	for (guint i = 0; i < count; i++) {
		if (!settle(census, &picks[i], ranges[i][1], bytes))
			picks[left++] = picks[i];
		bytes += 2 * sizeof(GoRecord) + ranges[i][1].iov_len;
	}
	return left;
}

void goroutines_sample(const GoProcess *go, guint most, GoroutineTaker *take, void *context)
{
	guint looks = MIN(LOOKS_A_STACK * most, MAX_LOOKS);
	g_autofree GoPick *picks = g_new(GoPick, looks);
	GoCensus census = {go, take, .context = context};
	guint left = thin(picks, look(go, picks, looks), most);

	for (guint attempt = 0; left && attempt < ATTEMPTS; attempt++)
		left = read_stacks(&census, picks, left);
	for (guint i = 0; i < left; i++)
		if (lacks_thread(go, &picks[i].record))
			give(&census, &picks[i], NULL, 0);
}
