/* The terms of an Erlang node that names are made of. */
#pragma once

#include "runtime/memory.h"

typedef struct {
	guint64 table;	       /* the address of erts_atom_table */
	gboolean are_binaries; /* their names, from OTP 28 */
} ErlangAtoms;

/* The end of that table's struct. */
typedef struct {
	guint8 hash[108];
	guint32 room, limit, count;
	guint64 segments;
} ErlangAtomTable;

#define ERLANG_ATOM(index) ((guint64)(index) << 6 | 0xb)

/* These give valid UTF-8, or NULL. An atom never changes and is never freed. */
char *erlang_read_atom(const Memory *memory, const ErlangAtoms *atoms, guint64 term);
char *erlang_read_string(const Memory *memory, guint64 list);
