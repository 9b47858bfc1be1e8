/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/*
 * The side words of an interpreter whose functions are named by C strings and whose frames know
 * their lines. script_frames.h writes them, and runtime/script_reader.h reads them.
 */
#pragma once

#include "bpf/script_hash.h"

#define SCRIPT_KIND_SHIFT 53
#define SCRIPT_WORD(kind, value) ((__u64)(kind) << SCRIPT_KIND_SHIFT | (value))
#define SCRIPT_KIND(word) (WORD_VALUE(word) >> SCRIPT_KIND_SHIFT)

enum script_kind {
	SCRIPT_FRAME, /* first line << SCRIPT_LINE_BITS | line; then the identity and the texts */
	SCRIPT_TEXT,  /* an enum script_text; then that string, for the next frame */
	SCRIPT_RUN,   /* one call of the interpreter's loop evaluates the frames since the last */
	SCRIPT_END,   /* 1 if no frame is missing */
};

#define SCRIPT_LINE_BITS 26
#define SCRIPT_LINE_MASK ((1U << SCRIPT_LINE_BITS) - 1)

enum script_text {
	SCRIPT_SCOPE, /* a class or a package */
	SCRIPT_NAME,  /* a file's own code has none */
	SCRIPT_FILE,
	SCRIPT_TEXTS
};

/* With its NUL. A longer string is cut. */
#define SCRIPT_TEXT_SIZE 512U
/* In place of the address of a string that could not be found. One that does not exist is 0. */
#define SCRIPT_TEXT_LOST 1

/*
 * Depends only on what the strings say, so it holds in any process and after the function has been
 * freed. A string that does not exist counts as empty. 0 if one was not in memory, and has no hash.
 */
WALK_INLINE __u64 script_identity(const __u64 hashes[SCRIPT_TEXTS])
{
	__u64 identity = 0;

	for (__u32 i = 0; i < SCRIPT_TEXTS; i++) {
		if (!hashes[i])
			return 0;
		identity = script_mix(identity, hashes[i]);
	}
	return identity ?: 1;
}
