/* C++'s new and delete, which jemalloc, tcmalloc and mimalloc serve without malloc. */
#include <unwind.h>

#include "preload/next.h"
#include "preload/sampler.h"

_Unwind_Reason_Code on_exception(int version, _Unwind_Action actions);

/* The unwinder calls it as an exception leaves new, in place of sampler_leave(). */
__attribute__((used)) _Unwind_Reason_Code on_exception(__attribute__((unused)) int version,
						       _Unwind_Action actions)
{
	if (actions & _UA_CLEANUP_PHASE)
		thread_sampler = (ThreadSampler){0};
	return _URC_CONTINUE_UNWIND;
}

/* A cleanup handler would do the same, but needs a library that the program may not have. */
#define CALL_THAT_THROWS(call) \
	({ \
		__asm__ volatile(".cfi_personality 0x1b, on_exception" ::: "memory"); \
		(call); \
	})

#define DEFINE_NEW(name) \
	EXPORT NewOperator name; \
	void *name(size_t size, size_t second, size_t third) \
	{ \
		return HAS(name) ? SAMPLED(CALL_THAT_THROWS(next.name(size, second, third)), size) \
				 : NULL; \
	}

#define DEFINE_DELETE(name) \
	EXPORT DeleteOperator name; \
	void name(void *block, size_t second, size_t third) \
	{ \
		sampler_freeing(block); \
		if (HAS(name)) \
			next.name(block, second, third); \
	}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
NEW_OPERATORS(DEFINE_NEW)
DELETE_OPERATORS(DEFINE_DELETE)
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
