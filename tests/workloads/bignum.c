/* Spends a tenth of a second in GMP's assembly, which has no unwind information. */
#include <time.h>

#define LIMBS 12

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): GMP's own name
unsigned long __gmpn_mul(unsigned long *product, const unsigned long *a, long a_size,
			 const unsigned long *b, long b_size);

static unsigned long a[LIMBS + 1] = {3}, b[LIMBS] = {5}, product[2 * LIMBS + 1];

__attribute__((noinline)) void multiply(void)
{
	for (int i = 0; i < 10000; i++)
		a[0] += __gmpn_mul(product, a, LIMBS + 1, b, LIMBS);
}

int main(void)
{
	while (clock() < CLOCKS_PER_SEC / 10)
		multiply();
	return 0;
}
