/* Stands in front of the malloc family and mmap, and passes each call on to whoever had it. */
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "preload/sampler.h"

#define INTERPOSED(X) \
	X(malloc) \
	X(free) \
	X(calloc) \
	X(realloc) \
	X(posix_memalign) \
	X(aligned_alloc) \
	X(memalign) \
	X(valloc) \
	X(mmap) \
	X(munmap) \
	X(mremap)

#define MEMBER(name) __typeof__(name) *name; // NOLINT(bugprone-macro-parentheses)
#define LOOK_UP(name) next.name = dlsym(RTLD_NEXT, #name);

static struct {
	INTERPOSED(MEMBER)
} next;

static __thread volatile int is_looking_up __attribute__((tls_model("initial-exec")));

/* Other libraries' constructors run before ours. Before glibc 2.34, dlsym calls calloc, and copes
 * with NULL. */
__attribute__((noinline, cold)) static int look_up(void)
{
	if (is_looking_up)
		return 0;
	is_looking_up = 1;
	INTERPOSED(LOOK_UP)
	is_looking_up = 0;
	return 1;
}

/* So that no signal handler is the first to need them. */
__attribute__((constructor)) static void look_up_early(void)
{
	look_up();
}

#define HAS(name) (__builtin_expect(next.name != NULL, 1) || look_up())

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
EXPORT void *malloc(size_t size)
{
	return HAS(malloc) ? SAMPLED(next.malloc(size), size) : NULL;
}

EXPORT void free(void *block)
{
	sampler_freeing(block);
	if (HAS(free))
		next.free(block);
}

EXPORT void *calloc(size_t count, size_t size)
{
	return HAS(calloc) ? SAMPLED(next.calloc(count, size), count * size) : NULL;
}

EXPORT void *realloc(void *block, size_t size)
{
	sampler_freeing(block);
	return HAS(realloc) ? SAMPLED(next.realloc(block, size), size) : NULL;
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t size)
{
	int failure = ENOMEM;

	if (HAS(posix_memalign))
		SAMPLED((failure = next.posix_memalign(block, alignment, size)) ? NULL : *block,
			size);
	return failure;
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
	return HAS(aligned_alloc) ? SAMPLED(next.aligned_alloc(alignment, size), size) : NULL;
}

EXPORT void *memalign(size_t alignment, size_t size)
{
	return HAS(memalign) ? SAMPLED(next.memalign(alignment, size), size) : NULL;
}

EXPORT void *valloc(size_t size)
{
	return HAS(valloc) ? SAMPLED(next.valloc(size), size) : NULL;
}

/* Of cgo. A Go program maps its heap itself, and its own profile says what is in there. */
extern void crosscall2(void) __attribute__((weak));

/* Address space that is only reserved is not memory. */
static int is_counted(int protection, int flags)
{
	return protection & PROT_WRITE && flags & MAP_ANONYMOUS && !(flags & MAP_NORESERVE) &&
	       !crosscall2;
}

EXPORT void *mmap(void *wanted, size_t size, int protection, int flags, int fd, off_t offset)
{
	void *start =
		HAS(mmap) ? next.mmap(wanted, size, protection, flags, fd, offset) : MAP_FAILED;

	if (start == MAP_FAILED)
		return start;
	if (flags & MAP_FIXED)
		sampler_unmapping(start, size);
	sampler_mapped(start, size, is_counted(protection, flags));
	return start;
}

EXPORT void *mmap64(void *wanted, size_t size, int protection, int flags, int fd, off_t offset)
	__attribute__((alias("mmap")));

EXPORT int munmap(void *start, size_t size)
{
	sampler_unmapping(start, size);
	return HAS(munmap) ? next.munmap(start, size) : -1;
}

EXPORT void *mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
	va_list rest;

	va_start(rest, flags);

	void *wanted = flags & ~MREMAP_MAYMOVE ? va_arg(rest, void *) : NULL;
	int was_counted = sampler_unmapping(old, old_size);
	void *start = HAS(mremap) ? next.mremap(old, old_size, size, flags, wanted) : MAP_FAILED;

	va_end(rest);
	if (start == MAP_FAILED)
		sampler_mapped(old, old_size, was_counted);
	else
		sampler_mapped(start, size, was_counted);
	return start;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

/* AddressSanitizer would otherwise end the program, for not being its first library. */
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
EXPORT const char *__asan_default_options(void)
{
	return "verify_asan_link_order=0";
}
