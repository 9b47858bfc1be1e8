/*
 * CPython serves objects of up to 512 bytes from arenas of its own, and an arena would be charged
 * to whoever happened to need it. So the sampler wraps that allocator, as tracemalloc does.
 */
#include "preload/sampler.h"

/* PyMemAllocatorEx, the same since Python 3.5. */
typedef struct {
	void *context;
	void *(*malloc)(void *context, size_t size);
	void *(*calloc)(void *context, size_t count, size_t size);
	void *(*realloc)(void *context, void *block, size_t size);
	void (*free)(void *context, void *block);
} PythonAllocator;

enum {
	DOMAIN_MEMORY = 1,
	DOMAIN_OBJECTS
};

extern void PyMem_GetAllocator(int domain, PythonAllocator *allocator) __attribute__((weak));
extern void PyMem_SetAllocator(int domain, PythonAllocator *allocator) __attribute__((weak));

static void *python_malloc(void *context, size_t size)
{
	const PythonAllocator *next = context;

	return SAMPLED(next->malloc(next->context, size), size);
}

static void *python_calloc(void *context, size_t count, size_t size)
{
	const PythonAllocator *next = context;

	return SAMPLED(next->calloc(next->context, count, size), count * size);
}

static void *python_realloc(void *context, void *block, size_t size)
{
	const PythonAllocator *next = context;

	sampler_freeing(block);
	return SAMPLED(next->realloc(next->context, block, size), size);
}

static void python_free(void *context, void *block)
{
	const PythonAllocator *next = context;

	sampler_freeing(block);
	next->free(next->context, block);
}

__attribute__((constructor)) static void wrap_python(void)
{
	static PythonAllocator wrapped[DOMAIN_OBJECTS + 1];

	if (!PyMem_GetAllocator || !PyMem_SetAllocator)
		return;
	for (int domain = DOMAIN_MEMORY; domain <= DOMAIN_OBJECTS; domain++) {
		PyMem_GetAllocator(domain, &wrapped[domain]);
		PyMem_SetAllocator(domain,
				   &(PythonAllocator){&wrapped[domain], python_malloc,
						      python_calloc, python_realloc, python_free});
	}
}
