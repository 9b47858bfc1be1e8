/*
 * The heap sampler that a command is started with. It runs inside the program, so it takes no lock,
 * allocates nothing, makes no system call and leaves errno alone. It only fires USDT probes.
 *
 * A thread's allocated bytes are cut into stretches of HEAP_INTERVAL, and one byte of each is
 * picked at random. A small block weighs an interval for each picked byte in it, so sums are right
 * on average, whatever the pattern. A block of an interval or more always counts, as itself.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define HEAP_INTERVAL (512 * 1024)
#define EXPORT __attribute__((visibility("default")))
#define ALWAYS_INLINE static inline __attribute__((always_inline))

#pragma GCC visibility push(hidden)

typedef struct {
	size_t left; /* bytes before the next picked one */
	size_t rest; /* from that byte to the end of its stretch; 0 before the first is picked */
	uint64_t random;
} ThreadSampler;

/* In `left`, while an allocator runs: what it gets from another is not the program's. */
#define INSIDE_ALLOCATOR SIZE_MAX

extern __thread ThreadSampler thread_sampler __attribute__((tls_model("initial-exec")));

#define BUCKET_BITS 14
/* How many sampled blocks have each hash. Nearly every free ends with a look at this. */
extern uint8_t bucket_counts[1 << BUCKET_BITS];

/* Blocks that lie close together share a cache line of counts, as a random hash would miss. */
ALWAYS_INLINE size_t bucket_of(const void *block)
{
	uintptr_t page = (uintptr_t)block >> 12;

	return (page ^ page >> BUCKET_BITS) % (1 << BUCKET_BITS);
}

ALWAYS_INLINE int sampler_may_hold(const void *block)
{
	return __builtin_expect(__atomic_load_n(&bucket_counts[bucket_of(block)], __ATOMIC_RELAXED),
				0);
}

void sampler_pick(void *block, size_t size);
void sampler_drop(void *block);
/* `is_counted` is 0 for memory that is not the program's to write to. */
void sampler_mapped(void *start, size_t size, int is_counted);
/* Returns whether a counted mapping began there. */
int sampler_unmapping(void *start, size_t size);

/* Call this before an allocator, and give the result to sampler_leave(). */
ALWAYS_INLINE size_t sampler_enter(void)
{
	size_t left = thread_sampler.left;

	thread_sampler.left = INSIDE_ALLOCATOR;
	return left;
}

ALWAYS_INLINE void *sampler_leave(size_t left, void *block, size_t size)
{
	if (__builtin_expect(size < left && size < HEAP_INTERVAL && left != INSIDE_ALLOCATOR, 1)) {
		thread_sampler.left = left - size;
		return block;
	}
	thread_sampler.left = left;
	if (block && left != INSIDE_ALLOCATOR)
		sampler_pick(block, size);
	return block;
}

/* Counts a small block and returns 1, unless that needs SAMPLED(). */
ALWAYS_INLINE int sampler_passes_over(size_t size)
{
	ptrdiff_t left = (ptrdiff_t)thread_sampler.left - (ptrdiff_t)size;

	if (__builtin_expect(left <= 0, 0))
		return 0;
	thread_sampler.left = left;
	return 1;
}

/* It comes before the block is given back, since another thread may get its address at once. */
ALWAYS_INLINE void sampler_freeing(void *block)
{
	if (sampler_may_hold(block))
		sampler_drop(block);
}

/* Evaluates `call`, which gives a new block of `size` bytes or NULL. */
#define SAMPLED(call, size) \
	({ \
		size_t left_ = sampler_enter(); \
		sampler_leave(left_, (call), (size)); \
	})

#pragma GCC visibility pop
