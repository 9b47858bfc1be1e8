/* The functions that the sampler stands in front of, as the program would have had them. */
#pragma once

#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>

#pragma GCC visibility push(hidden)

#define C_FUNCTIONS(X) \
	X(malloc) \
	X(free) \
	X(calloc) \
	X(realloc) \
	X(reallocarray) \
	X(posix_memalign) \
	X(aligned_alloc) \
	X(memalign) \
	X(valloc) \
	X(mmap) \
	X(munmap) \
	X(mremap)

/* C++'s operators by their linker names, each for an object and for an array. */
#define NEW_OPERATORS(X) NEW_FORMS(X, _Znwm) NEW_FORMS(X, _Znam)
#define DELETE_OPERATORS(X) DELETE_FORMS(X, _ZdlPv) DELETE_FORMS(X, _ZdaPv)
#define NEW_FORMS(X, name) \
	X(name) \
	X(name##RKSt9nothrow_t) \
	X(name##St11align_val_t) \
	X(name##St11align_val_tRKSt9nothrow_t)
#define DELETE_FORMS(X, name) NEW_FORMS(X, name) X(name##m) X(name##mSt11align_val_t)

/* Each form has up to two more arguments, which are in registers and only passed on. */
typedef void *NewOperator(size_t size, size_t second, size_t third);
typedef void DeleteOperator(void *block, size_t second, size_t third);

// NOLINTBEGIN(bugprone-macro-parentheses)
#define C_MEMBER(name) __typeof__(name) *name;
#define NEW_MEMBER(name) NewOperator *name;
#define DELETE_MEMBER(name) DeleteOperator *name;
// NOLINTEND(bugprone-macro-parentheses)

typedef struct {
	C_FUNCTIONS(C_MEMBER)
	NEW_OPERATORS(NEW_MEMBER)
	DELETE_OPERATORS(DELETE_MEMBER)
} NextFunctions;

extern NextFunctions next;

/* Fills in `next`, unless this thread is doing so already. */
__attribute__((cold)) void next_look_up(void);

/* Other libraries' constructors run before ours, so any call may be the first. */
#define HAS(name) (__builtin_expect(next.name != NULL, 1) || (next_look_up(), next.name))

#pragma GCC visibility pop
