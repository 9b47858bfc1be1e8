/*
 * What the main process and its workers say to each other. A worker has one request at a time, and
 * only the worker knows which files it has loaded: when it lacks one it replies with what it needs,
 * and is asked again once that has been fetched. So any worker of a role can take any request.
 *
 * Open files travel in an fd queue, a socket in whose queue they wait. Closing a file can block on
 * its file system, and closing an fd queue cannot, so the main process only ever holds fd queues.
 */
#pragma once

#include "base/cursor.h"
#include "elf/cause.h"
#include "elf/facts.h"

/* The program runs itself with this as its only argument to start the workers. */
#define WORKER_VERB "worker"
/* The names of the processes that read symbols, read DWARF, and index it. */
#define WORKER_QUICK_NAME "smolder-quick"
#define WORKER_DEBUG_NAME "smolder-debug"
#define WORKER_INDEXER_NAME "smolder-index"
/* The environment variable that moves the cache or, if it is empty, turns it off. */
#define CACHE_VARIABLE "SMOLDER_CACHE_DIR"
/* The most that the indexer can write to one file. */
#define INDEXER_FILE_BYTES (G_GUINT64_CONSTANT(4) << 30)

typedef enum {
	ROLE_QUICK,	 /* confined: unwind rules and symbol tables */
	ROLE_DEBUG,	 /* confined: DWARF */
	ROLE_INDEXER,	 /* confined: builds one index of DWARF */
	ROLE_OPENER,	 /* opens files, and reads none */
	ROLE_DOWNLOADER, /* talks to debuginfod servers */
	ROLE_COUNT
} Role;

#define READER_COUNT (ROLE_DEBUG + 1)
#define CONFINED_COUNT (ROLE_INDEXER + 1)

typedef enum {
	REQUEST_ASK,	/* u64 room or 0, u32 object, u8 AskFlags, u8 Need met; then u8 kind,
			   u64 key, text, ... */
	REQUEST_FORGET, /* u32 object, ...; there is no reply */
	REQUEST_FETCH,	/* Wanted, FileFacts, IndexKey, path; with the root and the handle if they
			   are held */
	REQUEST_INDEX,	/* u8 AskFlags, u8 Need met; the last reply is an empty REPLY_ANSWERS */
	REPLY_READY,	/* the worker has started */
	REPLY_NEED,	/* Wanted */
	REPLY_ANSWERS,	/* build id, u8 Cause, u8 lacks an index; then u32 size, bytes, ... for the
			   first questions */
	REPLY_FETCHED,	/* u8 Cause, FileIdentity, IndexKey, u8 IndexState; with an fd queue or a
			   handle if there is one */
	REPLY_FAILED,	/* u8 Cause */
	REPLY_DYING,	/* u8 Cause, text */
} MessageType;

typedef enum {
	ASK_VDSO = 1,
	ASK_PLAIN = 2,	   /* leave debug files alone: one may have killed the last worker */
	ASK_DOWNLOADS = 4, /* there is a debuginfod server */
	ASK_AFRESH = 8,	   /* look for the binary's debug files again */
} AskFlags;

/* An empty answer means that there is none. */
typedef enum {
	QUESTION_RULES,	  /* key: a chunk. u32 rule count, the rules, the rows */
	QUESTION_CFI_ROW, /* key: an offset. The row */
	QUESTION_FRAMES,  /* key: an offset; text: the function's name if known. u8 more, u64 start,
			     Stretch; then u32 line, u32 first line, name, file, ... with "" for no
			     name */
	QUESTION_SYMBOL,  /* text: a name. Symbol */
	QUESTION_EXPORT,  /* likewise */
	QUESTION_ADDRESS, /* key: an offset. u64 */
	QUESTION_CHECKSUM, /* key: an offset; text: a size, in decimal. The CRC-32, as a u64 */
	QUESTION_USDT,	   /* text: provider:name. u64 offset, u64 semaphore, arguments, ... */
	QUESTION_TLS,	   /* text: a name. TlsSymbol */
	QUESTION_GO,	   /* GoProgram */
	QUESTION_METHOD,  /* key, and text in hex: a MethodQuestion. u32 line, u32 first line, name,
			     file */
	QUESTION_DOTNET,  /* the major version of .NET's runtime, as a u64 */
	QUESTION_RETURNS, /* key: a function's offset. Sites, as of a probe */
} QuestionKind;

typedef enum {
	NEED_NOTHING,
	NEED_HANDLE, /* an O_PATH descriptor, for the main process */
	NEED_BINARY,
	NEED_DEBUG, /* every file that could be the binary's debug file */
	NEED_DEBUG_DOWNLOAD,
	NEED_SHARED, /* every file that could be the one that dwz made */
	NEED_SHARED_DOWNLOAD,
	NEED_INDEX,	 /* the finished index, if there is one */
	NEED_INDEX_PART, /* a file to build it in, and one for scratch */
	NEED_INDEX_DONE, /* no file: the one that was built is to take its final name */
	NEED_SPLIT,	 /* every file that could hold the rest of one split unit, or be a PDB */
} Need;

static inline gboolean need_is_download(Need need)
{
	return need == NEED_DEBUG_DOWNLOAD || need == NEED_SHARED_DOWNLOAD;
}

static inline gboolean need_is_of_cache(Need need)
{
	return need >= NEED_INDEX && need <= NEED_INDEX_DONE;
}

/*
 * Names an index. It is a digest of the identity of each file that was fetched for the binary, made
 * by the workers that read none of them. Nothing in a file counts, so no build id can lead to
 * another's.
 */
typedef struct {
	guint8 bytes[32];
} IndexKey;

typedef enum {
	INDEX_UNAVAILABLE, /* there is no cache, or nobody has looked */
	INDEX_NEW,
	INDEX_SEEN, /* the same files have been read before */
} IndexState;

typedef struct {
	Need need;
	const char *build_id, *link;	     /* of the binary; "" if it has none */
	const char *shared_id, *shared_link; /* of dwz's file; or the path of a .dwo file */
} Wanted;

void wanted_put(GByteArray *message, const Wanted *wanted);
/* Fails the cursor unless the ids are hex and `link` is a base name. The strings are borrowed. */
Wanted wanted_get(Cursor *cursor);
const char *build_id_get(Cursor *cursor);

/* An order to the spawner. One to start a worker comes with that worker's socket. */
typedef struct {
	guint32 serial;
	guint32 role; /* ROLE_COUNT: kill it */
	guint64 cap;  /* on the memory that it may allocate, or 0 for its role's own */
} SpawnerOrder;
