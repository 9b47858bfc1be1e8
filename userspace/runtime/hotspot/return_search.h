/*
 * Generated code has no unwind rules. Where its frame has no common shape, this follows its
 * instructions to one that leaves it, and keeps track of the stack on the way.
 */
#pragma once

#include "base/cursor.h"
#include "bpf/walk.h"

#define PATH_REGISTERS 32
#define PATH_STORES 64
#define SEARCH_WINDOW 512

typedef struct {
	guint64 number;
	gboolean is_known;
} RegisterValue;

static inline RegisterValue value_plus(RegisterValue value, gint64 addend)
{
	return (RegisterValue){value.number + addend, value.is_known};
}

/* The machine, part of the way along one path. */
typedef struct {
	guint64 pc;
	guint64 return_slot; /* from which an address in generated code was last popped */
	RegisterValue registers[PATH_REGISTERS];
	guint store_count; /* past PATH_STORES, the path is given up */
	struct {
		guint64 address;
		RegisterValue value;
	} stores[PATH_STORES];
} Path;

RegisterValue path_load(struct walk *walk, const Path *path, RegisterValue address);
void path_store(Path *path, RegisterValue address, RegisterValue value);
/* `registers` has a bit for each. */
void path_forget(Path *path, guint32 registers);

typedef struct {
	struct walk *walk;
	gboolean has_left; /* a path has moved the walk to the caller */
	guint64 blob_size;
	GArray *forks;
	GHashTable *visited;
	guint64 window_start;
	guint8 window[SEARCH_WINDOW];
} ReturnSearch;

/* Enough bytes for any one instruction. */
Cursor return_search_code(ReturnSearch *search, guint64 pc);
/* Whether an address is in the frame's blob. */
gboolean return_search_holds(const ReturnSearch *search, guint64 address);
/* Notes the way that a branch may take, to be followed if the other leads nowhere. */
void return_search_fork(ReturnSearch *search, const Path *path, guint64 target);

typedef struct {
	guint register_count, sp, fp;
	/* Follows one instruction. FALSE if the path ends there. */
	gboolean (*advance)(ReturnSearch *search, Path *path);
} PathRules;

/* Finishes a step that has ended in WALK_COMPLEX. */
int return_search_step(struct walk *walk, const PathRules *rules);
