/*
 * Questions about the ELF files that processes map: unwind rules, names and symbols. Workloads
 * control those files, so confined worker processes parse them, and nothing here ever blocks. A
 * question gets its answer at once if it is cached, and is otherwise sent off and reported as
 * pending: ask again after objects_dispatch() has returned TRUE. A question about a file that
 * cannot be read gets ANSWER_FAILED within a bounded time. That may be asked again at any time, for
 * the price of a lookup: the file is tried again after a back-off.
 *
 * Places in a file are file offsets. An answer is valid until the next objects_dispatch() or
 * objects_tidy(). All calls come from one thread.
 */
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "assembly/question.h"
#include "base/answer.h"
#include "base/counter.h"
#include "base/root.h"
#include "base/stall_guard.h"
#include "elf/facts.h"
#include "unwind/cfi_row.h"
#include "unwind/rule_chunk.h"

typedef struct Objects Objects;
typedef struct Object Object;

/* `budget` is the bytes that cached answers may take. Workers start when first needed. */
Objects *objects_new(gsize budget, GError **error);
/* Frees every object too, and waits for the workers. */
void objects_free(Objects *objects);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Objects, objects_free)

/* From now on, a process that stalls cannot hold up the opening of its files. */
void objects_set_guard(Objects *objects, StallGuard *guard);

/* Readable when objects_dispatch() has work. */
int objects_fd(const Objects *objects);
/* Takes in answers. TRUE if a pending question may now have one. */
gboolean objects_dispatch(Objects *objects);
/* Sends the questions gathered so far, in batches. Call it before sleeping. */
void objects_flush(Objects *objects);
/* Whether any question awaits its answer. */
gboolean objects_are_busy(const Objects *objects);
/* Ends hung workers and drops cold answers. Call it about once a second. */
void objects_tidy(Objects *objects);
/* Files that lost their names, or some of them, by cause. */
Counters objects_counters(const Objects *objects);
/* NULL, or why no worker can be started. */
const char *objects_problem(const Objects *objects);

typedef struct {
	gsize bytes;	 /* of cached answers and of the objects themselves */
	guint64 evicted; /* answers that were dropped to stay within the budget */
	guint objects, descriptors;
} ObjectsUsage;

ObjectsUsage objects_usage(const Objects *objects);

/* In bytes, for each worker that parses files. 0 leaves a generous default. */
typedef struct {
	gsize cap; /* at which allocations fail; for workers that have yet to start */
	/* What they may keep between questions. Packed DWARF that would not fit is not read. */
	gsize quick_room, debug_room;
} ReaderLimits;

void objects_limit_readers(Objects *objects, ReaderLimits limits);
/* Gives back the memory of the debug information that is loaded. */
void objects_shed_debug(Objects *objects);
/* Gives back that of symbol tables, and of the answers that nobody has just asked for. */
void objects_shed_names(Objects *objects);

/* An executable mapping of a file, as the kernel reported it. */
typedef struct {
	pid_t pid;
	guint64 start, end;
	dev_t device;
	guint64 inode;
	guint32 generation; /* the inode's, or 0 if unknown */
	const char *path;   /* as the process sees it */
	Root *root;	    /* the process's root directory, or NULL if it was never seen */
	gint64 wall;	    /* when it was mapped, in Unix nanoseconds, or 0 if unknown */
} ObjectOrigin;

/*
 * Gets hold of the mapped file while the process may still be there, and parses nothing. Never
 * NULL. Mappings of one file share an object. One that nobody refers to lets go of the file within
 * seconds, but keeps its id and its cached answers for a while, for the next process that maps it.
 */
Object *objects_open(Objects *objects, const ObjectOrigin *origin);
/* The vDSO of 64-bit processes. */
Object *objects_open_vdso(Objects *objects);
Object *object_ref(Object *object);
void object_unref(Object *object);

/* Never 0, and never given to a file with other contents. */
guint32 object_id(const Object *object);
Objects *object_owner(const Object *object);
const char *object_path(const Object *object);
/* In hex. "" if it has none, or before the first answer. */
const char *object_build_id(const Object *object);
/* Whether it is a program that UPX has packed. FALSE before the first answer. */
gboolean object_is_packed(const Object *object);

/* The caller keeps its own copy: a chunk is forgotten soon after it has been handed out. */
Answer object_rules(Object *object, guint32 chunk, RuleChunk *rules);
/* The full CFI row at one place. */
Answer object_cfi_row(Object *object, guint64 offset, const CfiRow **row);

/* What is at one place: the innermost inlined function first, the physical function last. */
typedef struct {
	const SourceFrame *frames;
	guint length; /* at least 1 */
	gboolean
		final; /* FALSE if asking again may give a better answer, so do not keep this one */
	gboolean failed; /* it is not final because a file could not be read, rather than for haste
			  */
} SourceFrames;

/*
 * ANSWER_PENDING or ANSWER_READY. What is ready is the best that is known, and is to be used
 * whether final or not: the symbol table's name while debug information is awaited or cannot be
 * read, and `file+0xOFFSET` at worst.
 */
Answer object_frames(Object *object, guint64 offset, Urgency urgency, SourceFrames *frames);

/*
 * A defined symbol in the file's own tables, by its linker name. Those that are not exported cost
 * one pass over .symtab for all that are asked for together.
 */
Answer object_symbol(Object *object, const char *name, Symbol *symbol);
/* The same among exported symbols only, so that a miss is cheap. A static program exports all. */
Answer object_export(Object *object, const char *name, Symbol *symbol);
/* The linked address of the executable bytes at `offset`, from which a load bias follows. */
Answer object_address(Object *object, guint64 offset, guint64 *address);
/* The CRC-32 of a stretch of the file, as a mapping of it would read. */
Answer object_checksum(Object *object, guint64 offset, guint64 size, guint64 *checksum);

/* An exported thread-local variable. */
Answer object_tls(Object *object, const char *name, TlsSymbol *variable);
Answer object_go(Object *object, GoProgram *program);

/* A method of a .NET assembly, with its lines if there is a portable PDB. */
Answer object_method(Object *object, const MethodQuestion *question, SourceFrame *frame);
/* The major version that .NET's runtime has in its file. */
Answer object_dotnet_version(Object *object, guint64 *version);

/* The places of one USDT probe. */
Answer object_usdt(Object *object, const char *provider, const char *name, const UsdtSite **sites,
		   guint *length);
/* Each instruction at which a call of the function at `offset` can end: see worker/returns.h. */
Answer object_returns(Object *object, guint64 offset, const UsdtSite **sites, guint *length);
