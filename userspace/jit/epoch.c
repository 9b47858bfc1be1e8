#include "jit/epoch.h"

#define MAX_GROWTH 2048
#define STDIO_BLOCK 4096

/* A look that found the file longer than the one at `after` had. */
typedef struct {
	guint64 after;
	JitLook look;
} Growth;

typedef struct {
	guint64 certain, possible;
} Versions;

JitEpoch *jit_epoch_new(JitIndex *index, guint32 inode)
{
	JitEpoch *epoch = g_new0(JitEpoch, 1);

	epoch->index = index;
	epoch->inode = inode;
	epoch->growth = g_array_new(FALSE, FALSE, sizeof(Growth));
	return epoch;
}

void jit_epoch_free(JitEpoch *epoch)
{
	if (!epoch)
		return;
	jit_index_free(epoch->index);
	g_array_unref(epoch->growth);
	g_free(epoch);
}

static Growth *growth_at(const JitEpoch *epoch, guint i)
{
	return &g_array_index(epoch->growth, Growth, i);
}

void jit_epoch_note(JitEpoch *epoch, const JitLook *look)
{
	if (!epoch->first.time)
		epoch->first = *look;
	if (look->size > epoch->last.size) {
		Growth growth = {epoch->last.time, *look};

		/* Only a forked child holds the list up, and it needs the oldest. */
		if (epoch->growth->len == MAX_GROWTH) {
			growth_at(epoch, 2 + MAX_GROWTH / 2)->after = growth_at(epoch, 2)->after;
			g_array_remove_range(epoch->growth, 2, MAX_GROWTH / 2);
		}
		g_array_append_val(epoch->growth, growth);
	}
	epoch->last = *look;
}

/* How many of the growths had surely happened by `time`. */
static guint count_grown(const JitEpoch *epoch, guint64 time)
{
	guint count = epoch->growth->len;

	while (count > 0 && growth_at(epoch, count - 1)->look.written > time)
		count--;
	return count;
}

static Versions versions_at(const JitEpoch *epoch, guint64 time)
{
	if (epoch->timed)
		return (Versions){time, time};

	guint grown = count_grown(epoch, time);
	guint64 certain = grown ? growth_at(epoch, grown - 1)->look.size : 0;

	if (grown == epoch->growth->len || time <= growth_at(epoch, grown)->after)
		return (Versions){certain, certain};

	const JitLook *look = &growth_at(epoch, grown)->look;

	return (Versions){certain, time < look->modified ? look->last_record : look->size};
}

void jit_epoch_settle(JitEpoch *epoch, guint64 time)
{
	guint grown = count_grown(epoch, time);

	jit_index_set_horizon(epoch->index, versions_at(epoch, time).certain);
	if (grown > 1)
		g_array_remove_range(epoch->growth, 0, grown - 1);
}

static gboolean has_length(const JitEpoch *epoch, const JitQuestion *question)
{
	return question->length != JIT_NO_LENGTH && question->inode == epoch->inode;
}

typedef enum {
	BEFORE_REWRITE,
	AFTER_REWRITE,
	NEAR_REWRITE,
} Side;

static Side side_of(const JitEpoch *old, const JitEpoch *new, const JitQuestion *question)
{
	if (question->time <= old->last.time)
		return BEFORE_REWRITE;
	if (!new->first.time || question->time >= new->first.written)
		return AFTER_REWRITE;
	if (question->inherited)
		return BEFORE_REWRITE;
	if (has_length(old, question) != has_length(new, question))
		return has_length(old, question) ? BEFORE_REWRITE : AFTER_REWRITE;

	gboolean early = question->time < new->first.modified;

	if (!has_length(old, question))
		return early ? BEFORE_REWRITE : NEAR_REWRITE;
	if (question->length == old->last.size)
		return early || question->length != new->first.size ? BEFORE_REWRITE : NEAR_REWRITE;
	return question->length < old->last.size || !early ? AFTER_REWRITE : NEAR_REWRITE;
}

/* Whether the writer may be holding a record from before the sample in its buffer. */
static gboolean may_be_behind(const JitEpoch *epoch, const JitQuestion *question)
{
	if (epoch->timed)
		return epoch->last.newest <= question->time;
	return epoch->last.whole < versions_at(epoch, question->time).possible &&
	       (!has_length(epoch, question) || epoch->last.whole < question->length);
}

static JitFinding epoch_find(JitEpoch *epoch, const JitQuestion *question)
{
	Versions versions = versions_at(epoch, question->time);

	if (!epoch->timed && has_length(epoch, question) && question->inherited)
		versions.certain = MAX(versions.certain, question->length);
	else if (!epoch->timed && has_length(epoch, question))
		versions = (Versions){question->length, question->length};

	JitMatch match = jit_index_find(epoch->index, question->address, versions.certain,
					versions.possible, question->now);
	JitFinding finding = {match.current, match.next, epoch->timed, .cause = JIT_NO_CAUSE};

	if (match.state == JIT_MATCH_WANTED)
		return (JitFinding){.unread = TRUE, .cause = JIT_UNREAD};
	if (match.state == JIT_MATCH_DROPPED)
		return (JitFinding){.cause = JIT_DROPPED};
	if (match.disputed && !question->inherited)
		return (JitFinding){.cause = JIT_AMBIGUOUS};
	if (match.disputed) {
		finding.cause = JIT_UNCONFIRMED;
	} else if (may_be_behind(epoch, question)) {
		finding.tentative = epoch->last.time < question->confirm_by;
		/* Silence confirms a name, unless the file has the look of a buffered one. */
		if (epoch->last.whole < epoch->last.size || epoch->last.size % STDIO_BLOCK == 0)
			finding.cause = JIT_UNCONFIRMED;
	}
	return finding;
}

/* What the next epoch said first of an address that this one does not know. */
static JitFinding find_later(JitEpoch *epoch, const JitQuestion *question)
{
	JitMatch match = jit_index_find(epoch->index, question->address, 0, 0, question->now);

	return (JitFinding){.next = match.next,
			    .unread = match.state == JIT_MATCH_WANTED,
			    .cause = JIT_NO_CAUSE};
}

JitFinding jit_epochs_find(GPtrArray *epochs, const JitQuestion *question)
{
	JitEpoch **all = (JitEpoch **)epochs->pdata;

	for (guint i = 0; i + 1 < epochs->len; i++) {
		Side side = side_of(all[i], all[i + 1], question);

		if (side == AFTER_REWRITE)
			continue;

		JitFinding old = epoch_find(all[i], question);

		old.tentative = FALSE;
		if (old.unread) /* and never will be */
			return (JitFinding){.cause = JIT_UNREAD};
		if (!old.current && !old.next && old.cause == JIT_NO_CAUSE)
			return find_later(all[i + 1], question);
		return side == NEAR_REWRITE ? (JitFinding){.cause = JIT_AMBIGUOUS} : old;
	}

	JitEpoch *epoch = all[epochs->len - 1];
	JitFinding finding = epoch_find(epoch, question);

	if (epoch->last.time < question->time)
		finding = (JitFinding){.unread = TRUE, .cause = JIT_UNREAD};
	else if (!epoch->timed && has_length(epoch, question) &&
		 question->length > epoch->last.size)
		finding = (JitFinding){.cause = JIT_AMBIGUOUS}; /* it was cut before we read it */
	return finding;
}
