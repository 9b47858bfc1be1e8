/* Copies stacks from a file's dictionary into a profile, translating each id once. */
#pragma once

#include "profile/id_map.h"
#include "store/dictionary.h"

typedef struct {
	const Dictionary *dictionary;
	Profile *target;
	IdMap strings, frames, stacks;
	GArray *path; /* StackIds on their way to being translated */
} StackCopier;

/* Both are borrowed, and the dictionary may grow. */
StackCopier stack_copier_of(const Dictionary *dictionary, Profile *target);
void stack_copier_clear(StackCopier *copier);

/* The target's id for one that the dictionary has. */
StackId stack_copier_copy(StackCopier *copier, StackId id);
