/* A static function, and a caller whose name is ENTRY. */
static volatile long sink;

static __attribute__((noinline)) void helper(long rounds)
{
	for (long i = 0; i < rounds; i++)
		sink += i;
}

void ENTRY(long rounds)
{
	helper(rounds);
	sink = 0;
}
