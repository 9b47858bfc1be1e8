/*
 * What a perf map or jitdump said between two rewrites of it, and when it said so. Records without
 * a time are versioned by the file's length: the one that the sample carries, or else the range
 * that our own looks at the file leave open.
 */
#pragma once

#include "base/clock.h"
#include "jit/shared.h"

#define JIT_NO_LENGTH G_MAXUINT64

/* One look at the file. Times are monotonic. */
typedef struct {
	guint64 time; /* just before it */
	guint64 size;
	guint64 modified; /* the last write was no earlier than this, and no later than `written` */
	guint64 written;
	guint64 last_record; /* where the last whole one starts */
	guint64 whole;	     /* and where it ends */
	gboolean has_rules;  /* for unwinding */
	guint64 newest;	     /* the latest time on a record */
} JitLook;

typedef struct {
	JitIndex *index;
	guint32 inode;
	gboolean timed; /* versions are times, not lengths */
	JitLook first, last;
	GArray *growth;
} JitEpoch;

/* Takes `index`. */
JitEpoch *jit_epoch_new(JitIndex *index, guint32 inode);
void jit_epoch_free(JitEpoch *epoch);

/* Everything up to the look's size is in the index. */
void jit_epoch_note(JitEpoch *epoch, const JitLook *look);
/* No sample before `time` is left. */
void jit_epoch_settle(JitEpoch *epoch, guint64 time);

typedef struct {
	guint64 address, time;
	guint64 length; /* of the file at `time`, or JIT_NO_LENGTH */
	guint32 inode;	/* of the file that had that length */
	/* For a forked child, whose `time` is the fork's: `length` is only a lower bound. */
	gboolean inherited;
	guint64 now;
	guint64 confirm_by; /* until when a name waits for a record that would replace it */
} JitQuestion;

/* Its code is borrowed from the index. */
typedef struct {
	JitCode *current; /* what was there at the time */
	JitCode *next;	  /* what was described only later */
	gboolean timed;
	gboolean unread;    /* the file has to be read first */
	gboolean tentative; /* a record that replaces `current` may yet be written */
	JitCause cause;	    /* why there is no answer, or why it is in doubt */
} JitFinding;

/* `epochs` is a file's, oldest first, and not empty. */
JitFinding jit_epochs_find(GPtrArray *epochs, const JitQuestion *question);
