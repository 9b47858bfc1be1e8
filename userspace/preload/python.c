/*
 * CPython serves objects of up to 512 bytes from arenas of its own, and an arena would be charged
 * to whoever happened to need it. So the sampler wraps that allocator, as tracemalloc does.
 *
 * An object that is to be sampled is asked for with a size too large for an arena. It then comes
 * from malloc and goes back to free, so Python's own, much hotter free needs no wrapper.
 */
#include <string.h>

#include "preload/sampler.h"

#define LARGEST_IN_ARENA 512

/* PyMemAllocatorEx and PyObjectArenaAllocator, the same since Python 3.5. */
typedef struct {
	void *context;
	void *(*malloc)(void *context, size_t size);
	void *(*calloc)(void *context, size_t count, size_t size);
	void *(*realloc)(void *context, void *block, size_t size);
	void (*free)(void *context, void *block);
} PythonAllocator;

typedef struct {
	void *context;
	void *(*alloc)(void *context, size_t size);
	void (*free)(void *context, void *arena, size_t size);
} ArenaAllocator;

enum {
	DOMAIN_MEMORY = 1,
	DOMAIN_OBJECTS
};

extern void PyMem_GetAllocator(int domain, PythonAllocator *allocator) __attribute__((weak));
extern void PyMem_SetAllocator(int domain, PythonAllocator *allocator) __attribute__((weak));
extern void PyObject_GetArenaAllocator(ArenaAllocator *allocator) __attribute__((weak));
extern void PyObject_SetArenaAllocator(ArenaAllocator *allocator) __attribute__((weak));
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
extern const char *_PyMem_GetCurrentAllocatorName(void) __attribute__((weak));

/* Both domains have these functions, each with a context of its own. */
static PythonAllocator python;
static ArenaAllocator arenas;

static size_t size_to_ask(size_t size)
{
	return size <= LARGEST_IN_ARENA && size >= thread_sampler.left ? LARGEST_IN_ARENA + 1
								       : size;
}

__attribute__((noinline)) static void *python_malloc(void *context, size_t size)
{
	size_t asked = size_to_ask(size);

	return SAMPLED(python.malloc(context, asked), size);
}

/* pymalloc passes larger objects on to malloc, which counts them. */
static void *pymalloc_malloc(void *context, size_t size)
{
	if (__builtin_expect(size > LARGEST_IN_ARENA, 0) || sampler_passes_over(size))
		return python.malloc(context, size);
	return python_malloc(context, size);
}

/* The caller has checked that the product does not overflow. */
static void *python_calloc(void *context, size_t count, size_t size)
{
	size_t asked = size_to_ask(count * size);

	return SAMPLED(python.calloc(context, 1, asked), count * size);
}

static void *python_realloc(void *context, void *block, size_t size)
{
	size_t asked = size_to_ask(size);

	sampler_freeing(block);
	return SAMPLED(python.realloc(context, block, asked), size);
}

static void python_free(void *context, void *block)
{
	sampler_freeing(block);
	python.free(context, block);
}

static void *arena_alloc(void *context, size_t size)
{
	size_t left = sampler_enter();

	return sampler_leave(left, arenas.alloc(context, size), 0);
}

__attribute__((constructor)) static void wrap_python(void)
{
	if (!PyMem_GetAllocator || !PyMem_SetAllocator)
		return;

	/* Debug and free-threaded builds have other allocators. */
	int is_pymalloc = _PyMem_GetCurrentAllocatorName && PyObject_SetArenaAllocator &&
			  !strcmp(_PyMem_GetCurrentAllocatorName() ?: "", "pymalloc");

	PyMem_GetAllocator(DOMAIN_OBJECTS, &python);
	for (int domain = DOMAIN_MEMORY; domain <= DOMAIN_OBJECTS; domain++) {
		PythonAllocator own;

		PyMem_GetAllocator(domain, &own);
		if (own.malloc == python.malloc)
			PyMem_SetAllocator(
				domain,
				&(PythonAllocator){own.context,
						   is_pymalloc ? pymalloc_malloc : python_malloc,
						   python_calloc, python_realloc,
						   is_pymalloc ? python.free : python_free});
	}
	if (!is_pymalloc)
		return;
	PyObject_GetArenaAllocator(&arenas);
	PyObject_SetArenaAllocator(&(ArenaAllocator){arenas.context, arena_alloc, arenas.free});
}
