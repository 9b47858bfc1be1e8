// Each form of new, and an exception out of it. It is driven as leak.c is, or loaded as a plugin.
#include <cstdio>
#include <cstdlib>
#include <new>
#include <unistd.h>

#define OWNER extern "C" __attribute__((noipa)) void

// Before version 19, clang does not declare these unasked.
void operator delete(void *, size_t) noexcept;
void operator delete[](void *, size_t) noexcept;
void operator delete(void *, size_t, std::align_val_t) noexcept;
void operator delete[](void *, size_t, std::align_val_t) noexcept;

static const size_t MIB = 1 << 20;
static const std::align_val_t ALIGNED{256};
static void *volatile sink;

// Keeps 8 MiB.
OWNER by_new()
{
	sink = operator new(MIB);
	sink = operator new[](MIB);
	sink = operator new(MIB, std::nothrow);
	sink = operator new[](MIB, std::nothrow);
	sink = operator new(MIB, ALIGNED);
	sink = operator new[](MIB, ALIGNED);
	sink = operator new(MIB, ALIGNED, std::nothrow);
	sink = operator new[](MIB, ALIGNED, std::nothrow);
}

// All are live at once, so that no block takes the place of one whose end was missed.
OWNER by_delete()
{
	void
		*volatile blocks[] =
			{
				operator new(MIB),	    operator new[](MIB),
							    operator new(MIB),		operator new[](MIB),
											operator new(MIB),	    operator new[](MIB),
														    operator new(MIB, ALIGNED), operator new[](MIB, ALIGNED),
																		operator new(MIB, ALIGNED), operator new[](MIB, ALIGNED),
																					    operator new(MIB, ALIGNED), operator new[](MIB, ALIGNED)};

	operator delete(blocks[0]);
	operator delete[](blocks[1]);
	operator delete(blocks[2], MIB);
	operator delete[](blocks[3], MIB);
	operator delete(blocks[4], std::nothrow);
	operator delete[](blocks[5], std::nothrow);
	operator delete(blocks[6], ALIGNED);
	operator delete[](blocks[7], ALIGNED);
	operator delete(blocks[8], MIB, ALIGNED);
	operator delete[](blocks[9], MIB, ALIGNED);
	operator delete(blocks[10], ALIGNED, std::nothrow);
	operator delete[](blocks[11], ALIGNED, std::nothrow);
}

// Keeps 16 MiB, through the allocators' fast paths.
OWNER by_small_blocks()
{
	for (int i = 0; i < 16 << 10; i++)
		sink = operator new(1024);
}

// One call fails, and the next from the same place keeps 1 MiB.
OWNER by_throwing()
{
	std::set_new_handler([] { throw std::bad_alloc(); });
	for (volatile int shift = getenv("NEVER_FAIL") ? 20 : 60; shift > 0; shift = shift - 40) {
		try {
			sink = operator new(1UL << shift);
		} catch (const std::bad_alloc &) {
			puts("caught");
		}
	}
}

int main()
{
	puts("ready");
	fflush(stdout);
	getchar();
	by_throwing();
	by_new();
	by_small_blocks();
	by_delete();
	puts("done");
	fflush(stdout);
	while (getchar() != EOF)
		continue;
}
