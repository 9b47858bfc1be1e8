#include "preload/sampler.h"

#include <time.h>

/* A USDT probe: a nop, and a note that says where it and its arguments are. */
#define PROBE(name, arguments, ...) \
	__asm__ volatile("990: nop\n" \
			 ".pushsection .note.stapsdt, \"\", \"note\"\n" \
			 ".balign 4\n" \
			 ".4byte 992f - 991f, 994f - 993f, 3\n" \
			 "991: .asciz \"stapsdt\"\n" \
			 "992: .balign 4\n" \
			 "993: .8byte 990b, probe_base, 0\n" \
			 ".asciz \"otel_memory\", \"" name "\", \"" arguments "\"\n" \
			 "994: .balign 4\n" \
			 ".popsection" ::__VA_ARGS__ \
			 : "memory")

__asm__(".pushsection .stapsdt.base, \"a\", \"progbits\"\nprobe_base: .space 1\n.popsection");

#define BUCKET_SLOTS 8
/* Added to the count of a bucket that has overflowed. Every free with its hash is then reported. */
#define OVERFLOWED 0x80

__thread ThreadSampler thread_sampler __attribute__((tls_model("initial-exec")));
uint8_t bucket_counts[1 << BUCKET_BITS];
static void *buckets[1 << BUCKET_BITS][BUCKET_SLOTS];

static uint64_t seed;

static int swap_slot(const void *block, void *from, void *to)
{
	void **slots = buckets[bucket_of(block)];

	for (int i = 0; i < BUCKET_SLOTS; i++)
		if (__atomic_load_n(&slots[i], __ATOMIC_RELAXED) == from &&
		    __sync_bool_compare_and_swap(&slots[i], from, to))
			return 1;
	return 0;
}

static void remember(void *block)
{
	if (swap_slot(block, NULL, block))
		__sync_fetch_and_add(&bucket_counts[bucket_of(block)], 1);
	else
		__sync_fetch_and_or(&bucket_counts[bucket_of(block)], OVERFLOWED);
}

static int forget(void *block)
{
	if (!block || !swap_slot(block, block, NULL))
		return 0;
	__sync_fetch_and_sub(&bucket_counts[bucket_of(block)], 1);
	return 1;
}

/* SplitMix64. */
static size_t random_offset(ThreadSampler *own)
{
	uint64_t bits = own->random += 0x9e3779b97f4a7c15ULL;

	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9ULL;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111ebULL;
	return (bits ^ bits >> 31) % HEAP_INTERVAL;
}

static void pick_next_byte(ThreadSampler *own)
{
	size_t offset = random_offset(own);

	own->left += own->rest + offset;
	own->rest = HEAP_INTERVAL - offset;
}

static size_t weigh(ThreadSampler *own, size_t size)
{
	size_t weight = 0;

	if (!own->rest) {
		own->random = (uintptr_t)own ^ __sync_add_and_fetch(&seed, 1ULL << 48);
		pick_next_byte(own);
	}
	for (; own->left < size; weight += HEAP_INTERVAL)
		pick_next_byte(own);
	own->left -= size;
	return weight;
}

void sampler_pick(void *block, size_t size)
{
	size_t weight = size < HEAP_INTERVAL ? weigh(&thread_sampler, size) : size;

	if (!weight)
		return;
	remember(block);
	PROBE("alloc", "8@%0 8@%1 8@%2", "r"(block), "r"(size), "r"(weight));
}

void sampler_drop(void *block)
{
	if (forget(block) || (block && bucket_counts[bucket_of(block)] & OVERFLOWED))
		PROBE("free", "8@%0", "r"(block));
}

/* No block has an odd address. */
static void *mapping_key(void *start)
{
	return (char *)start + 1;
}

void sampler_mapped(void *start, size_t size, int is_counted)
{
	if (!is_counted || thread_sampler.left == INSIDE_ALLOCATOR)
		return;
	forget(mapping_key(start));
	remember(mapping_key(start));
	PROBE("mmap", "8@%0 8@%1", "r"(start), "r"(size));
}

int sampler_unmapping(void *start, size_t size)
{
	PROBE("munmap", "8@%0 8@%1", "r"(start), "r"(size));
	return forget(mapping_key(start));
}

/* Or all the children of one parent would pick the same bytes. */
static void start_afresh(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	seed = (uint64_t)now.tv_sec << 32 ^ now.tv_nsec;
	if (thread_sampler.left != INSIDE_ALLOCATOR)
		thread_sampler = (ThreadSampler){0};
}

/* glibc has the first, and musl the second. */
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
extern int __register_atfork(void (*)(void), void (*)(void), void (*)(void), void *)
	__attribute__((weak));
extern int pthread_atfork(void (*)(void), void (*)(void), void (*)(void)) __attribute__((weak));

__attribute__((constructor)) static void follow_forks(void)
{
	start_afresh();
	if (__register_atfork)
		__register_atfork(NULL, NULL, start_afresh, NULL);
	else if (pthread_atfork)
		pthread_atfork(NULL, NULL, start_afresh);
}
