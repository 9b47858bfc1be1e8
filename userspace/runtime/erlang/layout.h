/*
 * Finds what the walker needs in a BEAM. From OTP 29 it exports none of its variables, and earlier
 * ones not all, so they are told by their contents.
 */
#pragma once

#include "bpf/runtime/erlang_types.h"
#include "runtime/erlang/terms.h"
#include "runtime/interleave.h"

#define ERLANG_OLDEST 25
#define ERLANG_NEWEST 29

/* What holds for every process that runs one file. Addresses are as linked. */
typedef struct {
	struct erlang_layout walker; /* in part, as the last process had it */
	AddressRange code, data;
	guint64 atoms, schedulers;
	guint32 release; /* 0 if the file does not say */
	guint32 registers_size;
	guint32 module_functions; /* in a module's header */
	gboolean has_usual_jit;
} ErlangBuild;

/* Reads what the file itself says. FALSE until that is mapped. */
gboolean erlang_build_read(const Memory *memory, guint64 bias, ErlangBuild *build);
/* Reads the rest. FALSE, with no change, until the first scheduler runs. */
gboolean erlang_build_complete(const Memory *memory, guint64 bias, ErlangBuild *build);

static inline ErlangAtoms erlang_atoms(const ErlangBuild *build, guint64 bias)
{
	return (ErlangAtoms){bias + build->atoms, build->release >= 28};
}
