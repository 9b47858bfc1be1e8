/* The assemblies in one file: a .dll, or a program that has been bundled as a single file. */
#pragma once

#include "assembly/pdb.h"
#include "assembly/question.h"

typedef struct Assemblies Assemblies;

/* It borrows the bytes, and reads them only when asked. */
Assemblies *assemblies_new(Cursor file);
void assemblies_free(Assemblies *assemblies);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Assemblies, assemblies_free)

typedef struct {
	char *name; /* NULL if it is not known */
	PdbLines lines;
	/* If set, the answer is to wait for assemblies_offer_pdb() with the files of this name. */
	const char *wanted_pdb;
} MethodAnswer;

MethodAnswer assemblies_answer(Assemblies *assemblies, const MethodQuestion *question);
void method_answer_clear(MethodAnswer *answer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MethodAnswer, method_answer_clear)

/* Takes a reference if it is the PDB that was last wanted. */
void assemblies_offer_pdb(Assemblies *assemblies, GBytes *file);
