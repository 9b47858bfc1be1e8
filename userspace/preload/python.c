/*
 * CPython serves objects of up to 512 bytes from arenas of its own, and an arena would be charged
 * to whoever happened to need it. So the sampler wraps that allocator, as tracemalloc does.
 *
 * An object that is to be sampled is asked for with a size too large for an arena. It then comes
 * from malloc and goes back to free, so Python's own, much hotter free needs no wrapper.
 */
#include "preload/sampler.h"

#define LARGEST_IN_ARENA 512
#define SMALLEST_ARENA (256 * 1024)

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

static ArenaAllocator arenas;

static size_t size_to_ask(size_t size)
{
	return size <= LARGEST_IN_ARENA && size >= thread_sampler.left ? LARGEST_IN_ARENA + 1
								       : size;
}

__attribute__((noinline)) static void *python_malloc(void *context, size_t size)
{
	const PythonAllocator *next = context;
	size_t asked = size_to_ask(size);

	return SAMPLED(next->malloc(next->context, asked), size);
}

/* pymalloc passes larger objects on to malloc, which counts them. */
static void *pymalloc_malloc(void *context, size_t size)
{
	const PythonAllocator *next = context;

	if (__builtin_expect(size > LARGEST_IN_ARENA, 0) || sampler_passes_over(size))
		return next->malloc(next->context, size);
	return python_malloc(context, size);
}

/* The caller has checked that the product does not overflow. */
static void *python_calloc(void *context, size_t count, size_t size)
{
	const PythonAllocator *next = context;
	size_t asked = size_to_ask(count * size);

	return SAMPLED(next->calloc(next->context, 1, asked), count * size);
}

static void *python_realloc(void *context, void *block, size_t size)
{
	const PythonAllocator *next = context;
	size_t asked = size_to_ask(size);

	sampler_freeing(block);
	return SAMPLED(next->realloc(next->context, block, asked), size);
}

static void python_free(void *context, void *block)
{
	const PythonAllocator *next = context;

	sampler_freeing(block);
	next->free(next->context, block);
}

static void *arena_alloc(void *context, size_t size)
{
	size_t left = sampler_enter();

	return sampler_leave(left, arenas.alloc(context, size), 0);
}

/* `wrapped` gets what each domain had, and becomes the context of its wrappers. */
static void wrap_domains(PythonAllocator wrapped[DOMAIN_OBJECTS + 1])
{
	for (int domain = DOMAIN_MEMORY; domain <= DOMAIN_OBJECTS; domain++) {
		PyMem_GetAllocator(domain, &wrapped[domain]);
		PyMem_SetAllocator(domain,
				   &(PythonAllocator){&wrapped[domain], python_malloc,
						      python_calloc, python_realloc, python_free});
	}
}

/* pymalloc ignores its context. The debug hooks have one, and they move a block's address. */
static void unwrap_free(int domain)
{
	PythonAllocator own;

	PyMem_GetAllocator(domain, &own);

	const PythonAllocator *next = own.context;

	if (own.malloc != python_malloc || next->context)
		return;
	own.malloc = pymalloc_malloc;
	own.free = next->free;
	PyMem_SetAllocator(domain, &own);
}

/* Python has chosen its allocator by now. Without pymalloc, it gets here only for small frames. */
static void *first_arena_alloc(void *context, size_t size)
{
	static PythonAllocator wrapped[DOMAIN_OBJECTS + 1];
	PythonAllocator objects;

	PyMem_GetAllocator(DOMAIN_OBJECTS, &objects);
	/* PYTHONMALLOC and -X dev put our wrappers aside. */
	if (objects.malloc != python_malloc && thread_sampler.left != INSIDE_ALLOCATOR)
		wrap_domains(wrapped);
	if (size >= SMALLEST_ARENA) {
		unwrap_free(DOMAIN_MEMORY);
		unwrap_free(DOMAIN_OBJECTS);
	}
	PyObject_SetArenaAllocator(&(ArenaAllocator){arenas.context, arena_alloc, arenas.free});
	return arena_alloc(context, size);
}

__attribute__((constructor)) static void wrap_python(void)
{
	static PythonAllocator wrapped[DOMAIN_OBJECTS + 1];

	if (!PyMem_GetAllocator || !PyMem_SetAllocator)
		return;
	wrap_domains(wrapped);
	if (!PyObject_GetArenaAllocator || !PyObject_SetArenaAllocator)
		return;
	PyObject_GetArenaAllocator(&arenas);
	PyObject_SetArenaAllocator(
		&(ArenaAllocator){arenas.context, first_arena_alloc, arenas.free});
}
