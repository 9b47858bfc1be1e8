/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* Perl, whose frames are not on the stack and which generates no code. */
#pragma once

#include "bpf/tls.h"

struct perl_layout {
	/* Where a thread's interpreter is. Before 5.36 only the first thread's can be found. */
	struct tls_place context;
	__u64 first_interpreter; /* as linked, or 0 for the former */
	__u16 statement, stack;	 /* the offsets of PL_curcop and PL_curstackinfo */
	__u16 nextstate;	 /* the type of a statement's op */
	__u16 is_name_in_body;	 /* a package's name; otherwise it follows the buckets */
};

WALK_UNUSED_HOOK(perl_step)
WALK_UNUSED_HOOK(perl_note_rest)

#ifdef __bpf__
#include "bpf/runtime/perl_frames.h"
#endif
