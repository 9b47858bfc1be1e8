/* Stands in front of the malloc family and mmap, and passes each call on to whoever had it. */
#include <errno.h>
#include <stdarg.h>

#include "preload/next.h"
#include "preload/sampler.h"

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
EXPORT void *malloc(size_t size)
{
	return HAS(malloc) ? SAMPLED(next.malloc(size), size) : NULL;
}

__attribute__((noinline)) static void free_slowly(void *block)
{
	sampler_freeing(block);
	if (HAS(free))
		next.free(block);
}

/* Nearly every call needs no stack frame. */
EXPORT void free(void *block)
{
	if (sampler_may_hold(block) || !next.free)
		free_slowly(block);
	else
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

EXPORT void *reallocarray(void *block, size_t count, size_t size)
{
	sampler_freeing(block);
	return HAS(reallocarray) ? SAMPLED(next.reallocarray(block, count, size), count * size)
				 : NULL;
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
