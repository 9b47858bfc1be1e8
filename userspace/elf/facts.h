/* What can be learned from an ELF file, and the bounds on it. */
#pragma once

#include <glib.h>

#define NAME_MAX_BYTES 4096
#define FRAMES_MAX 128
#define USDT_SITES_MAX 4096
#define BUILD_ID_MAX_DIGITS 512

typedef struct {
	const char *name; /* demangled; without one, `file+0xSTART` with the linked address */
	const char *file; /* "" if unknown */
	guint32 line;
	guint32 start_line; /* the function's first line, or 0 if unknown */
} SourceFrame;

typedef enum {
	SYMBOL_OTHER,
	SYMBOL_DATA,
	SYMBOL_INDIRECT, /* a function that only picks the one that calls will reach */
} SymbolKind;

typedef struct {
	guint64 address, size; /* as linked */
	guint64 offset;	       /* in the file, or 0 for one in .bss */
	guint32 entry;	       /* how far in a probe goes: a place that every call passes once */
	SymbolKind kind;
} Symbol;

typedef struct {
	guint64 offset;
	guint64 semaphore; /* its file offset, or 0 */
	const char *arguments;
} UsdtSite;

/* How the loader says where a thread-local variable is. */
typedef enum {
	TLS_FIXED,	 /* `offset` is from the thread pointer */
	TLS_OFFSET_SLOT, /* the slot holds that */
	TLS_DESCRIPTOR,	 /* the slot is a TLSDESC */
	TLS_MODULE_SLOT, /* the slot holds the module's index, and `offset` is in its block */
} TlsKind;

typedef struct {
	guint64 slot; /* as linked */
	gint64 offset;
	guint64 kind;
} TlsSymbol;

#define GO_IDLE_FUNCTIONS 6

/* Addresses are as linked, and 0 if they were not found. */
typedef struct {
	guint64 list, reasons; /* runtime.allgs and runtime.waitReasonStrings */
	guint64 main, runtime_end;
	guint64 code_shift; /* an address in its code, less that place's offset in the file */
	struct {
		guint64 offset, size;
	} idle[GO_IDLE_FUNCTIONS];
} GoScheduler;

/* What the runtime of a Go program is like. */
typedef struct {
	guint32 minor; /* of its version */
	guint32 has_labels;
	TlsSymbol g; /* on x86-64; its offset and slot are 0 if it was not found */
	GoScheduler scheduler;
} GoProgram;

#define STRETCH_BLOCK_SHIFT 12
#define STRETCH_BLOCK_MASK ((1U << STRETCH_BLOCK_SHIFT) - 1)

/* The bytes around an offset, within its block of the file, that all get the same frames. */
typedef struct {
	guint16 first, last;
} Stretch;

static inline gboolean stretch_holds(Stretch stretch, guint64 offset)
{
	return stretch.first <= (offset & STRETCH_BLOCK_MASK) &&
	       (offset & STRETCH_BLOCK_MASK) <= stretch.last;
}
